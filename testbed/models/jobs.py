import uuid
from pathlib import Path

from django.conf import settings
from django.db import models
from django.utils import timezone

from accounts.models.work import Work
from testbed.jobs.shapes import Shape
from testbed.models.blocks import Block
from testbed.models.sites import Site


class JobQueue(Work):
    """One site's jobs are started, polled and collected together."""

    task_name = "testbed.advance_jobs"

    site = models.OneToOneField(Site, models.CASCADE, related_name="job_queue")
    error = models.TextField(blank=True)
    node_seconds = models.FloatField(default=0)  # Used by all of the portal's jobs there, ever.

    def __str__(self) -> str:
        return f"Jobs of {self.site}"


class Job(models.Model):
    """One call of the runner on a site."""

    class State(models.TextChoices):
        QUEUED = "queued", "Queued"
        SUBMITTED = "submitted", "In the site's queue"
        RUNNING = "running", "Running"
        DONE = "done", "Done"  # The runner left a result, which may itself report a fault.
        LOST = "lost", "Lost"  # It ended without a result. Another try may work.
        REJECTED = "rejected", "Rejected"  # The scheduler refused it. Another try won't work.
        CANCELLED = "cancelled", "Cancelled"

    ON_SITE = (State.SUBMITTED, State.RUNNING)
    UNFINISHED = (State.QUEUED, *ON_SITE)

    key = models.UUIDField(default=uuid.uuid4, unique=True, editable=False)
    site = models.ForeignKey(Site, models.PROTECT, related_name="jobs", db_index=False)  # See Meta.
    state = models.CharField(max_length=10, choices=State, default=State.QUEUED, db_index=True)
    spec = models.JSONField()  # The runner's job.json, less what the site's record supplies.
    wall_seconds = models.PositiveIntegerField()
    memory_mb = models.PositiveIntegerField(null=True, blank=True)  # What one run may use.
    job_type = models.CharField(max_length=10, default="single")
    count = models.PositiveIntegerField(default=1)
    node_count = models.PositiveIntegerField(default=1)
    party = models.CharField(max_length=40, blank=True)  # Whose turn it takes: team:N, or the portal's.
    reservation = models.CharField(max_length=100, blank=True)
    alone = models.BooleanField(default=False)  # Never packed into a block.
    timed = models.BooleanField(default=True)  # If not, it may share a block's node with other untimed jobs.
    staged = models.BooleanField(default=False)  # Its folder on the site has a ticket for a block's worker.
    block = models.ForeignKey(Block, models.SET_NULL, null=True, blank=True, related_name="jobs")  # Took it.
    is_test = models.BooleanField(default=False)  # The health check's own.
    notify = models.CharField(max_length=100, blank=True)  # A task that is sent the job's id when it ends.
    cancel_requested = models.BooleanField(default=False)
    interrupted = models.BooleanField(default=False)  # The scheduler was seen to suspend it.
    native_id = models.CharField(max_length=100, blank=True)
    progress = models.JSONField(default=dict, blank=True)
    result = models.JSONField(null=True, blank=True)
    message = models.TextField(blank=True)  # The scheduler's or the site's last word. For organisers.
    node_seconds = models.FloatField(default=0)
    queued_at = models.DateTimeField(default=timezone.now)
    submitted_at = models.DateTimeField(null=True, blank=True)
    started_at = models.DateTimeField(null=True, blank=True)
    missing_since = models.DateTimeField(null=True, blank=True)
    finished_at = models.DateTimeField(null=True, blank=True)
    left_on_site = models.BooleanField(default=False)  # Its folder there has yet to be removed.

    class Meta:
        ordering = ["pk"]
        # Every round of a site's queue asks for these, and must not read the site's whole history.
        # Given an index of the site alone, SQLite would prefer that one, to save itself sorting.
        indexes = [
            models.Index(fields=["site", "state"], name="jobs_by_state"),
            models.Index(fields=["site", "queued_at"], name="jobs_by_age"),
            models.Index(fields=["site", "submitted_at"], name="jobs_by_submission"),
            models.Index(fields=["site", "finished_at"], name="jobs_by_end"),
            models.Index(fields=["site"], condition=models.Q(left_on_site=True), name="jobs_left_on_site"),
            models.Index(fields=["site"], condition=models.Q(is_test=True), name="test_jobs"),
        ]

    def __str__(self) -> str:
        return f"Job {self.pk} on {self.site}"

    @property
    def name(self) -> str:
        """What the site's scheduler knows it by."""
        return f"gc-{self.key.hex}"

    @property
    def shape(self) -> Shape:
        return Shape(self.job_type, self.count, self.node_count)

    @property
    def bundle_path(self) -> Path:
        return settings.DATA_DIR / "jobs" / f"{self.key.hex}.tar.gz"

    @property
    def is_finished(self) -> bool:
        return self.state not in self.UNFINISHED


class FollowedPiece(models.Model):
    """What one poll found appended to a file in a job's folder."""

    job = models.ForeignKey(Job, models.CASCADE, related_name="followed")
    name = models.CharField(max_length=100)
    end = models.PositiveIntegerField()  # The offset just past it.
    data = models.BinaryField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["job", "name", "end"], name="one_piece_at_an_offset")]

    def __str__(self) -> str:
        return f"{self.name} of job {self.job_id}, up to byte {self.end}"


class Parcel(models.Model):
    """A small file that has yet to be written into a job's folder."""

    job = models.ForeignKey(Job, models.CASCADE, related_name="parcels")
    name = models.CharField(max_length=100)
    data = models.BinaryField()

    def __str__(self) -> str:
        return f"{self.name} for job {self.job_id}"
