"""Everything that states a site's or an account's state knows of maintenance."""

from datetime import timedelta

import pytest
from django.urls import reverse
from django.utils import timezone

from accounts.people import tokens
from portal.cli.client import Client
from portal.cli.main import main
from testbed.models import Health, SiteAccount
from testbed.provisioning import desired
from tests.support import factories
from tests.support.sites import rig
from tests.support.sites.health import words
from tests.support.sites.provisioned import recorded_site


def hours(count):
    return timezone.now() + timedelta(hours=count)


@pytest.fixture
def site(event):
    return rig.assume_healthy(recorded_site("alpha", event, host_key=factories.ssh_key()))


@pytest.fixture
def ada(site, event):
    person = factories.participant(event, "Ada", key=factories.ssh_key())
    digest = desired.digest(desired.active_accounts(site, desired.entitled(site))[person.pk])
    SiteAccount.objects.create(site=site, person=person, name="gc_ada", state="ready", answered_digest=digest)
    return person


def test_no_page_says_healthy_or_ready(client, site, event, ada, organiser):
    site.administrators.add(organiser)
    theirs = ["/sites/", "/sites/alpha/", "/sites/alpha/accounts/"]
    theirs += [reverse("person-readiness", args=[event.slug, ada.pk])]
    pages = [(ada, path) for path in ("/", "/status/", reverse("my-sites"))]
    pages += [(organiser, path) for path in ("/", *theirs)]

    def claims(person, path):
        client.force_login(person)
        text = words(client.get(path)).replace("“Ready”", "")
        good = ("Healthy", "1 healthy", "Ready", "ready on 1", "all up", "1 of 1 site is up")
        return any(word in text for word in good), "Maintenance until" in text or " Maintenance " in text

    assert all(claims(*page)[0] for page in pages)
    site.maintenance_windows.create(starts_at=hours(-1), ends_at=hours(1))
    assert {page[1]: claims(*page) for page in pages if claims(*page) != (False, True)} == {}
    assert "Checks Maintenance" in words(client.get("/sites/alpha/"))
    assert "alpha Maintenance" in words(client.get(reverse("readiness", args=[event.slug])))


def test_an_account_on_a_site_that_is_down_is_not_called_ready(client, ada):
    Health.objects.update(seen="down")
    client.force_login(ada)
    assert "alpha Down" in words(client.get(reverse("my-sites")))


def test_an_account_with_no_key_is_not_called_ready(client, site, ada):
    ada.keys.all().delete()
    site.accounts.update(
        answered_digest=desired.digest(desired.active_accounts(site, desired.entitled(site))[ada.pk])
    )
    client.force_login(ada)
    assert "alpha No key" in words(client.get(reverse("my-sites")))


def test_a_window_can_be_cancelled_from_two_tabs(client, site, organiser):
    window = site.maintenance_windows.create(starts_at=hours(1), ends_at=hours(2))
    client.force_login(organiser)
    path = reverse("site-maintenance-end", args=[site.name, window.pk])
    first, second = (words(client.post(path, follow=True)) for _ in range(2))
    assert ("already cancelled" in first, "already cancelled" in second) == (False, True)
    assert not site.maintenance_windows.exists()


def test_the_api_and_the_command_say_until_when(client, site, ada, monkeypatch, capsys):
    first = site.maintenance_windows.create(starts_at=hours(-1), ends_at=hours(1))
    last = site.maintenance_windows.create(starts_at=first.ends_at, ends_at=hours(30))
    site.maintenance_windows.create(starts_at=hours(40), ends_at=hours(50))
    headers = {"Authorization": f"Bearer {tokens.create(ada, 'test')}"}
    mine, public = (
        client.get(f"/api/v1/{route}", headers=headers).json() for route in ("me/status", "status")
    )
    (own,), (anyones,) = mine["sites"], public["sites"]
    assert (own["state"], own["health"], anyones["state"]) == ("ready", "ok", "ok")
    assert own["maintenance_until"][:16] == anyones["maintenance_until"][:16] == last.ends_at.isoformat()[:16]
    monkeypatch.setenv("GRIDCHALLENGE_URL", "http://portal.invalid")
    monkeypatch.setenv("GRIDCHALLENGE_TOKEN", "unused")
    monkeypatch.setattr(Client, "call", lambda *_, **__: mine)
    assert main(["status"]) == 0
    row = capsys.readouterr().out.splitlines()[1]
    assert (row.split()[4], "Closed for maintenance until" in row) == ("maintenance", True)


def test_every_window_is_shown_and_none_is_taken_twice(client, site, organiser):
    client.force_login(organiser)
    year = timezone.now().year + 1

    def plan(first, last):
        times = {"starts_at": f"{year}-01-0{first}T09:00", "ends_at": f"{year}-01-0{last}T09:00"}
        return client.post("/sites/alpha/maintenance/", times | {"note": f"Part {first}"})

    assert [plan(day, day + 1).status_code for day in (1, 2, 3, 6)] == [302] * 4
    for again in ((2, 3), (5, 7)):
        assert "That overlaps the window from" in words(plan(*again))
    for path in ("/status/", "/sites/"):
        assert [words(client.get(path)).count(f"Part {day}") for day in (1, 2, 3, 5, 6)] == [1, 1, 1, 0, 1]
