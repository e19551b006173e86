from datetime import UTC, datetime

import pytest
from django.urls import reverse

from accounts.credentials import certificate_policy, event_ca
from accounts.models import AuditEntry, Event, Installation
from portal.contest.formats.problems import packages
from portal.contest.free import scoreboard
from portal.contest.models import BoardRules, FreeEntry
from portal.contest.models.free_routine import FreeRoutine
from portal.contest.models.validations import Validation
from portal.contest.organising import problems
from portal.workflows import events
from tests.support import factories
from tests.support.free_routine import Actor, new_juror, new_team
from tests.support.sites import rig

# Berlin's clocks go forward on 25 March 2040, and back on 28 October.
SPRING = {
    "name": "Spring Challenge",
    "slug": "spring",
    "time_zone": "Europe/Berlin",
    "starts_at": "2040-03-01T09:00",
    "ends_at": "2040-04-01T09:00",
    "use_policy": "Be kind.",
}


def utc(*parts):
    return datetime(*parts, tzinfo=UTC)


@pytest.fixture
def send(client, organiser):
    """Fill in a form, leaving the other fields as the page has them."""
    client.force_login(organiser)

    def send(url, **changes):
        shown = {field.name: field.value() for field in client.get(url).context["form"]}
        return client.post(url, {name: value for name, value in shown.items() if value is not None} | changes)

    return send


def test_times_are_typed_in_the_new_events_zone_on_both_sides_of_a_clock_change(send, client):
    factories.event(time_zone="Asia/Tokyo")
    assert send(reverse("event-new"), **SPRING).url == "/events/spring/"
    event = Event.objects.get(slug="spring")
    assert (event.starts_at, event.ends_at) == (utc(2040, 3, 1, 8), utc(2040, 4, 1, 7))
    page = client.get("/events/spring/").text
    assert "1 Mar 2040, 09:00 CET" in page
    assert "1 Apr 2040, 09:00 CEST" in page
    assert 'value="2040-04-01T09:00"' in client.get("/events/spring/edit/").text
    assert (event.problems.get().is_open, event.criteria.count()) == (True, 4)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"starts_at": "2040-03-25T02:30"}, "may not exist"),
        ({"ends_at": "2040-10-28T02:30"}, "may be ambiguous"),
        ({"ends_at": "2040-03-01T09:00"}, "has to end after it starts"),
        ({"time_zone": "Mars/Olympus"}, "Select a valid choice"),
        ({"slug": "taken"}, "already exists"),
    ],
)
def test_an_impossible_event_is_refused_with_the_cause(send, changes, cause):
    factories.event(slug="taken")
    assert cause in send(reverse("event-new"), **SPRING | changes).text
    assert Event.objects.count() == 1


def test_changing_the_zone_keeps_the_typed_times_and_tells_the_sites(send):
    send(reverse("event-new"), **SPRING)
    revision = Installation.get().access_revision
    send("/events/spring/edit/", **SPRING | {"time_zone": "Asia/Tokyo"})
    assert Event.objects.get().starts_at == utc(2040, 3, 1, 0)
    assert AuditEntry.objects.get(action="event.changed").detail == "time_zone, starts_at, ends_at"
    assert Installation.get().access_revision > revision


def test_only_organisers_create_edit_and_clone(event):
    client = new_team(event, "Alice Example").client
    for url in (reverse("event-new"), f"/events/{event.slug}/edit/", f"/events/{event.slug}/clone/"):
        assert client.post(url, SPRING).status_code == 403


def test_a_clone_keeps_the_wall_clock_across_a_change_of_summer_time(send):
    send(reverse("event-new"), **SPRING)
    Event.objects.update(max_team_size=2, registration_closes_at=utc(2040, 2, 29, 22))
    source = Event.objects.get()
    source.phases.create(
        kind="preliminary", opens_at=utc(2040, 3, 2, 11), closes_at=utc(2040, 3, 30, 10), quota=9
    )
    BoardRules.objects.update_or_create(event=source, defaults={"visibility": "members"})
    FreeRoutine.objects.create(event=source, entry_deadline=utc(2040, 3, 31, 16))  # 18:00
    assert (
        "too far away" in send("/events/spring/clone/", name="X", slug="x", starts_at="9999-12-20T09:00").text
    )
    assert "already exists" in send("/events/spring/clone/", name="X", slug="spring").text
    send("/events/spring/clone/", name="Autumn", slug="autumn", starts_at="2041-10-01T09:00")
    clone = Event.objects.exclude(pk=source.pk).get()
    phase = clone.phases.get()
    moments = clone.starts_at, phase.opens_at, phase.closes_at, FreeRoutine.of(clone).closes_at, clone.ends_at
    assert [f"{when.astimezone(clone.zone):%d %b %H:%M}" for when in moments] == [
        *("01 Oct 09:00", "02 Oct 12:00", "30 Oct 12:00", "31 Oct 18:00", "01 Nov 09:00")
    ]
    assert (clone.max_team_size, clone.registration_closes_at) == (2, utc(2041, 9, 30, 21))
    assert (clone.use_policy, phase.quota, BoardRules.of(clone).visibility) == ("Be kind.", 9, "members")


def test_a_clone_has_the_problems_rubric_and_sites_but_nobody_and_no_results(event, organiser):
    site = rig.record(host_key=factories.ssh_key())
    event.sites.add(site)
    problems.upload(event, packages.bundled()["gravity"], organiser)
    event.problems.update(is_open=True)
    event.criteria.filter(name="Results").update(weight=77)
    team, boss = new_team(event, "Alice Example"), Actor(event, organiser)
    new_juror(event, "Jun Juror").score(team.enter(), 7)
    team.post("questions", text="Why?")
    boss.post("announcement-new", title="Welcome", text="Hello.")
    scoreboard.publish(event, organiser, despite_cautions=True)

    clone = events.clone(event, organiser, name="Next", slug="next", starts_at=utc(2041, 1, 1))
    assert list(clone.problems.values_list("name", "is_open", "site")) == [
        ("objects", True, None),
        ("gravity", False, site.pk),
    ]
    assert Validation.objects.get(version__problem__event=clone).is_running
    assert list(clone.criteria.values_list("weight", flat=True)) == [25, 30, 77, 15]
    assert clone.sites.get() == site
    assert FreeRoutine.of(clone).published_at is None
    for rows in (clone.registrations, clone.teams, clone.jurors, clone.questions, clone.announcements):
        assert not rows.exists()
    assert not FreeEntry.objects.filter(team__event=clone).exists()


def test_a_clone_keeps_the_certificate_policy_but_not_the_cas_key(event, organiser):
    event.trusted_authorities.create(dn="/O=Example/CN=CA", fingerprint="ab", expires_at=utc(2050, 1, 1))
    certificate_policy.configure(event, organiser, requires_proof=True, issues_certificates=True)
    clone = events.clone(event, organiser, name="Next", slug="next", starts_at=event.ends_at)
    assert clone.certificate_settings.requires_proof
    assert [each.trusted_authorities.get().dn for each in (event, clone)] == ["/O=Example/CN=CA"] * 2
    keys = {event_ca.key_path(event_ca.find(each)).read_bytes() for each in (event, clone)}
    assert len(keys) == 2


def test_every_field_of_an_event_is_either_cloned_or_known_to_stay_behind():
    stay_behind = {"id", "name", "slug"}
    fields = {field.name for field in Event._meta.concrete_fields}
    assert fields == {*events.CLONED_FIELDS, *events.MOVED_FIELDS, *stay_behind}
