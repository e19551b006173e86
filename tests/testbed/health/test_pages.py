import re
from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from accounts.models import AuditEntry
from testbed.health import charts, history, monitor
from testbed.health.checks import Check
from testbed.models import Health, Monitoring, SiteMonitoring
from tests.support import factories
from tests.support.sites import rig
from tests.support.sites.health import KEY, words

REFUSED = Check("Login", "down", "10.1.2.3 refused <b>gcjudge</b>", "Look in /srv/work", "It refuses logins.")


def checked(name, check=None, **fields):
    site = rig.record(name, host_key=KEY, **fields)
    monitor.record(site.health, [check or Check("Login", "ok", "Logged in.")])
    return site


def test_the_public_sees_a_plain_reason_and_the_resources(db, client):
    checked("alpha", institution="North University")
    Health.objects.update(resources={"nodes": 3, "cpus": 24, "addresses": "private"})
    checked("beta", REFUSED)
    Health.objects.filter(site__name="beta").update(
        nodes=[{"name": "inner-1", "state": "down", "cpus": 1000}], resources={"nodes": 1, "cpus": 1000}
    )
    rig.record("hidden", enabled=False, host_key=KEY)
    response = client.get("/status/")
    assert re.findall('data-site="(.*?)"', response.text) == ["beta", "alpha"]
    for expected in (
        "Down It refuses logins.",
        "alpha North University Private 3 24",
        "Total of 2 measured sites 4 1,024",
    ):
        assert expected in words(response)
    for private in ("10.1.2.3", "gcjudge", "/srv", ".invalid", "inner-1", "hidden</"):
        assert private not in response.text


@pytest.mark.parametrize("path", ["/status/", "/sites/"])
def test_more_sites_make_no_more_queries(client, organiser, path):
    client.force_login(organiser)
    counts = []
    for names in ("a", "bcdef"):
        for name in names:
            checked(name, REFUSED)
        with CaptureQueriesContext(connection) as queries:
            client.get(path)
        counts.append(len(queries))
    assert counts[1] <= counts[0]


def test_an_administrator_sees_and_changes_only_their_own_site(db, client):
    ours, theirs, person = checked("ours", REFUSED), checked("theirs"), factories.person()
    client.force_login(person)
    assert client.get("/sites/").status_code == 403
    ours.administrators.add(person)
    assert re.findall('data-site="(.*?)"', client.get("/sites/").text) == ["ours"]
    assert "refused &lt;b&gt;gcjudge" in client.get("/sites/ours/").text
    window = theirs.maintenance_windows.create(
        starts_at=timezone.now(), ends_at=timezone.now() + timedelta(1)
    )
    for page in ("", "jobs/", "incidents/", "monitoring/", "maintenance/"):
        assert [client.get(f"/sites/{site}/{page}").status_code for site in (ours, theirs)] == [200, 403]
    for action in ("check/", "confirm-fork/", f"maintenance/{window.pk}/end/"):
        assert client.post(f"/sites/theirs/{action}").status_code == 403
    assert client.post(f"/sites/ours/maintenance/{window.pk}/end/").status_code == 404
    for path in ("/monitoring/", "/sites.xml", "/import-sites/"):
        assert client.get(path).status_code == 403


def test_the_sites_page_shows_the_schedulers_message_and_why_jobs_wait(client, organiser):
    site = checked("alpha", REFUSED)
    rig.recorded_job(site, wall_seconds=1, state="rejected", message="sbatch: error: invalid <qos>")
    rig.recorded_job(site, wall_seconds=1)
    client.force_login(organiser)
    for path in ("/sites/alpha/?span=nonsense", "/sites/alpha/jobs/?page=x"):
        text = words(client.get(path))
        assert "sbatch: error: invalid &lt;qos&gt;" in text
        assert "Waiting for alpha to recover" in text


def test_maintenance_is_planned_in_the_events_zone_and_announced(client, organiser):
    factories.event(time_zone="Asia/Tokyo")
    site, year = checked("alpha"), timezone.now().year + 1
    client.force_login(organiser)
    form = {"starts_at": f"{year}-01-05T09:00", "ends_at": f"{year}-01-05T08:00", "note": "New switches"}
    assert "has to end after it starts" in words(client.post("/sites/alpha/maintenance/", form))
    client.post("/sites/alpha/maintenance/", form | {"ends_at": f"{year}-01-05T11:00"})
    window = site.maintenance_windows.get()
    assert window.starts_at.hour == 0
    assert "11:00 JST : New switches" in words(client.get("/status/"))
    client.post(f"/sites/alpha/maintenance/{window.pk}/end/")
    assert not site.maintenance_windows.exists()


def test_settings_are_checked_and_the_webhook_stays_out_of_the_log(client, organiser):
    site = checked("alpha")
    client.force_login(organiser)
    refused = words(
        client.post("/monitoring/", {"webhook": "ftp://example.org/", "required_software": "a, b"})
    )
    assert "https or http address" in refused
    assert "Line 1" in refused
    form = {
        "webhook": " https://hooks.example.org/secret ",
        "required_software": "MPICH",
        "probes_nodes": "on",
    }
    for path in ("/monitoring/", "/sites/alpha/monitoring/"):
        assert client.post(path, form).status_code == 302
    assert Monitoring.get().webhook == SiteMonitoring.of(site).webhook == "https://hooks.example.org/secret"
    assert SiteMonitoring.of(site).probes_nodes
    assert not AuditEntry.objects.filter(detail__contains="secret").exists()


def test_charts_leave_gaps_where_nothing_was_checked(db):
    site, start = rig.record(), history.floor(timezone.now(), history.PERIOD) - timedelta(hours=1)
    site.readings.create(start=start, checks=10, answered=10, load=25)
    site.readings.create(start=start + history.PERIOD, checks=10, down=10)
    site.readings.create(start=start + 2 * history.PERIOD, checks=20, warnings=1, answered=20)
    drawn = charts.charts(site, "6h")
    assert [bar.state for bar in drawn.bars if bar.state != "unknown"] == ["ok", "down", "warning"]
    assert (drawn.availability, drawn.lines[0].peak, drawn.lines[0].outline.count("M")) == (75, 2.5, 2)
