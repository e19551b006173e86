"""Adding a site with the least that can be said, and removing one that was a mistake."""

from datetime import timedelta

from django.utils import timezone

from accounts.models import AuditEntry
from testbed.models import Job, Site
from testbed.models.bookings import Booking
from tests.support import factories
from tests.support.sites import rig
from tests.support.sites.provisioned import answer, recorded_site, text_of


def test_a_site_has_no_scheduler_until_one_is_found_or_chosen(event, olga):
    assert olga("POST sites", name="alpha", host="127.0.0.1")["scheduler"] == ""
    assert olga("PATCH sites/alpha", slots=2)["scheduler"] == ""
    assert olga("POST sites", name="beta", host="127.0.0.1", scheduler="fork")["scheduler"] == "fork"
    assert olga("PATCH sites/beta", slots=2)["scheduler"] == "fork"


def test_a_mistake_is_removed_with_its_test_jobs_and_its_name_is_free(event, olga):
    for name in ("alpha", "beta"):
        olga("POST sites", name=name, host="127.0.0.1")
    rig.recorded_job(Site.objects.get(name="alpha"), wall_seconds=1, is_test=True)
    assert [site["name"] for site in olga("DELETE sites/alpha")["sites"]] == ["beta"]
    assert AuditEntry.objects.get(action="site.removed").detail == "alpha"
    olga("DELETE sites/alpha", 404)
    olga("POST sites", name="alpha", host="127.0.0.2")


def test_a_refusal_names_all_that_would_be_lost(event, olga, client, organiser):
    site = recorded_site("alpha", event)
    person = factories.participant(event, "Ada")
    answer(site)
    event.problems.create(name="sorting", site=site)
    team, now = person.registrations.get().team, timezone.now()
    booking = Booking.objects.create(
        team=team, starts_at=now, ends_at=now + timedelta(hours=1), node_seconds=1
    )
    site.reservations.create(booking=booking, nodes=1)
    refusal = olga("DELETE sites/alpha", 400)
    for words in ("1 account would be left behind", "It is the site of the problem", "Teams have booked it"):
        assert words in refusal

    rig.recorded_job(site, wall_seconds=1)
    client.force_login(organiser)
    assert "their results depend on it" in text_of(client.post("/sites/alpha/remove/", follow=True))
    assert (Site.objects.count(), Job.objects.count()) == (1, 1)
