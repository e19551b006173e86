import uuid
from pathlib import Path

from django.conf import settings
from django.db import models
from django.utils import timezone

from accounts.models.work import Work
from testbed.jobs.shapes import Shape
from testbed.models.jobs import Job
from testbed.models.sites import Site


class SpanningRun(Work):
    """A run on several sites at once, with one job on each."""

    task_name = "testbed.advance_spanning_run"

    class State(models.TextChoices):
        WAITING = "waiting", "Waiting for its turn"
        GATHERING = "gathering", "Gathering nodes"
        RUNNING = "running", "Running"
        DONE = "done", "Done"
        FAILED = "failed", "The sites failed"
        CANCELLED = "cancelled", "Cancelled"

    ON_SITES = (State.GATHERING, State.RUNNING)
    UNFINISHED = (State.WAITING, *ON_SITES)

    key = models.UUIDField(default=uuid.uuid4, unique=True, editable=False)
    state = models.CharField(max_length=10, choices=State, default=State.WAITING, db_index=True)
    spec = models.JSONField()  # What all of its jobs have in common.
    nodes = models.PositiveIntegerField(default=1)  # At each site.
    minimum = models.PositiveIntegerField(null=True, blank=True)  # Sites. Empty: all or nothing.
    wait_seconds = models.PositiveIntegerField()
    wall_seconds = models.PositiveIntegerField()  # Besides the wait.
    party = models.CharField(max_length=40, blank=True)
    notify = models.CharField(max_length=100, blank=True)  # A task that is sent the run's id when it ends.
    cancel_requested = models.BooleanField(default=False)
    is_stalled = models.BooleanField(default=False)  # It waits for a site, so later runs may pass it.
    message = models.TextField(blank=True)  # Participants may read it.
    queued_at = models.DateTimeField(default=timezone.now)
    gathering_since = models.DateTimeField(null=True, blank=True)
    started_at = models.DateTimeField(null=True, blank=True)
    finished_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        ordering = ["pk"]

    def __str__(self) -> str:
        return f"Run {self.pk} across sites"

    @property
    def is_finished(self) -> bool:
        return self.state not in self.UNFINISHED

    @property
    def shape(self) -> Shape:
        """At each site."""
        return Shape("multiple", self.nodes, self.nodes) if self.nodes > 1 else Shape()

    @property
    def bundle_path(self) -> Path:
        return settings.DATA_DIR / "spanning" / f"{self.key.hex}.tar"


class SpanningPart(models.Model):
    """One site's share of a run. Ranks follow the parts' order."""

    class State(models.TextChoices):
        WAITING = "waiting", "Getting nodes"
        READY = "ready", "At the barrier"
        RUNNING = "running", "Running"
        DONE = "done", "Done"
        LOST = "lost", "Lost"
        RELEASED = "released", "Released"

    ACTIVE = (State.WAITING, State.READY, State.RUNNING)

    run = models.ForeignKey(SpanningRun, models.CASCADE, related_name="parts")
    site = models.ForeignKey(Site, models.PROTECT, related_name="+")
    job = models.ForeignKey(Job, models.SET_NULL, null=True, blank=True, related_name="+")
    state = models.CharField(max_length=10, choices=State, default=State.WAITING)
    members = models.JSONField(default=list, blank=True)  # Where its nodes listen.
    message = models.TextField(blank=True)  # Participants may read it.

    class Meta:
        ordering = ["pk"]
        constraints = [models.UniqueConstraint(fields=["run", "site"], name="one_part_per_site")]

    def __str__(self) -> str:
        return f"{self.run}, on {self.site}"
