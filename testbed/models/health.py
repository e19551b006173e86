from collections import Counter
from datetime import datetime, timedelta
from typing import Any

from django.conf import settings
from django.db import models
from django.utils import timezone
from django.utils.html import strip_tags
from django.utils.timesince import timesince

from accounts.models.work import Work
from accounts.templatetags.pages import moment
from testbed.models.sites import Site

CHECK_SECONDS = 30  # The deadline of one check.
SANDBOX, TEST_JOB = "Sandbox", "Test job"  # The checks that only a job can clear.


class State(models.TextChoices):
    """Worst first."""

    DOWN = "down", "Down"
    STALE = "stale", "Stale"
    WARNING = "warning", "Warning"
    UNKNOWN = "unknown", "Not checked yet"
    OK = "ok", "Healthy"
    DISABLED = "disabled", "Disabled"


class Health(Work):
    task_name = "testbed.check_health"
    concurrency_group = "sites"

    site = models.OneToOneField(Site, models.CASCADE, related_name="health")
    seen = models.CharField(max_length=10, choices=State, default=State.UNKNOWN)
    checked_at = models.DateTimeField(null=True, blank=True)
    checks = models.JSONField(default=list, blank=True)  # testbed.health.checks.Check, as dictionaries.
    nodes = models.JSONField(default=list, blank=True)  # testbed.schedulers.adapter.Node, likewise.
    # A testbed.health.resources.Contribution. A check that doesn't reach the site leaves it as it was.
    resources = models.JSONField(default=dict, blank=True)
    software = models.JSONField(default=list, blank=True)  # testbed.health.software.Found, likewise.
    load = models.FloatField(null=True, blank=True)
    jobs_waiting = models.PositiveIntegerField(
        null=True, blank=True
    )  # The portal's, here or in the batch queue.
    paused = models.BooleanField(default=False)

    # The slower checks are made again when they are due, or when the site's settings change.
    settings_digest = models.CharField(max_length=64, blank=True)
    software_checked_at = models.DateTimeField(null=True, blank=True)
    test_job_due_at = models.DateTimeField(null=True, blank=True)
    test_job_is_routine = models.BooleanField(default=False)  # Only the clock makes the next one due.
    sandbox_failed_at = models.DateTimeField(null=True, blank=True)  # On a batch site's front end.

    # For each job type that a test job has tried: why it failed, or nothing.
    types_on_one_node = models.JSONField(default=dict, blank=True)
    types_across_nodes = models.JSONField(default=dict, blank=True)
    one_node_tested_at = models.DateTimeField(null=True, blank=True)
    across_nodes_tested_at = models.DateTimeField(null=True, blank=True)

    # What people were last told: a state, and the checks that were failing.
    alerted_state = models.CharField(max_length=10, choices=State, default=State.OK)
    alerted_checks = models.JSONField(default=list, blank=True)

    def __str__(self) -> str:
        return f"Health of {self.site}"

    @property
    def state(self) -> State:
        """What to show: old data reads stale, so that a dead worker or beat can't look healthy."""
        if not self.site.enabled:
            return State.DISABLED
        patience = timedelta(seconds=2 * settings.HEALTH_INTERVAL_SECONDS + CHECK_SECONDS)
        since = self.checked_at or (self.due_at if self.site.host_key else None)
        if since and self.seen == State.DOWN and self.due_at:
            # Checks pause while a site refuses the login, so count from when the next one is due.
            since = max(since, self.due_at - timedelta(seconds=settings.HEALTH_INTERVAL_SECONDS))
        if since and timezone.now() - since > patience:
            return State.STALE
        return State(self.seen)

    @property
    def maintenance_until(self) -> datetime | None:
        """When the site reopens, if it is closed now. For many sites, prefetch `maintenance_windows`."""
        now = until = timezone.now()
        for window in self.site.maintenance_windows.all():
            if window.starts_at <= until:
                until = max(until, window.ends_at)
        return until if until > now and self.site.enabled else None

    @property
    def why_closed(self) -> str:
        """The maintenance that is under way, in words for anyone."""
        until = self.maintenance_until
        return f"Closed for maintenance until {_moment(until)}." if until else ""

    @property
    def label(self) -> str:
        """What pages call the site. `state` is what its checks found, which maintenance overrules."""
        return "Maintenance" if self.maintenance_until else str(self.state.label)

    @property
    def tone(self) -> str:
        return "warn" if self.maintenance_until else self.state

    @property
    def is_interrupted(self) -> bool:
        return self.state == "down" or bool(self.maintenance_until)

    @property
    def is_open(self) -> bool:
        return self.takes_runs and not self.maintenance_until

    @property
    def problems(self) -> list[dict[str, Any]]:
        failing = [check for check in self.checks if check["state"] != State.OK]
        return sorted(failing, key=lambda check: State.values.index(check["state"]))

    @property
    def reason(self) -> str:
        """What is wrong, in words for anyone: no account, path or address."""
        if self.state == State.STALE:
            return "No recent check. The portal's worker or beat may have stopped."
        if self.site.is_provisional and self.site.enabled and not self.problems:
            return "Its settings have yet to be confirmed."
        if not (self.problems and self.site.enabled):
            return ""
        return self.problems[0].get("plain") or f"A check is failing: {self.problems[0]['name']}."

    @property
    def detail(self) -> str:
        """What was seen, for those who manage the site."""
        return (
            self.problems[0]["seen"]
            if self.state in (State.DOWN, State.WARNING) and self.problems
            else self.reason
        )

    @property
    def node_counts(self) -> dict[str, int]:
        return dict(Counter(node["state"] for node in self.nodes).most_common())

    @property
    def takes_runs(self) -> bool:
        return self.state in (State.OK, State.WARNING) and not self.site.is_provisional

    @property
    def takes_test_jobs(self) -> bool:
        down = {check["name"] for check in self.checks if check["state"] == State.DOWN}
        return self.state in (State.OK, State.WARNING, State.DOWN) and down <= {SANDBOX, TEST_JOB}


