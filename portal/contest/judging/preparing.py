"""Uses a site's idle time to make the inputs and answers that the next entry will be judged on.

The site keeps them under their seeds, which one run gets. If that run finds nothing there, it makes them.
"""

import dataclasses
import hashlib
import secrets
from datetime import timedelta

from django.db.models import F
from django.utils import timezone

from accounts.core import work
from portal.contest.formats import ranking
from portal.contest.judging import like_sites, measuring
from portal.contest.models import Preparation, Problem
from testbed.jobs import deferrals, runs
from testbed.models import Job, Site
from testbed.models.blocks import Block

REST = timedelta(seconds=3)  # After a verdict, in case more work follows at once.
LONGEST_REFERENCE_SECONDS = 5  # Other work has to wait for a preparation, so it must be short.


def request(problem: Problem, reference_seconds: float | None) -> None:
    """Call this after a verdict, under the problem's lock."""
    rows, is_long = (
        Preparation.objects.filter(problem=problem),
        (reference_seconds or 0) > LONGEST_REFERENCE_SECONDS,
    )
    if is_long or not like_sites.can_compare(problem.package.manifest):
        return
    if reference_seconds:  # A failed entry doesn't tell how long the reference takes.
        rows.get_or_create(problem=problem)
    rows.filter(secret="").update(due_at=timezone.now() + REST, requests=F("requests") + 1)


def advance(lease: work.Lease[Preparation]) -> None:
    """A preparation that fails is not tried again. The next entry's run reports what is wrong."""
    row, problem, site = lease.row, lease.row.problem, lease.row.problem.site
    if row.secret or (row.run and not row.run.is_finished) or not (site and _has_idle_node(site)):
        return
    secret, wanted = secrets.token_hex(16), Preparation.objects.filter(pk=row.pk)

    def adapt(request: runs.Request) -> runs.Request:
        return _with_seeds(request, secret, prepares=True, gives_feedback=True)

    wanted.update(run=None, secret=secret)
    measuring.start(wanted, site, problem.package, [], rounds=ranking.LIVE_ROUNDS, adapt=adapt)


def use(problem: Problem, request: runs.Request) -> runs.Request:
    """Give the request the prepared seeds, if there are any. No other request gets them."""
    rows = Preparation.objects.filter(problem=problem).exclude(secret="")
    secret = rows.values_list("secret", flat=True).first()
    return (
        _with_seeds(request, secret) if secret and rows.filter(secret=secret).update(secret="") else request
    )


def _with_seeds(request: runs.Request, secret: str, **fields: bool) -> runs.Request:
    def seed(purpose: object) -> str:
        return hashlib.sha256(f"{secret} {purpose}".encode()).hexdigest()[:32]

    seeds = [seed(index) for index, _ in enumerate(request.spec.stored()["seeds"])]
    spec = request.spec.model_copy(update={"seeds": seeds, "gate_seed": seed("gates"), **fields})
    return dataclasses.replace(request, spec=spec)


def _has_idle_node(site: Site) -> bool:
    """One that costs no wait in a scheduler's queue, and none of a limited number of node-hours."""
    has_node = site.is_fork or site.blocks.filter(state=Block.State.RUNNING, closing=False).exists()
    is_busy = site.jobs.filter(state__in=(*Job.UNFINISHED, Job.State.SHARED), is_test=False).exists()
    is_free = deferrals.cap(site, "max_node_hours") is None and not deferrals.why_closed(site, is_test=False)
    return has_node and is_free and not is_busy
