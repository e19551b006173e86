"""Practice runs on sites that exist only in the database. Their jobs are ended by hand."""

import io
from datetime import timedelta

import pytest
from django.utils import timezone

from accounts.core import work
from portal.contest import tasks
from portal.contest.models.practice import PracticeRun
from portal.contest.practice import runs
from portal.contest.practice.requests import Request
from testbed.models import Site
from testbed.models.bookings import Booking
from testbed.models.jobs import OutputChunk
from tests.support import factories
from tests.support.free_routine import new_team
from tests.support.sites import rig

CODE = b"int main(void) { return 0; }"
RAN = {"state": "done", "detail": "It ended.", "log": "", "exit_status": 0, "seconds": 0.25}
RESULT = {
    "status": "done",
    "node": "node7",
    "cpu": "Some CPU",
    "cpus": 2,
    "isolation": "sandbox",
    "practice": RAN,
}


@pytest.fixture
def team(event):
    for name, cpus in (("alpha", 2), ("beta", 8)):
        rig.assume_healthy(rig.record(name, cpus_per_node=cpus)).events.add(event)
    Site.objects.update(host_key=factories.ssh_key())
    return new_team(event, "Alice Example")


def start(team, problem=None, **options):
    return runs.start(team.person, team.event, "solve.c", io.BytesIO(CODE), Request(**options), problem)


def step(run):
    work.schedule_now(PracticeRun.objects.filter(pk=run.pk))
    tasks.advance_practice(run.pk)
    return PracticeRun.objects.get(pk=run.pk)


def end(run, output=b"", **fields):
    job = step(run).run.leader
    if output:
        OutputChunk.objects.create(job=job, name="output.log", end=len(output), data=output)
    rig.end_job(job, **fields or {"result": RESULT})
    return step(run)


def book(who, name, first, last, state="advisory"):
    """From and until so many seconds from now."""
    start, end = (timezone.now() + timedelta(seconds=seconds) for seconds in (first, last))
    team = who.person.registrations.get().team
    booking = Booking.objects.create(team=team, starts_at=start, ends_at=end, node_seconds=0)
    name_there = f"gc-booking-{booking.pk}" if state == "reserved" else ""
    booking.reservations.create(site=Site.objects.get(name=name), nodes=1, state=state, name=name_there)
