from datetime import timedelta
from typing import Any

from django.conf import settings
from django.db import models
from django.utils import timezone

from accounts.models.work import Work
from testbed.models.sites import Site

CHECK_SECONDS = 25  # The deadline of one check.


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

    site = models.OneToOneField(Site, models.CASCADE, related_name="health")
    seen = models.CharField(max_length=10, choices=State, default=State.UNKNOWN)
    checked_at = models.DateTimeField(null=True, blank=True)
    checks = models.JSONField(default=list, blank=True)  # testbed.health.checks.Check, as dictionaries.

    def __str__(self) -> str:
        return f"Health of {self.site}"

    @property
    def state(self) -> State:
        """What to show: old data reads stale, so that a dead worker or beat can't look healthy."""
        if not self.site.enabled:
            return State.DISABLED
        patience = timedelta(seconds=2 * settings.HEALTH_INTERVAL_SECONDS + CHECK_SECONDS)
        if self.checked_at and timezone.now() - self.checked_at > patience:
            return State.STALE
        return State(self.seen)

    @property
    def problems(self) -> list[dict[str, Any]]:
        failing = [check for check in self.checks if check["state"] != State.OK]
        return sorted(failing, key=lambda check: State.values.index(check["state"]))

    @property
    def reason(self) -> str:
        if self.state == State.STALE:
            return "No recent check. The portal's worker or beat may have stopped."
        return self.problems[0]["seen"] if self.problems and self.site.enabled else ""

    @property
    def takes_runs(self) -> bool:
        return self.state in (State.OK, State.WARNING)


class HealthChange(models.Model):
    site = models.ForeignKey(Site, models.CASCADE, related_name="health_changes")
    at = models.DateTimeField(default=timezone.now)
    state = models.CharField(max_length=10, choices=State)
    reason = models.TextField(blank=True)

    class Meta:
        ordering = ["-pk"]

    def __str__(self) -> str:
        return f"{self.site}: {self.state}"
