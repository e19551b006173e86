import pytest

from accounts.models import OutgoingMail
from accounts.people import registrations
from portal.contest.organising import notices
from tests.support import factories
from tests.support.free_routine import Actor, new_juror, new_team

QUESTION = "Alice here. May I use my secret SIMD trick?"


@pytest.fixture
def cast(event, organiser):
    people = Actor(event, organiser), new_team(event, "Alice Example"), new_team(event, "Bob Rival")
    OutgoingMail.objects.all().delete()
    return people


def mailed(word):
    return sorted(
        address for mail in OutgoingMail.objects.filter(body__contains=word) for address in mail.recipients
    )


def test_an_announcement_is_on_the_overview_until_it_is_deleted(event, cast):
    boss, alice, _ = cast
    alice.post("announcement-new", title="Forged", text="Forged")
    boss.post("announcement-new", title="Beta is back", text="**Now** <script>alert(1)</script>")
    page = Actor(event).get("event").content.decode()
    assert "<strong>Now</strong> &lt;script&gt;" in page
    assert not OutgoingMail.objects.exists()
    number = event.announcements.get().pk
    assert "edited" in boss.post("announcement-edit", number, title="Gamma is back", text="Now")
    assert "Gamma is back" in alice.read("event")
    boss.post("announcement-delete", number)
    assert "is back" not in alice.read("event")


def test_it_is_mailed_to_approved_participants_and_jurors(event, cast):
    boss, alice, bob = cast
    juror = new_juror(event, "Jun Juror")
    registrations.register(factories.person("Wendy Waiting"), event)
    factories.participant(factories.event())
    boss.post("announcement-new", title="Two\nlines", text="Maintenance tonight.", mailed="on")
    assert mailed("Maintenance") == sorted(actor.person.email for actor in (alice, bob, juror))


def test_a_private_answer_reaches_the_asker_alone(event, cast):
    boss, alice, bob = cast
    alice.post("questions", text=QUESTION)
    assert mailed("SIMD") == [boss.person.email]
    assert "Answer questions" in boss.read("event")
    number = event.questions.get().pk
    assert bob.get("question-answer", number).status_code == 403
    boss.post("question-answer", number, answer="Certainly.", audience="asker", public_text=QUESTION)
    assert "Certainly." in alice.read("questions")
    assert "No questions yet" in bob.read("questions")
    assert mailed("Certainly.") == [alice.person.email]
    assert "Answer questions" not in boss.read("event")


def test_an_answer_to_all_shows_neither_the_asker_nor_their_wording(event, cast):
    boss, alice, bob = cast
    alice.post("questions", text=QUESTION)
    number = event.questions.get().pk
    assert "Others need the question" in boss.post("question-answer", number, answer="Yes.", audience="all")
    boss.post("question-answer", number, answer="Certainly.", audience="mail", public_text="Is SIMD allowed?")
    [mail] = (each for each in OutgoingMail.objects.all() if each.recipients == [bob.person.email])
    for text in (bob.read("questions"), mail.body):
        assert "Is SIMD allowed?" in text
        assert "Certainly." in text
        assert "Alice" not in text
    assert "SIMD" not in Actor(event, factories.person("Sam Stranger")).read("questions")


def test_asking_takes_a_registration_and_has_a_limit(event, cast):
    assert "Register for" in Actor(event, factories.person()).post("questions", text="Hello?")
    for number in [0, *range(notices.MAX_UNANSWERED)]:  # The first is sent twice.
        assert "is with the organisers" in cast[1].post("questions", text=f"Question {number}")
    assert "questions waiting" in cast[1].post("questions", text="One more")
    assert event.questions.count() == notices.MAX_UNANSWERED
