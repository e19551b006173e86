"""Runs, their jobs, and the queue that each site has for them."""

import uuid
from pathlib import Path

from django.conf import settings
from django.db import models
from django.utils import timezone

from accounts.models.work import Work
from testbed.formats import job_specs
from testbed.formats.job_results import Fault, Progress, Report
from testbed.models.blocks import Block
from testbed.models.sites import Site
from testbed.models.storing import Storing
from testbed.schedulers.shapes import Shape


class JobQueue(Work):
    """One site's jobs are started, polled and collected together."""

    task_name = "testbed.advance_jobs"
    concurrency_group = "sites"

    site = models.OneToOneField(Site, models.CASCADE, related_name="job_queue")
    error = models.TextField(blank=True)
    node_seconds = models.FloatField(default=0)  # Used by all of the portal's jobs there, ever.

    def __str__(self) -> str:
        return f"Jobs of {self.site}"


class Run(Storing, Work):
    """One request to the runner, with a job for each site that it uses. Usually that is one site.

    A multi-site run is background work of its own, which starts its jobs together and watches them.
    """

    task_name = "testbed.coordinate_run"
    concurrency_group = "sites"

    class State(models.TextChoices):
        WAITING = "waiting", "Waiting for its turn"
        GATHERING = "gathering", "Gathering nodes"  # Multi-site only: the sites meet at a barrier.
        RUNNING = "running", "Running"
        DONE = "done", "Done"  # The runner did its work, whatever became of the program.
        FAILED = "failed", "The sites failed"
        CANCELLED = "cancelled", "Cancelled"

    ON_SITES = (State.GATHERING, State.RUNNING)
    UNFINISHED = (State.WAITING, *ON_SITES)

    key = models.UUIDField(default=uuid.uuid4, unique=True, editable=False)
    state = models.CharField(max_length=10, choices=State, default=State.WAITING, db_index=True)
    wall_seconds = models.PositiveIntegerField()  # For the work, without any wait at the barrier.
    cancel_requested = models.BooleanField(default=False)
    queued_at = models.DateTimeField(default=timezone.now)
    started_at = models.DateTimeField(null=True, blank=True)
    finished_at = models.DateTimeField(null=True, blank=True)

    is_multi_site = models.BooleanField(default=False)  # The fields below apply only if this is set.
    minimum = models.PositiveIntegerField(null=True, blank=True)  # The fewest sites. Empty means all.
    wait_seconds = models.PositiveIntegerField(default=0)  # How long a site's nodes wait for the others'.
    is_stalled = models.BooleanField(default=False)  # A site can't take it now, so later runs may pass it.
    message = models.TextField(blank=True)  # Participants may read it.
    gathering_since = models.DateTimeField(null=True, blank=True)

    class Meta:
        ordering = ["pk"]

    def __str__(self) -> str:
        return f"Run {self.pk}"

    @property
    def is_finished(self) -> bool:
        return self.state not in self.UNFINISHED

    @property
    def leader(self) -> "Job":
        """The job on the first site, or on the only one. Its result has the verdicts."""
        return self.jobs.all()[0]

    @property
    def bundle_path(self) -> Path:
        """The files that each job starts with. They are kept until the run ends."""
        return settings.DATA_DIR / "jobs" / f"{self.key.hex}.tar.gz"


class RunOwner(Work):
    """Work that starts a run, and is made due when that run ends."""

    run = models.ForeignKey(Run, models.PROTECT, null=True, blank=True, related_name="+")

    class Meta:
        abstract = True


