from datetime import timedelta

import pytest
from django.utils import timezone

from testbed.jobs import waiting
from testbed.models import Job, Provisioning
from tests.support.sites import rig


@pytest.fixture
def site(db):
    return rig.assume_healthy(rig.record(host_key="pinned"))


def add(site, party, **fields):
    return rig.recorded_job(site, wall_seconds=600, party=party, **fields)


def test_teams_take_turns_however_many_jobs_each_has_queued(site):
    for party in ["", "", "", "a", "a", "a", "b"]:
        add(site, party)
    served = []
    while line := waiting.in_turn(site):
        served.append(line[0].party)
        Job.objects.filter(pk=line[0].pk).update(state="done", submitted_at=timezone.now())
        if len(served) == 4:
            add(site, "newcomer")
    assert served == ["", "a", "b", "", "newcomer", "a", "", "a"]


def test_a_job_has_a_position_and_once_the_site_has_a_history_a_wait(site):
    running = add(site, "a", state="running", started_at=timezone.now() - timedelta(hours=1))
    second, first = add(site, "a"), add(site, "b")
    assert [waiting.outlook(job).text for job in (running, first, second)] == [
        "",
        "Next in line.",
        "Number 2 in line.",
    ]
    add(site, "c", state="done", node_seconds=180)
    assert waiting.outlook(second).wait_seconds == 180
    assert waiting.outlook(second).text == "Number 2 in line, likely to start in about 3 min."
    Provisioning.objects.update(policy={"paused": True})
    assert waiting.outlook(Job.objects.get(pk=second.pk)).wait_seconds is None
