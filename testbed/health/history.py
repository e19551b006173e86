"""Availability and load over time, and the pruning that keeps them small."""

from datetime import UTC, datetime, timedelta

from django.db.models import F, Sum
from django.utils import timezone

from accounts.core import work
from testbed.health import inventory
from testbed.jobs import runs
from testbed.models import (
    Health,
    Incident,
    Job,
    MaintenanceWindow,
    Monitoring,
    Reading,
    Run,
    Site,
    WebhookMessage,
)
from testbed.models.health import State

PERIOD = timedelta(minutes=5)
KEEP_READINGS = timedelta(days=30)
KEEP_INCIDENTS = timedelta(days=365)
KEEP_TEST_JOBS = timedelta(days=2)
PRUNE_SECONDS = 3600


def floor(when: datetime, step: timedelta) -> datetime:
    return when - (when - datetime(2000, 1, 1, tzinfo=UTC)) % step


def add_reading(health: Health) -> None:
    reading, _ = health.site.readings.get_or_create(start=floor(timezone.now(), PERIOD))
    amounts = {
        "checks": 1,
        "down": int(health.seen == State.DOWN),
        "warnings": int(health.seen == State.WARNING),
        "answered": int(health.load is not None),
        "load": health.load or 0,
        "busy_nodes": sum(node["state"] == "busy" for node in health.nodes),
        "jobs_waiting": health.jobs_waiting or 0,
    }
    Reading.objects.filter(pk=reading.pk).update(**{name: F(name) + more for name, more in amounts.items()})


def availability(span: timedelta) -> dict[int, float]:
    """The percentage of recent checks at which each site took runs, by the site's id."""
    recent = Reading.objects.filter(start__gte=timezone.now() - span).values("site")
    rows = recent.annotate(made=Sum("checks"), failed=Sum("down"))
    return {row["site"]: 100 * (1 - row["failed"] / row["made"]) for row in rows if row["made"]}


def prune(lease: work.Lease[Monitoring]) -> None:
    lease.again_in(PRUNE_SECONDS)
    now = timezone.now()
    Reading.objects.filter(start__lt=now - KEEP_READINGS).delete()
    Incident.objects.filter(ended_at__lt=now - KEEP_INCIDENTS).delete()
    MaintenanceWindow.objects.filter(ends_at__lt=now - KEEP_INCIDENTS).delete()
    WebhookMessage.objects.filter(queued_at__lt=now - KEEP_READINGS).delete()
    old_tests = Job.objects.filter(is_test=True, left_on_site=False, finished_at__lt=now - KEEP_TEST_JOBS)
    # A busy site gets no test job for days, and its problems' pages still list its software.
    needed = [job.pk for site in Site.objects.all() if (job := inventory.latest_job(site))]
    Run.objects.filter(pk__in=old_tests.exclude(pk__in=needed).values("run")).delete()
    runs.remove_orphaned_bundles()
