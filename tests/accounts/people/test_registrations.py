import csv
import functools
import io
from datetime import UTC, datetime, timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from accounts.models import AuditEntry, Installation, Person
from accounts.people import addresses, invitations, registrations
from tests.support import factories
from tests.support.people import at_once, mail_to, post, refused, sign_up, text

HOUR = timedelta(hours=1)


def waiting(event, name="Wanda Waiting"):
    return registrations.register(factories.person(name), event)


def states(event):
    return list(event.registrations.order_by("pk").values_list("state", flat=True))


@pytest.mark.parametrize(
    ("field", "offset", "words"),
    [
        ("registration_opens_at", HOUR, "Registration opens on"),
        ("registration_closes_at", -HOUR, "Registration closed on"),
        ("ends_at", -HOUR, "has ended"),
    ],
)
def test_outside_the_window_nobody_registers(client, field, offset, words):
    event = factories.event(**{field: timezone.now() + offset})
    assert words in text(client.get(f"/events/{event.slug}/register/"))
    with refused(words):
        waiting(event)


def test_the_overview_offers_to_register_only_while_that_is_possible(client):
    event = factories.event(max_participants=1)
    button = f'href="/events/{event.slug}/register/"'
    assert button in client.get("/").content.decode()
    waiting(event)
    page = client.get("/")
    assert (button in page.content.decode(), "is full" in text(page)) == (False, True)
    assert "registered already, log in" in text(client.get(f"/events/{event.slug}/register/"))


def test_the_window_is_typed_in_the_events_zone_and_can_be_cleared(office):
    event = factories.event(time_zone="Asia/Tokyo")
    url, rules = f"/events/{event.slug}/people/rules/", {"max_team_size": 3}
    opens = rules | {"registration_opens_at": "2020-01-01T09:00"}
    assert "close after it opens" in post(office, url, **opens, registration_closes_at="2019-01-01T09:00")
    post(office, url, **opens, max_participants=30)
    event.refresh_from_db()
    assert (event.registration_opens_at, event.max_participants) == (datetime(2020, 1, 1, tzinfo=UTC), 30)
    post(office, url, **rules)
    event.refresh_from_db()
    assert (event.registration_opens_at, event.max_participants, event.max_team_size) == (None, None, 3)


def test_a_refusal_frees_a_place_and_an_invitation_holds_one(organiser):
    event = factories.event(max_participants=2)
    first = waiting(event)
    invitations.offer(event, "invited@example.org", "participant", organiser)
    with refused("is full"):
        waiting(event)
    registrations.refuse(first, organiser, "Not a student")
    waiting(event)
    with refused("is full"):
        registrations.approve(first, organiser)
    registrations.register(factories.person(email="invited@example.org"), event)


def test_the_cap_holds_in_a_rush(transactional_db):
    event = factories.event(max_participants=3)
    people = [factories.person() for _ in range(10)]
    assert at_once(*(functools.partial(registrations.register, one, event) for one in people)) == 3
    assert event.registrations.count() == event.teams.count() == 3


def test_namesakes_approved_at_once_get_their_own_account_names(transactional_db):
    rows = [waiting(factories.event(), "Ann Lee") for _ in range(4)]
    assert at_once(*(functools.partial(registrations.approve, row, None) for row in rows)) == 4
    stems = Person.objects.values_list("account_stem", flat=True)
    assert sorted(stems) == ["annlee", "annlee2", "annlee3", "annlee4"]


def test_approval_suspension_and_reinstatement_reach_the_sites_the_person_and_the_log(office, event):
    row = waiting(event)
    url = f"/events/{event.slug}/people/{row.pk}/decide/"
    assert "nothing to suspend" in post(office, url, decision="suspend", reason="Early")
    post(office, url, decision="approve")
    post(office, url, decision="approve")
    assert "Give a reason" in post(office, url, decision="suspend", reason=" ")
    revision = Installation.get().access_revision
    post(office, url, decision="suspend", reason="Mining coins")
    assert (states(event), Installation.get().access_revision) == (["suspended"], revision + 1)
    assert "Reinstate" in text(office.get(row.person.get_absolute_url()))
    post(office, url, decision="approve")
    approved, suspended, reinstated = (mail.body for mail in mail_to(row.person.email))
    assert ("is approved" in approved, "Mining coins" in suspended, "open again" in reinstated) == (True,) * 3
    log = AuditEntry.objects.filter(person=row.person).order_by("pk").values_list("action", flat=True)
    assert list(log) == [
        f"registration.{verb}" for verb in ("created", "approved", "suspended", "reinstated")
    ]