class Incident(models.Model):
    """A period during which a site was confirmed to be down, or to have a warning."""

    site = models.ForeignKey(Site, models.CASCADE, related_name="incidents")
    state = models.CharField(max_length=10, choices=State)
    detail = models.TextField(blank=True)
    started_at = models.DateTimeField(default=timezone.now)
    ended_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        ordering = ["-pk"]
        constraints = [
            models.UniqueConstraint(
                fields=["site"], condition=models.Q(ended_at=None), name="one_open_incident_per_site"
            )
        ]

    def __str__(self) -> str:
        return f"{self.site}: {self.state}"

    @property
    def length(self) -> str:
        end = self.ended_at or timezone.now()
        is_brief = end - self.started_at < timedelta(minutes=1)
        return "under a minute" if is_brief else timesince(self.started_at, end)


class Reading(models.Model):
    """The sums of a site's checks over five minutes."""

    site = models.ForeignKey(Site, models.CASCADE, related_name="readings")
    start = models.DateTimeField(db_index=True)
    checks = models.PositiveIntegerField(default=0)
    down = models.PositiveIntegerField(default=0)
    warnings = models.PositiveIntegerField(default=0)
    answered = models.PositiveIntegerField(default=0)  # How many checks the sums below include.
    load = models.FloatField(default=0)
    busy_nodes = models.FloatField(default=0)
    jobs_waiting = models.FloatField(default=0)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["site", "start"], name="one_reading_per_period")]

    def __str__(self) -> str:
        return f"{self.site} at {self.start}"


class MaintenanceQuerySet(models.QuerySet["MaintenanceWindow"]):
    def unfinished(self) -> "MaintenanceQuerySet":
        return self.filter(ends_at__gt=timezone.now())


class MaintenanceWindow(models.Model):
    """While it lasts, no alert is sent and no job is started."""

    site = models.ForeignKey(Site, models.CASCADE, related_name="maintenance_windows")
    starts_at = models.DateTimeField("starts")
    ends_at = models.DateTimeField("ends")
    note = models.CharField(max_length=200, blank=True, help_text="Shown on the public status page.")

    objects = MaintenanceQuerySet.as_manager()

    class Meta:
        ordering = ["starts_at"]
        constraints = [
            models.CheckConstraint(
                condition=models.Q(ends_at__gt=models.F("starts_at")),
                name="maintenance_ends_after_it_starts",
                violation_error_message="The window has to end after it starts.",
            )
        ]

    def __str__(self) -> str:
        return f"Maintenance of {self.site}"

    @property
    def has_started(self) -> bool:
        return self.starts_at <= timezone.now()

    @property
    def period(self) -> str:
        return f"from {_moment(self.starts_at)} to {_moment(self.ends_at)}"


def _moment(when: datetime) -> str:
    return strip_tags(moment(when))
