"""A site's waiting jobs in the order of their turns, and how long each is likely to wait."""

import dataclasses
import functools
import heapq
import statistics
from collections import Counter
from collections.abc import Sequence
from datetime import timedelta

from django.db.models import Max
from django.utils import timezone

from testbed.bookings import admission
from testbed.jobs import deferrals, grouping, lanes, site_scheduler
from testbed.models import Job, Site
from testbed.models.blocks import Block

TURNS_REMEMBERED = timedelta(days=1)
SAMPLES = 20  # How many recent jobs an estimate is based on.
HANDOVER_SECONDS = 0.5  # From one job's last round to the next job's first build.


@dataclasses.dataclass(frozen=True)
class Outlook:
    position: int  # 1 is next. It is 0 once the job has started or ended.
    wait_seconds: float | None  # None while the site can't take the job, or has never done any.
    end_seconds: float | None = None  # Until it is likely to have ended.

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
    ahead = Counter(
        site.jobs.filter(state__in=(*Job.ON_SITE, Job.State.SHARED)).values_list("party", flat=True)
    )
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
    """Plays the line through: each group of jobs takes the lane that is free first."""
    job = job.shared or job
    site = job.site
    if job.state == Job.State.RUNNING:
        return Outlook(0, 0, _seconds_left(job) if job.likely_seconds else None)
    submitted = site.jobs.filter(state=Job.State.SUBMITTED).defer("spec", "result")
    line = [*submitted, *in_turn(site)]
    if job not in line:
        return Outlook(0, 0)
    booked, choices = admission.Bookings(site), lanes.Choices()
    seconds_deferred = functools.cache(booked.seconds_deferred)
    others = [there for there in choices.of(job) if there.site != site] if job.is_flexible else []

    def deferral(one: Job) -> float:
        is_kept_out = one.state == Job.State.QUEUED and not (others and one.is_flexible)
        return seconds_deferred(admission.Need.of(one)) if is_kept_out else 0

    wait = deferral(job)
    # The job passes the earlier jobs that bookings defer for longer.
    line = [one for one in line if deferral(one) <= wait]
    position = 1 + sum(one.part_count or 1 for one in line[: line.index(job)])
    usual, delay = _usual(site)
    is_stuck = _is_stuck(job)
    if usual is None or (is_stuck and not others):
        return Outlook(position, None)
    free_at = _free_at([*([] if is_stuck else [lanes.of(site, job)]), *others], site, usual, wait)
    for group in grouping.groups(line, booked, choices.count):
        start = heapq.heappop(free_at)
        end = start + (group.seconds or usual)
        if job in group.jobs:
            break
        heapq.heappush(free_at, end + (HANDOVER_SECONDS if group.seconds else 0))
    return Outlook(position, start + delay, end + delay)


def _seconds_left(job: Job, usual: float = 0) -> float:
    since = job.started_at if job.stage.stage != "waiting" else None
    return max(0, (job.likely_seconds or usual) - ((timezone.now() - since).total_seconds() if since else 0))


def _usual(site: Site) -> tuple[float | None, float]:
    """How long the site's latest jobs ran, and how long its scheduler kept them waiting."""
    done = site.jobs.filter(state=Job.State.DONE, is_test=False).order_by("-pk")[:SAMPLES]
    past = list(done.values_list("node_seconds", "node_count", "part_count", "submitted_at", "started_at"))
    lengths = [seconds / nodes / (parts or 1) for seconds, nodes, parts, _, _ in past]
    delays = [(started - sent).total_seconds() for *_, sent, started in past if started and sent]
    # On a fork site, that is only the time until a poll saw the job.
    return statistics.fmean(lengths) if past else None, 0 if site.is_fork else statistics.median(
        delays or [0]
    )


def _free_at(every: Sequence[lanes.Lanes], own: Site, usual: float, earliest: float) -> list[float]:
    """A heap of the times at which the lanes come free. Sites that share a machine have one lane."""
    machines: dict[object, tuple[int, list[float]]] = {}
    for there in every:
        site = there.site
        states = [Job.State.RUNNING] if site == own else Job.UNFINISHED  # The rest of its own is in the line.
        jobs = list(site.jobs.filter(state__in=states).defer("spec", "result"))
        left = [_seconds_left(one, usual) for one in jobs]
        if lock := site_scheduler.machine_lock(site):
            machine = (site.host, lock) if site.machine_lock else site
            machines.setdefault(machine, (1, []))[1].extend(left)
        else:
            running = sum(one.state == Job.State.RUNNING for one in jobs)
            machines[site] = (max(running, _given(there), 1), left)
    free_at = []
    for count, left in machines.values():
        ends = [0.0] * count
        for seconds in left:
            heapq.heapreplace(ends, ends[0] + seconds)
        free_at += [max(earliest, end) for end in ends]
    return sorted(free_at)


def _given(there: lanes.Lanes) -> int:
    """How many of the lanes the site's scheduler is likely to give, besides those of running jobs."""
    blocks = list(there.site.blocks.filter(state=Block.State.RUNNING).values_list("node_count", flat=True))
    is_full = there.site.jobs.filter(state=Job.State.SUBMITTED).exclude(message="").exists()
    return sum(blocks) or (0 if is_full else there.count)


def _is_stuck(job: Job) -> bool:
    """Whether the job waits for something whose end nobody knows."""
    lacks_hours = job.state == Job.State.QUEUED and deferrals.why_too_few_hours(job)
    return bool(
        deferrals.why_closed(job.site, is_test=job.is_test) or deferrals.why_too_few_nodes(job) or lacks_hours
    )
