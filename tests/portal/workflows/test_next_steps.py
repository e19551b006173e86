"""What the overview tells each role to do, as an event goes on."""

import pytest
from django.urls import reverse

from portal.contest.free import entries
from portal.workflows import next_steps
from testbed.models.bookings import Booking
from tests.support import factories
from tests.support.contest import Contest, hours
from tests.support.free_routine import file


@pytest.fixture
def contest(event, organiser):
    return Contest(event, organiser)


def to_do(person, event):
    return {step.title: step.detail for step in next_steps.for_person(person, event) if not step.done}


def end(event):
    event.starts_at, event.ends_at = hours(-2), hours(-1)
    event.save()


def test_an_event_with_nobody_asks_for_participants(contest, event, organiser):
    assert "Bring in participants" in to_do(organiser, event)
    contest.person("Ada")
    assert "Bring in participants" not in to_do(organiser, event)


def test_an_administrator_is_led_to_their_unconnected_site(contest, event, client):
    administrator, site = factories.person("Sam"), contest.problem.site
    site.administrators.add(administrator)
    assert list(to_do(administrator, event)) == ["Connect alpha"]
    client.force_login(administrator)
    assert '<a href="/sites/alpha/" aria-current="true">Manage alpha</a>' in (
        client.get(reverse("site-connect", args=["alpha"])).text
    )


def test_a_wrong_entry_leaves_the_problem_to_solve(contest, event, client):
    ada, title = contest.person("Ada"), f"Solve “{contest.problem}”"
    wrong = contest.enter(ada, "wrong_answer")
    assert to_do(ada, event)[title] == "1 sent so far, and none accepted yet."
    client.force_login(ada)
    assert "Send another entry" in client.get(wrong.get_absolute_url()).text
    right = contest.enter(ada, 0.1)
    assert title not in to_do(ada, event)
    assert "Send another entry" not in client.get(right.get_absolute_url()).text


def test_publishing_the_free_routine_is_suggested_only_after_its_deadline(contest, event, organiser):
    entries.submit(contest.person("Ada"), event, "Strips", "An abstract", report=file("report.pdf"))
    assert "Follow the jury" in to_do(organiser, event)
    assert "Publish the free routine" not in to_do(organiser, event)
    end(event)
    assert "Publish the free routine" in to_do(organiser, event)


def test_a_team_hears_of_a_lost_booking_until_it_books_again(contest, event):
    ada, rival = contest.person("Ada"), contest.person("Bo")
    slot = {"team": contest.team(ada), "starts_at": hours(1), "ends_at": hours(2), "node_seconds": 0}
    reason = "Maintenance of alpha."
    Booking.objects.create(**slot, made_at=hours(-2), cancelled_at=hours(-1), reason=reason)
    assert reason in to_do(ada, event).values()
    assert reason not in to_do(rival, event).values()
    Booking.objects.create(**slot)
    assert reason not in to_do(ada, event).values()


def test_after_the_end_accounts_are_to_be_deleted_not_waited_for(contest, event, organiser):
    ada = contest.person("Ada")
    event.sites.update(host_key=factories.ssh_key())
    contest.problem.site.accounts.create(person=ada, name="gc-ada", uid=70_000, state="suspended")
    assert "Your accounts on the sites" in to_do(ada, event)
    assert "Delete the accounts on alpha" not in to_do(organiser, event)
    end(event)
    assert "Your accounts on the sites" not in to_do(ada, event)
    assert to_do(organiser, event)["Delete the accounts on alpha"].endswith(": 1.")


def test_a_visitor_who_has_to_register_is_given_the_way(contest, event, client):
    page = client.get(contest.problem.get_absolute_url()).text
    assert contest.url("register") in page
    assert f"?next={contest.problem.get_absolute_url()}" in page
