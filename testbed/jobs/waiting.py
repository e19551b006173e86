"""A site's waiting jobs in the order of their turns, and how long each is likely to wait."""

import dataclasses
import math
import statistics
from collections import Counter
from datetime import timedelta

from django.db.models import Max
from django.utils import timezone

from testbed.jobs import fairness, holds, schedulers
from testbed.models import Job, Site

MEMORY = timedelta(days=1)  # A turn longer ago than this counts as none.
SAMPLES = 20


@dataclasses.dataclass(frozen=True)
class Outlook:
    position: int  # 1 is next; 0 once it has started or ended.
    wait_seconds: float | None  # None while the site takes no jobs, or until it has done one.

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
    queued = site.jobs.filter(state=Job.State.QUEUED, cancel_requested=False).defer("spec", "result")
    if len(jobs := list(queued)) < 2:
        return jobs
    on_site = Counter(site.jobs.filter(state__in=Job.ON_SITE).values_list("party", flat=True))
    served = site.jobs.filter(submitted_at__gt=timezone.now() - MEMORY).order_by().values_list("party")
    last = {party: when.timestamp() for party, when in served.annotate(Max("submitted_at"))}
    return fairness.in_turn(jobs, on_site, last)


def outlook(job: Job) -> Outlook:
    site, now = job.site, timezone.now()
    on_site = list(site.jobs.filter(state__in=Job.ON_SITE).defer("spec", "result"))
    line = [one.pk for one in on_site if one.state == Job.State.SUBMITTED] + [one.pk for one in in_turn(site)]
    if job.pk not in line:
        return Outlook(0, 0)
    ahead = line.index(job.pk)
    done = site.jobs.filter(state=Job.State.DONE, is_test=False).order_by("-pk")[:SAMPLES]
    past = list(done.values_list("node_seconds", "node_count", "submitted_at", "started_at"))
    if not past or holds.closure(site, is_test=job.is_test):
        return Outlook(ahead + 1, None)
    usual = statistics.fmean(seconds / nodes for seconds, nodes, _, _ in past)
    delays = [
        (started - submitted).total_seconds() for _, _, submitted, started in past if started and submitted
    ]
    running = [(now - one.started_at).total_seconds() for one in on_site if one.started_at]
    lanes = max(len(running), 1) if not schedulers.machine_lock(site) else 1
    work = ahead * usual + math.fsum(max(usual - spent, 0) for spent in running)
    return Outlook(ahead + 1, work / lanes + statistics.median(delays or [0]))
