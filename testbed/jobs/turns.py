"""Whose turn it is among the runs across sites, and how long each is likely to wait."""

import functools
import statistics
from collections import Counter, defaultdict
from datetime import datetime

from django.db.models import Max, QuerySet
from django.utils import timezone

from testbed.jobs.waiting import SAMPLES, Outlook
from testbed.models import Job, Run, Site


def is_behind(run: Run, jobs: list[Job]) -> bool:
    """Runs across sites that share one go one at a time, so none occupies a node that another waits for.

    A run that is ahead in line keeps its sites free, or it might never find them all free at once. But it
    lets others pass while an older run holds one of them. That ends, since no older run can be added.
    """
    if len(jobs) == 1:  # Its site's queue gives it its turn.
        return False
    own = {job.site_id for job in jobs}
    under_way = _sites_of(Run.objects.filter(state__in=Run.ON_SITES))
    if any(own & sites for sites in under_way.values()):
        return True
    rivals = [
        key
        for key, sites in _sites_of(_waiting()).items()
        if key != run.pk
        and own & sites
        and not any(older < key and sites & held for older, held in under_way.items())
    ]
    return bool(rivals) and _in_line({run.pk, *rivals})[0] != run.pk


def outlook(run: Run) -> Outlook:
    """Plays the line through: each run starts when the earlier ones have left all its sites."""
    usual, now = functools.cache(_usual_seconds), timezone.now()
    under_way = Run.objects.filter(state__in=Run.ON_SITES)
    sites = _sites_of(under_way | _waiting())
    rows = Run.objects.in_bulk(sites)
    if run.pk not in rows:
        return Outlook(0, None)
    line = [key for key, row in rows.items() if row.gathering_since]
    line += _in_line(rows.keys() - line)
    own, position = usual(run.wall_seconds), 0
    free_at: dict[int, float] = defaultdict(float)
    for row in (rows[key] for key in line[: line.index(run.pk) + 1]):
        start = max(free_at[site] for site in sites[row.pk])
        spent = (now - row.gathering_since).total_seconds() if row.gathering_since else 0
        end = start + max(0, (usual(row.wall_seconds) or own or 0) - spent)
        free_at.update(dict.fromkeys(sites[row.pk], end))
        position += bool(sites[row.pk] & sites[run.pk] and not row.gathering_since)
    return Outlook(position, start, end) if own else Outlook(position, None)


def _usual_seconds(wall_seconds: int) -> float | None:
    """For how long the latest runs kept their sites. Those of one problem ask for the same wall time."""
    done = Run.objects.filter(is_multi_site=True, state=Run.State.DONE, wall_seconds=wall_seconds)
    past = done.order_by("-pk").values_list("gathering_since", "finished_at")[:SAMPLES]
    lengths = [(end - start).total_seconds() for start, end in past if start and end]
    return statistics.fmean(lengths) if lengths else None


def _waiting() -> QuerySet[Run]:
    return Run.objects.filter(state=Run.State.WAITING, is_stalled=False)


def _sites_of(runs: QuerySet[Run]) -> dict[int, set[int]]:
    """Of those runs that have several."""
    sites = defaultdict(set)
    for run, site in Job.objects.filter(run__in=runs.filter(is_multi_site=True)).values_list("run", "site"):
        sites[run].add(site)
    return {run: own for run, own in sites.items() if len(own) > 1}


def _in_line(runs: set[int]) -> list[int]:
    """Repeats come first. Parties take turns: a run has waited only since its party's last one began."""
    rows = set(Job.objects.filter(run__in=runs).values_list("run", "keeps_place", "party", "run__queued_at"))
    since = min((queued_at for *_, queued_at in rows), default=timezone.now())
    # Every run must see one order, so all sites count. Naming them lets the query use their index.
    later = Job.objects.filter(site__in=Site.objects.all(), queued_at__gte=since, run__is_multi_site=True)
    served = dict(later.order_by().values_list("party").annotate(Max("run__gathering_since")))

    def place(row: tuple[int, bool, str, datetime]) -> tuple[bool, datetime, int]:
        run, keeps_place, party, queued_at = row
        return not keeps_place, max(queued_at, served.get(party) or queued_at), run

    ahead, turns = Counter[str](), {}
    for run, keeps_place, party, _ in sorted(rows, key=place):
        turns[run] = 0 if keeps_place else ahead[party]
        ahead[party] += not keeps_place
    return sorted(turns, key=turns.__getitem__)
