"""What sets assistants apart. The matrix of routes has what they may and may not open."""

from accounts.models import OutgoingMail
from accounts.people import invitations, registrations, roles
from portal.contest.models import Stage
from portal.contest.organising import notices
from portal.contest.rules.visibility import Audience
from tests.support import factories
from tests.support.contest import INTRUDER, Contest, hours
from tests.support.free_routine import new_assistant
from tests.support.people import refused


def test_nobody_both_assists_and_takes_part(event, organiser):
    student, helper = factories.participant(event), new_assistant(event, "Tom").person
    with refused("an assistant can't take part"):
        invitations.offer(event, student.email, "assistant", organiser)
    with refused("an assistant can't take part"):
        roles.grant(student, "assistant", event, organiser)
    with refused("is an assistant"):
        invitations.offer(event, helper.email, "participant", organiser)
    with refused("is an assistant"):
        registrations.register(helper, event)
    registrations.register(helper, factories.event())

    registration = student.registrations.get()
    registrations.refuse(registration, organiser, "They assist.")
    roles.grant(student, "assistant", event, organiser)
    with refused("is an assistant"):
        registrations.approve(registration, organiser)


def test_an_older_link_cannot_give_both_roles(event, organiser):
    links = [
        invitations.offer(event, "new@example.org", role, organiser)[0].get_absolute_url().split("/")[-2]
        for role in ("assistant", "participant")
    ]
    person, _ = invitations.accept(links[0], None, "New", factories.PASSWORD)
    with refused("is an assistant"):
        invitations.accept(links[1], person)
    assert (list(event.assistants.all()), event.registrations.count()) == ([person], 0)


def test_an_assistant_sees_through_a_freeze_and_pseudonyms_but_no_seed_or_final(event, organiser):
    contest, tom = Contest(event, organiser), new_assistant(event, "Tom")
    contest.schedule(visibility="pseudonymous", freezes_at=hours(-1))
    entry = contest.enter(contest.person("Ada Lovelace"), 0.1)
    final = contest.measure(Stage.FINAL, {entry: 0.1})

    assert "Ada Lovelace" in tom.read("leaderboard", "objects")
    shown = "".join(tom.read(route, entry.pk) for route in ("submission", "submission-graph"))
    assert not [secret for secret in (INTRUDER, entry.rounds[0]["seed"], "In the final") if secret in shown]
    own = Audience.of(tom.person, event)
    assert (own.frozen_at, own.sees(final), own.as_others().sees_pseudonyms) == (None, False, True)

    roles.remove(tom.person, "assistant", event, organiser)
    assert "Ada Lovelace" not in tom.read("leaderboard", "objects")
    assert tom.get("submission", entry.pk).status_code == 404


def test_an_assistant_is_told_of_a_question_and_answers_it(event):
    tom = new_assistant(event, "Tom")
    question = notices.ask(factories.participant(event), event, "Why is it slow?")
    assert OutgoingMail.objects.filter(recipients__icontains=tom.person.email).exists()
    assert "1 waiting" in tom.read("event")
    assert "is sent" in tom.post("question-answer", question.pk, answer="The cache.", audience="asker")
    assert "None waiting" in tom.read("event")