class Job(Storing):
    """A run's share of one site: one call of the runner there."""

    class State(models.TextChoices):
        PLANNED = "planned", "Waiting for the other sites"  # Its multi-site run has yet to get its turn.
        QUEUED = "queued", "Queued"
        SHARED = "shared", "Part of a shared job"  # It ends with that job, or is queued again.
        SUBMITTED = "submitted", "In the site's queue"
        RUNNING = "running", "Running"
        DONE = "done", "Done"  # The runner left a result, which may itself report a fault.
        LOST = "lost", "Lost"  # It ended without a result. Another try may work.
        REJECTED = "rejected", "Rejected"  # The scheduler refused it. Another try won't work.
        CANCELLED = "cancelled", "Cancelled"

    ON_SITE = (State.SUBMITTED, State.RUNNING)
    UNFINISHED = (State.QUEUED, *ON_SITE)  # What a site's queue works on. It never sees a planned job.
    # What a job asks of its site. A shared job asks for the same as each of its parts.
    NEEDS = ("wall_seconds", "memory_mb", "job_type", "count", "node_count", "gpus", "alone")

    key = models.UUIDField(default=uuid.uuid4, unique=True, editable=False)
    run = models.ForeignKey(Run, models.CASCADE, related_name="jobs")
    site = models.ForeignKey(Site, models.PROTECT, related_name="jobs", db_index=False)  # See Meta.
    state = models.CharField(max_length=10, choices=State, default=State.QUEUED, db_index=True)
    spec = models.JSONField()  # Read it through `request`.
    wall_seconds = models.PositiveIntegerField()
    # If set, its wall time may be cut to as little as this, to fit what is left of its party's booking.
    least_seconds = models.PositiveIntegerField(null=True, blank=True)
    memory_mb = models.PositiveIntegerField(null=True, blank=True)  # What the program may use on each node.
    job_type = models.CharField(max_length=10, default="single")
    count = models.PositiveIntegerField(default=1)
    node_count = models.PositiveIntegerField(default=1)
    gpus = models.PositiveIntegerField(default=0)  # On each node.
    party = models.CharField(max_length=40, blank=True)  # Whose turn it takes: see admission.party.
    keeps_place = models.BooleanField(default=False)  # It repeats a job that has had its turn.
    alone = models.BooleanField(default=False)  # Never packed into a block.
    timed = models.BooleanField(default=True)  # If not, it may share a block's node with other untimed jobs.
    staged = models.BooleanField(default=False)  # Its folder on the site has a ticket for a block's worker.
    # The block whose worker claimed this job.
    block = models.ForeignKey(Block, models.SET_NULL, null=True, blank=True, related_name="jobs")
    is_test = models.BooleanField(default=False)  # It only tests whether the site works.
    exclusive = models.BooleanField(default=True)  # It asks for whole nodes.
    cancel_requested = models.BooleanField(default=False)
    needs_withdrawal = models.BooleanField(default=False)  # It was cancelled without its site being told.
    interrupted = models.BooleanField(default=False)  # The scheduler was seen to suspend it.
    native_id = models.CharField(max_length=100, blank=True)
    progress = models.JSONField(default=dict, blank=True)  # Read it through `stage`.
    result = models.JSONField(null=True, blank=True)  # Read it through `report` and `fault`.
    message = models.TextField(blank=True)  # The scheduler's or the site's latest, for organisers.
    node_seconds = models.FloatField(default=0)
    queued_at = models.DateTimeField(default=timezone.now)
    submitted_at = models.DateTimeField(null=True, blank=True)
    started_at = models.DateTimeField(null=True, blank=True)
    missing_since = models.DateTimeField(null=True, blank=True)
    finished_at = models.DateTimeField(null=True, blank=True)
    left_on_site = models.BooleanField(default=False)  # Its folder there has yet to be removed.

    # While it waits, it may become part of a shared job: see testbed.jobs.sharing.
    share_key = models.CharField(max_length=32, blank=True)  # Jobs with the same key may share one.
    other_sites = models.JSONField(default=list, blank=True)  # The keys of the sites that may run it too.
    shared = models.ForeignKey("self", models.SET_NULL, null=True, blank=True, related_name="parts")
    part_count = models.PositiveIntegerField(default=0)  # Of a shared job.
    likely_seconds = models.FloatField(null=True, blank=True)
    # What it cost, if it has a share key: what sharing spreads over the parts, and what it doesn't.
    common_seconds = models.FloatField(null=True, blank=True)
    own_seconds = models.FloatField(null=True, blank=True)

    # In a multi-site run only.
    members = models.JSONField(default=list, blank=True)  # Where its nodes listen, once they are ready.
    relay = models.JSONField(default=dict, blank=True)  # Where its relay listens, or its `error`.
    loss = models.TextField(blank=True)  # Why the run dropped this site, if it did. Participants may read it.

    class Meta:
        ordering = ["pk"]  # Within a run, this is the order of the ranks.
        # Every round of a site's queue asks for these, and must not read the site's whole history.
        # Given an index of the site alone, SQLite would prefer that one, to save itself sorting.
        indexes = [
            models.Index(fields=["site", "state"], name="jobs_by_state"),
            models.Index(fields=["site", "queued_at"], name="jobs_by_age"),
            models.Index(fields=["site", "submitted_at"], name="jobs_by_submission"),
            models.Index(fields=["site", "finished_at"], name="jobs_by_end"),
            models.Index(fields=["site"], condition=models.Q(left_on_site=True), name="jobs_left_on_site"),
            models.Index(fields=["site"], condition=models.Q(is_test=True), name="test_jobs"),
            models.Index(fields=["share_key", "finished_at"], name="jobs_by_share_key"),
        ]

    def __str__(self) -> str:
        return f"Job {self.pk} on {self.site}"

    @property
    def name(self) -> str:
        """What the site's scheduler knows it by."""
        return f"gc-{self.key.hex}"

    @property
    def shape(self) -> Shape:
        return Shape(self.job_type, self.count, self.node_count, gpus=self.gpus)

    @property
    def is_finished(self) -> bool:
        return self.state not in (self.State.PLANNED, self.State.SHARED, *self.UNFINISHED)

    @property
    def is_flexible(self) -> bool:
        """Whether this queued job may yet become part of a shared job."""
        return bool(self.share_key or self.other_sites) and not self.left_on_site

    @property
    def is_packable(self) -> bool:
        """Whether it can go into a block, which asks for no GPUs."""
        is_plain = (self.job_type, self.node_count, self.gpus) == ("single", 1, 0)
        return is_plain and not (self.alone or self.may_be_submitted)

    @property
    def place(self) -> Site:
        """The site that runs it."""
        return (self.shared or self).site

    @property
    def may_be_submitted(self) -> bool:
        """Whether an attempt to submit this queued job was cut short, so that the scheduler may have it."""
        return self.left_on_site and not self.staged

    @property
    def request(self) -> job_specs.JobSpec:
        return job_specs.read(self.spec)

    @property
    def stage(self) -> Progress:
        found = Progress.model_validate((self.shared or self).progress)
        # That stage counts a shared job's entries, which would tell how busy the other teams are.
        is_telling = self.shared and found.stage == "building"
        return Progress(stage=found.stage, total=1) if is_telling else found

    @property
    def report(self) -> Report | None:
        """What the runner found, if it did its work. Polling stores only results that it has checked."""
        is_done = self.result is not None and self.result["status"] == "done"
        return Report.model_validate(self.result) if is_done else None

    @property
    def fault(self) -> Fault:
        """Why this finished job has no report: the runner's own account, or else the site's."""
        if self.result is not None and self.result["status"] == "fault":
            return Fault.model_validate(self.result["fault"])
        return Fault(message=self.message or self.get_state_display())


class OutputChunk(models.Model):
    """What one poll found appended to a file in a job's folder."""

    job = models.ForeignKey(Job, models.CASCADE, related_name="chunks")
    name = models.CharField(max_length=100)
    end = models.PositiveIntegerField()  # The offset in the file just past this chunk.
    data = models.BinaryField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["job", "name", "end"], name="one_piece_at_an_offset")]

    def __str__(self) -> str:
        return f"{self.name} of job {self.job_id}, up to byte {self.end}"


class PendingUpload(models.Model):
    """A small file that has yet to be written into a job's folder."""

    job = models.ForeignKey(Job, models.CASCADE, related_name="uploads")
    name = models.CharField(max_length=100)
    data = models.BinaryField()

    def __str__(self) -> str:
        return f"{self.name} for job {self.job_id}"
