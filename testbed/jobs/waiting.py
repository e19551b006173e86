"""A site's waiting jobs in the order of their turns, and how long each is likely to wait."""

import dataclasses
import functools
import math
import statistics
from collections import Counter
from datetime import timedelta

from django.db.models import Max
from django.utils import timezone

from testbed.bookings import admission
from testbed.jobs import deferrals, site_scheduler
from testbed.models import Job, Site

TURNS_REMEMBERED = timedelta(days=1)
SAMPLES = 20  # How many recent jobs an estimate is based on.


@dataclasses.dataclass(frozen=True)
class Outlook:
    position: int  # 1 is next. It is 0 once the job has started or ended.
    wait_seconds: float | None  # None while the site can't take the job, or has never done any.

    @property
    def text(self) -> str:
        if not self.position:
            return ""
        place = "Next in line" if self.position == 1 else f"Number {self.position} in line"
        if self.wait_seconds is None:
            return f"{place}."
        minutes = round(self.wait_seconds / 60)
        about = f"about {minutes} min" if minutes < 120 else f"about {round(minutes / 60)} h"
        return f"{place}, likely to start in {about if self.wait_seconds >= 60 else 'under a minute'}."


def in_turn(site: Site) -> list[Job]:
    """Repeats come first. Then parties take turns, and each party's jobs keep their order.

    The party with fewer jobs on the site goes first, and then the party that was served longer ago.
    """
    queued = site.jobs.filter(state=Job.State.QUEUED, cancel_requested=False).defer("spec", "result")
    if len(jobs := list(queued)) < 2:
        return jobs
    ahead = Counter(site.jobs.filter(state__in=Job.ON_SITE).values_list("party", flat=True))
    served = (
        site.jobs.filter(submitted_at__gt=timezone.now() - TURNS_REMEMBERED).order_by().values_list("party")
    )
    last = {party: when.timestamp() for party, when in served.annotate(Max("submitted_at"))}
    turns = {}
    for job in jobs:
        if not job.keeps_place:
            turns[job] = (ahead[job.party], last.get(job.party, 0))
            ahead[job.party] += 1
    return [*(job for job in jobs if job.keeps_place), *sorted(turns, key=turns.__getitem__)]


def outlook(job: Job) -> Outlook:
    site, now = job.site, timezone.now()
    on_site = list(site.jobs.filter(state__in=Job.ON_SITE).defer("spec", "result"))
    line = [*(one for one in on_site if one.state == Job.State.SUBMITTED), *in_turn(site)]
    if job not in line:
        return Outlook(0, 0)
    seconds_deferred = functools.cache(admission.Bookings(site).seconds_deferred)

    def deferral(one: Job) -> float:
        return seconds_deferred(admission.Need.of(one)) if one.state == Job.State.QUEUED else 0

    wait = deferral(job)
    # The job passes the earlier jobs that bookings defer for longer.
    ahead = sum(deferral(one) <= wait for one in line[: line.index(job)])
    done = site.jobs.filter(state=Job.State.DONE, is_test=False).order_by("-pk")[:SAMPLES]
    past = list(done.values_list("node_seconds", "node_count", "submitted_at", "started_at"))
    if not past or _is_stuck(job):
        return Outlook(ahead + 1, None)
    usual = statistics.fmean(seconds / nodes for seconds, nodes, _, _ in past)
    delays = [
        (started - submitted).total_seconds() for _, _, submitted, started in past if started and submitted
    ]
    running = [(now - one.started_at).total_seconds() + wait for one in on_site if one.started_at]
    at_once = max(len(running), 1) if not site_scheduler.machine_lock(site) else 1
    work = ahead * usual + math.fsum(max(usual - spent, 0) for spent in running)
    return Outlook(ahead + 1, wait + work / at_once + statistics.median(delays or [0]))


def _is_stuck(job: Job) -> bool:
    """Whether the job waits for something whose end nobody knows."""
    lacks_hours = job.state == Job.State.QUEUED and deferrals.why_too_few_hours(job)
    return bool(
        deferrals.why_closed(job.site, is_test=job.is_test) or deferrals.why_too_few_nodes(job) or lacks_hours
    )
