"""What the portal keeps of the routes and relays that sites report."""

from datetime import timedelta

import pytest
from django.urls import reverse
from django.utils import timezone

from testbed.connection import client as front_end
from testbed.jobs import relays, routes, runs
from testbed.models import Job, Route, Run
from tests.support.sites import rig
from tests.support.sites.simulated import PASSED

pytestmark = pytest.mark.django_db


@pytest.fixture
def jobs():
    run = Run.objects.create(wall_seconds=60, is_multi_site=True)
    sites = [rig.record(name, scheduler="slurm", host_key="key") for name in ("alpha", "beta")]
    return [
        Job.objects.create(run=run, site=site, spec={}, wall_seconds=60, state="running") for site in sites
    ]


def report(jobs, origin, target, kind="direct", via=()):
    found = {"origin": origin, "target": target, "kind": kind, "via": via}
    jobs[0].result = PASSED | {"routes": [found | {"round_trip_seconds": 0.0125, "bytes_per_second": 4e7}]}
    routes.record(jobs)


def test_a_pair_keeps_its_latest_route_until_that_is_old(jobs, client):
    assert (routes.are_due(jobs, 600), routes.are_due(jobs, 1)) == (True, False)
    report(jobs, "alpha", "beta")
    report(jobs, "beta", "alpha", "reversed")
    assert [str(route) for route in Route.objects.all()] == ["beta to alpha"]
    page = client.get(reverse("routes")).text
    assert all(text in page for text in ("Direct, opened from alpha", "12.50&nbsp;ms", "40.0&nbsp;MB/s"))
    assert not routes.are_due(jobs, 600)
    Route.objects.update(measured_at=timezone.now() - timedelta(hours=7))
    assert routes.are_due(jobs, 600)


@pytest.mark.parametrize(
    "found",
    [
        ("alpha", "gamma"),
        ("alpha", "alpha"),
        ("alpha", "beta", "relayed"),
        ("alpha", "beta", "relayed", ["gamma"]),
    ],
)
def test_a_site_can_report_only_whole_routes_among_its_runs_sites(jobs, found):
    rig.record("gamma")
    report(jobs, *found)
    assert not Route.objects.exists()


@pytest.mark.parametrize("printed", ["", '{"addresses": ["login.example"], "port": 4000}'])
def test_a_relay_that_does_not_start_is_tried_once_and_named_in_a_fault(jobs, monkeypatch, printed):
    answers = [[{"status": 1, "stdout": printed, "stderr": "No port is free."}]]
    monkeypatch.setattr(front_end, "call", lambda *_, **__: answers.pop())
    for _ in range(2):
        relays.start(jobs[0].site)
    assert runs.fault(jobs[0].run).log == "alpha had no relay: No port is free."