def test_bulk_decisions_touch_only_those_who_were_waiting_and_shown(office, event, organiser):
    rows = [waiting(event) for _ in range(5)]
    registrations.approve(rows[0], organiser)
    registrations.suspend(rows[0], organiser, "Cheating")
    elsewhere, url = waiting(factories.event()), f"/events/{event.slug}/people/decide/"
    assert "Tick at least one" in post(office, url, decision="approve")
    assert "Give a reason" in post(office, url, decision="refuse", selected=[rows[1].pk])
    post(office, url, decision="refuse", reason="Late", selected=[rows[0].pk, rows[1].pk, elsewhere.pk, "x"])
    assert "Approved: 2" in post(office, url, decision="approve", up_to=rows[3].pk)
    assert states(event) == ["suspended", "refused", "approved", "approved", "pending"]
    assert states(elsewhere.event) == ["pending"]


def test_approving_an_unconfirmed_address_needs_a_portal_without_mail(office, event, settings):
    _, person = sign_up("ann@example.org")
    row, url = registrations.register(person, event), f"/events/{event.slug}/people/decide/"
    settings.MAIL_IS_SENT = True
    with refused("hasn't confirmed"):
        registrations.approve(row, None)
    said = post(office, url, decision="approve", selected=[row.pk])
    assert "Approved: 0. Still waiting, for want of a confirmed address: 1." in said
    settings.MAIL_IS_SENT = False
    post(office, url, decision="approve", selected=[row.pk])
    assert (states(event), addresses.is_verified(person)) == (["approved"], False)
    post(office, url, decision="confirm", selected=[row.pk])
    assert addresses.is_verified(person)


def test_the_lists_search_and_page_with_a_fixed_number_of_queries(office, event):
    url = f"/events/{event.slug}/people/"

    def queries():
        with CaptureQueriesContext(connection) as made:
            assert [office.get(one).status_code for one in (url, "/people/", "/audit/")] == [200] * 3
        return len(made)

    factories.participant(event, "Émile Zola")
    few = queries()
    for number in range(55):
        waiting(event, f"Student {number}")
    assert queries() == few
    assert "Zola" not in text(office.get(url))
    for query in ({"page": 2}, {"q": "zola émile"}, {"state": "approved", "page": "x"}):
        assert "Zola" in text(office.get(url, query))
    assert "Nobody matches" in text(office.get(url, {"q": "%"}))
    assert office.get(url, {"q": "\0", "state": "\0"}).status_code == 200


def test_details_are_checked_and_exported_as_text(office, event):
    first, second = waiting(event, "=cmd()"), waiting(event, "山田 花子")
    details = {"team": "Tiles", "student_id": "0012", "cluster_user": "hanako"}
    post(office, f"/events/{event.slug}/people/{second.pk}/edit/", **details)
    url = f"/events/{event.slug}/people/{first.pk}/edit/"
    assert "Another team" in post(office, url, team="TILES")
    assert "Another participant has the student id" in post(office, url, **details | {"team": "Other"})
    assert "user name" in post(office, url, team="Other", cluster_user="a; rm -rf").partition("Student id")[2]
    content = office.get(f"/events/{event.slug}/people.csv").content.decode("utf-8-sig")
    rows = [(row["Name"], row["Team"], row["Student ID"]) for row in csv.DictReader(io.StringIO(content))]
    assert rows == [("'=cmd()", "'=cmd()", ""), ("山田 花子", "Tiles", "0012")]
