"""A rush spreads over both nodes of a real Slurm site, and over a second site once that agrees."""

import io
import itertools
from collections import Counter

import pytest

from portal.contest.judging import submissions
from portal.contest.models import Agreement, Judging, Submission, Validation
from portal.contest.organising import problems
from testbed.jobs import grouping
from testbed.lab import SiteSpec, state
from testbed.models import Health, Job, Site
from testbed.models.blocks import BlockSettings
from tests.portal.contest.judging.test_cases_on_a_site import HARNESS, program
from tests.support import cases, factories
from tests.support.rush import age_queue
from tests.support.sites import rig
from tests.support.waiting import until

pytestmark = pytest.mark.slow
# The harness reports what each program says that it cost, so the sites agree however busy the machine is.
SETTINGS = """
[score]
clock = "harness"

[harness]
hand_in = ["add.c"]
build = ["sh", "-c", "$CC main.c add.c -o solve"]
""" + cases.listed({"name": "nine", "input": "9"})
HOLD = "touch /work/held; while [ -e /work/held ]; do sleep .1; done"


@pytest.fixture
def lab(tmp_path):
    with rig.running_lab(tmp_path, SiteSpec("alpha", "slurm", node_count=2), SiteSpec("beta")) as lab:
        yield lab


def test_a_rush_uses_every_like_node(worker, lab, event, organiser, monkeypatch):
    for name in ("GROUP_SECONDS", "WALL_SHARE", "PATIENCE_SECONDS"):  # However slow this machine is.
        monkeypatch.setattr(grouping, name, 1e6)
    alpha = rig.assume_healthy(rig.enrol(lab, "alpha", event))
    BlockSettings.objects.create(site=alpha, enabled=False, max_nodes=2)
    package = cases.package(SETTINGS, {"harness/main.c": HARNESS, "reference.c": program(2)})
    problem, costs = problems.upload(event, package, organiser).problem, itertools.count(1)
    worker.run_until(lambda: not Validation.objects.get().is_running)
    problem.refresh_from_db()
    problems.open_(problem, organiser)

    def send(count):
        sources = [io.BytesIO(program(next(costs)).encode()) for _ in range(count)]
        return [
            submissions.receive(factories.participant(event), problem, "add.c", one).submission.pk
            for one in sources
        ]

    def judge():
        worker.run_until(lambda: not Submission.objects.filter(verdict="", judging__held=False).exists())

    Site.objects.update(slots=4)
    send(4)  # With no history yet, each has a job of its own. Beta will be compared with those.
    judge()
    Site.objects.update(slots=1)
    BlockSettings.objects.update(enabled=True)
    Health.objects.update(paused=True)
    rush = send(9)
    worker.run()
    age_queue()
    rig.assume_healthy(rig.enrol(lab, "beta", event))
    with monkeypatch.context() as patch:  # Otherwise beta would take the whole rush from a paused site.
        patch.setattr("testbed.jobs.starting.sharing.release", lambda site, line: line)
        worker.run_until(lambda: Agreement.objects.exclude(state="testing").exists())
    assert Agreement.objects.get().state == "agrees", Agreement.objects.get().finding

    # The lab's nodes take turns on one machine. With its lock held, each keeps the job that it has taken.
    rig.root(
        lab, "beta", f"setsid flock {state.SITE_MACHINE_LOCK} sh -c '{HOLD}' >/dev/null 2>&1 </dev/null &"
    )
    until(lambda: lab.run("beta", ["test", "-e", "/work/held"]).returncode == 0)
    Health.objects.update(paused=False)
    rig.advance(alpha)
    worker.run_until(lambda: Job.objects.filter(state="running", part_count=3).count() == 3)
    rig.root(lab, "beta", "rm /work/held")
    judge()
    entries = Submission.objects.filter(pk__in=rush).order_by("received_at")
    assert [entry.seconds for entry in entries] == pytest.approx([9e-6 * cost for cost in range(5, 14)])
    places = Counter((entry.report["site"], entry.report["node"]) for entry in entries)
    assert sorted((site, count) for (site, _), count in places.items()) == [("alpha", 3)] * 2 + [("beta", 3)]
    assert not Judging.objects.filter(faults__gt=0).exists()
