"""The routes between sites: when a run is to measure them, and what it found."""

import math
from collections.abc import Sequence
from datetime import timedelta

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from testbed.models import Job, Route, Site

FRESH = timedelta(hours=6)
SECONDS_PER_PAIR = 3  # They are measured in turn, for about a second each.


def are_due(jobs: Sequence[Job], spare_seconds: int) -> bool:
    sites, pairs = [job.site_id for job in jobs], math.comb(len(jobs), 2)
    fresh = Route.objects.filter(origin__in=sites, target__in=sites, measured_at__gt=timezone.now() - FRESH)
    return spare_seconds >= SECONDS_PER_PAIR * pairs and fresh.count() < pairs


@transaction.atomic
def record(jobs: Sequence[Job]) -> None:
    """Keep what a run's jobs report, as far as it is about that run's sites."""
    sites = {job.site.name: job.site for job in jobs}
    for found in (found for job in jobs if (report := job.report) for found in report.routes):
        is_whole = found.origin != found.target and bool(found.via) == (found.kind == "relayed")
        if is_whole and sites.keys() >= {found.origin, found.target, *found.via}:
            origin, target = sites[found.origin], sites[found.target]
            Route.objects.filter(origin=target, target=origin).delete()
            fields = found.model_dump(exclude={"origin", "target"}) | {"measured_at": timezone.now()}
            Route.objects.update_or_create(origin=origin, target=target, defaults=fields)


def listed() -> QuerySet[Route]:
    sites = Site.objects.contactable()
    return Route.objects.filter(origin__in=sites, target__in=sites).select_related("origin", "target")
