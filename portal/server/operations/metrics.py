"""Prometheus metrics. Each is read from the database when asked for, so any web process can answer."""

import shutil
from collections.abc import Iterable, Iterator
from typing import Any

from django.conf import settings
from django.db.models import Count, Min
from django.utils import timezone
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from accounts.core import work
from accounts.models import OutgoingMail
from portal.contest.models import Judging, Submission
from portal.server.operations import heartbeat
from testbed.models import Health, Job
from testbed.models.health import State


class PortalCollector(Collector):
    def collect(self) -> Iterator[GaugeMetricFamily]:
        age = heartbeat.age()
        yield _gauge(
            "pulse_age_seconds", "Since due work was last dispatched", float("inf") if age is None else age
        )
        yield _gauge("disk_free_bytes", "In the data folder", shutil.disk_usage(settings.DATA_DIR).free)
        yield _gauge(
            "mail_failing", "Messages whose last try failed", OutgoingMail.objects.exclude(error="").count()
        )
        held = Judging.objects.filter(held=True, submission__verdict="")
        yield _gauge(
            "submissions_held", "Entries that wait for the organiser after a site's faults", held.count()
        )
        verdicts = Submission.objects.order_by().values_list("verdict").annotate(Count("pk"))
        rows = ((verdict or "waiting", count) for verdict, count in verdicts)
        yield _labelled_gauge("submissions", "Entries, by verdict", ["verdict"], rows)
        healths = Health.objects.select_related("site").prefetch_related("site__maintenance_windows")
        closed = ((health.site.name, bool(health.maintenance_until)) for health in healths)
        yield _labelled_gauge("site_maintenance", "1 during a maintenance window", ["site"], closed)
        sites = [(health.site.name, health.state) for health in healths]
        states = ((name, state, state == now) for name, now in sites for state in State.values)
        yield _labelled_gauge("site_state", "1 for the state that the site is in", ["site", "state"], states)
        jobs = Job.objects.filter(state__in=Job.UNFINISHED).order_by().values_list("site__name", "state")
        yield _labelled_gauge("jobs", "Unfinished jobs", ["site", "state"], jobs.annotate(Count("pk")))
        yield _labelled_gauge(
            "work_late_seconds", "How long the oldest due work has waited", ["task"], _lateness()
        )


def _lateness() -> Iterator[tuple[str, float]]:
    for model in work.kinds():
        oldest = work.claimable(model).aggregate(oldest=Min("due_at"))["oldest"]
        yield model.task_name, (timezone.now() - oldest).total_seconds() if oldest else 0


def _gauge(name: str, about: str, value: float) -> GaugeMetricFamily:
    return _labelled_gauge(name, about, [], [(value,)])


def _labelled_gauge(
    name: str, about: str, labels: list[str], rows: Iterable[tuple[Any, ...]]
) -> GaugeMetricFamily:
    family = GaugeMetricFamily(f"gridchallenge_{name}", about, labels=labels)
    for *names, value in rows:
        family.add_metric(names, float(value))
    return family
