"""Which waiting jobs would share one job, and how long each such group is likely to take."""

import dataclasses
import functools
import math
import statistics
from collections import Counter
from collections.abc import Callable, Sequence

from testbed.bookings import admission
from testbed.models import Job

# A group's verdicts come together, and a newcomer waits for the group that is running. So a group is kept
# short, unless what its jobs have in common is so costly that sharing it matters more.
GROUP_SECONDS, TIMES_COMMON = 45, 10
WALL_SHARE = 1 / 4  # A group asks for the wall time of one job, and is planned to fill this much of it.
MOST_JOBS, MOST_OF_A_PARTY = 32, 3
PATIENCE_SECONDS, TIMES_LIKELY = 10, 3
SAMPLES = 200
JOBS_PER_SAMPLE = 8  # A few finished jobs say little about the next thirty.


@dataclasses.dataclass(frozen=True)
class Costs:
    """What the latest jobs with one share key took."""

    samples: int = 0
    common: float = 0
    usual: float = 0
    by_party: dict[str, float] = dataclasses.field(default_factory=dict)

    def own(self, job: Job) -> float:
        return job.own_seconds or self.by_party.get(job.party, self.usual)


@dataclasses.dataclass
class Group:
    jobs: list[Job]
    seconds: float | None  # None if no job like these has finished yet.
    is_flexible: bool  # Whether it is yet to be given a site, and perhaps company.

    @property
    def patience(self) -> float:
        """For how long an entry may keep the others. One that is known to be slow is let finish."""
        known = costs_of(self.jobs[0].share_key)
        return max(PATIENCE_SECONDS, TIMES_LIKELY * max(map(known.own, self.jobs)))


def costs_of(share_key: str) -> Costs:
    done = Job.objects.filter(share_key=share_key, common_seconds__isnull=False).order_by("-finished_at")
    past = list(done.values_list("party", "own_seconds", "common_seconds")[:SAMPLES]) if share_key else []
    if not past:
        return Costs()
    return Costs(
        samples=len(past),
        common=statistics.fmean(common or 0 for _, _, common in past),
        usual=statistics.fmean(own or 0 for _, own, _ in past),
        by_party={party: own or 0 for party, own, _ in reversed(past)},
    )


def groups(line: Sequence[Job], booked: admission.Bookings, lanes: Callable[[Job], int]) -> list[Group]:
    """Every job of the line in one group, in the order of their turns.

    Groups are small enough to give each of a job's `lanes` one.
    """
    costs, is_booked = functools.cache(costs_of), functools.cache(booked.is_booked_for)
    flexible = {job for job in line if job.is_flexible and not is_booked(admission.Need.of(job))}
    alike = Counter(job.share_key for job in flexible)
    made: list[Group] = []
    latest: dict[tuple[object, ...], Group] = {}
    for job in line:
        known, kind = costs(job.share_key), (job.share_key, *job.other_sites)
        if job in flexible and known.samples:
            most = min(
                MOST_JOBS, JOBS_PER_SAMPLE * known.samples, math.ceil(alike[job.share_key] / lanes(job))
            )
            if (group := latest.get(kind)) and _has_room(group, job, known, most):
                group.jobs.append(job)
                group.seconds = (group.seconds or 0) + known.own(job)
                continue
        seconds = known.common + known.own(job) if known.samples else job.likely_seconds
        made.append(Group([job], seconds, job in flexible))
        if job in flexible:
            latest[kind] = made[-1]
    return made


def _has_room(group: Group, job: Job, known: Costs, most: int) -> bool:
    longest = min(max(GROUP_SECONDS, TIMES_COMMON * known.common), WALL_SHARE * job.wall_seconds)
    return (
        len(group.jobs) < most
        and sum(other.party == job.party for other in group.jobs) < MOST_OF_A_PARTY
        and (group.seconds or 0) + known.own(job) <= longest
    )
