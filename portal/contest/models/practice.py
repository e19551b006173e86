import shlex

from django.db import models
from django.urls import reverse
from django.utils import timezone

from accounts.models import Event, Person, Team
from portal.contest.formats import deal_words
from portal.contest.models.problems import Problem
from testbed.models import Site
from testbed.models.jobs import RunOwner
from testbed.schedulers.shapes import Shape


class PracticeRules(models.Model):
    """What an event allows each team."""

    event = models.OneToOneField(Event, models.CASCADE, related_name="+")
    daily_quota = models.PositiveIntegerField(default=50)  # In any 24 hours. 0 turns practice off.
    at_once = models.PositiveIntegerField(default=2)
    max_seconds = models.PositiveIntegerField(default=120)
    max_memory_mb = models.PositiveIntegerField(default=2048)
    allows_network = models.BooleanField(default=False)  # To MPI on several nodes.

    class Meta:
        verbose_name_plural = "practice rules"

    def __str__(self) -> str:
        return f"Practice rules of {self.event}"

    @classmethod
    def of(cls, event: Event) -> "PracticeRules":
        """The defaults, unsaved, if the organiser has set none."""
        return cls.objects.filter(event=event).first() or cls(event=event)


class PracticeRun(RunOwner):
    """One run of a team's code that is never ranked."""

    task_name = "contest.advance_practice"
    concurrency_group = "judging"

    class State(models.TextChoices):
        QUEUED = "queued", "Queued"
        RUNNING = "running", "Running"
        DONE = "done", "Done"  # The program exited with status 0, and was right if it was checked.
        FAILED = "failed", "Failed"
        BUILD_FAILED = "build_failed", "Build failed"
        CANCELLED = "cancelled", "Cancelled"
        FAULT = "fault", "Site fault"

    class Instrument(models.TextChoices):
        ADDRESS = "address", "Address and undefined-behaviour sanitizers"
        THREAD = "thread", "Thread sanitizer"
        PROFILE = "profile", "Profiler"

    team = models.ForeignKey(Team, models.PROTECT, related_name="practice_runs")
    person = models.ForeignKey(Person, models.PROTECT, related_name="+")
    file_name = models.CharField(max_length=200)
    sha256 = models.CharField(max_length=64)
    problem = models.ForeignKey(Problem, models.SET_NULL, null=True, blank=True, related_name="+")
    input_kind = models.CharField(max_length=100, blank=True)  # Empty if it has no input.
    case_name = models.CharField(
        max_length=64, blank=True
    )  # The case whose shape and limits it started from.
    is_checked = models.BooleanField(default=False)
    instrument = models.CharField(max_length=10, choices=Instrument, blank=True)
    site = models.ForeignKey(Site, models.PROTECT, related_name="+")
    # In a multi-site run, the names of the sites after the first. The shape is then each site's.
    other_sites = models.JSONField(default=list, blank=True)
    # If its sites have different numbers of nodes, or its problem has a pool: those of each site.
    site_nodes = models.JSONField(default=list, blank=True)
    deal = models.JSONField(default=dict, blank=True)  # Of an input in fragments.
    minimum = models.PositiveIntegerField(null=True, blank=True)  # The fewest sites. Empty means all.
    wait_seconds = models.PositiveIntegerField(null=True, blank=True)  # For the sites' nodes to gather.
    job_type = models.CharField(max_length=10, default="single")
    count = models.PositiveIntegerField(default=1)
    node_count = models.PositiveIntegerField(default=1)
    arguments = models.JSONField(default=list, blank=True)
    environment = models.JSONField(default=dict, blank=True)
    untimed = models.BooleanField(default=False)  # It may share a block's node, so no time is kept.
    time_limit = models.FloatField()
    memory_mb = models.PositiveIntegerField()

    # It stays queued until it ends. `stage` says whether it is running.
    state = models.CharField(max_length=12, choices=State, default=State.QUEUED)
    cancel_requested = models.BooleanField(default=False)
    uses_quota = models.BooleanField(default=True)
    received_at = models.DateTimeField(default=timezone.now)
    finished_at = models.DateTimeField(null=True, blank=True)
    detail = models.TextField(blank=True)
    fault = models.TextField(blank=True)  # The site's own words. For organisers.
    exit_status = models.IntegerField(null=True, blank=True)
    seconds = models.FloatField(null=True, blank=True)
    measured = models.JSONField(default=dict, blank=True)  # The hardware, the compiler, CPU time and memory.
    verdict = models.CharField(max_length=20, blank=True)  # Only if it was checked.
    checker_message = models.TextField(blank=True)
    profile = models.JSONField(null=True, blank=True)  # A `job_results.Profile`.
    build_log = models.TextField(blank=True)
    output_sha256 = models.CharField(max_length=64, blank=True)
    tasks_sha256 = models.CharField(max_length=64, blank=True)
    attached_at = models.DateTimeField(null=True, blank=True)  # As evidence for the free routine.

    class Meta:
        ordering = ["-pk"]
        constraints = [
            models.CheckConstraint(
                condition=models.Q(attached_at=None) | models.Q(state="done"), name="evidence_ran_to_its_end"
            )
        ]

    def __str__(self) -> str:
        return f"Practice run {self.pk}"

    def get_absolute_url(self) -> str:
        return reverse("practice-run", args=[self.team.event.slug, self.pk])

    @property
    def shape(self) -> Shape:
        return Shape(self.job_type, self.count, self.node_count)

    @property
    def shape_in_words(self) -> str:
        if self.site_nodes or self.deal:
            return deal_words.shape_in_words(self.nodes_by_site.items(), self.deal)
        return f"{self.shape} at each site" if self.other_sites else str(self.shape)

    @property
    def nodes_by_site(self) -> dict[str, int]:
        names = self.site_names
        return dict(zip(names, self.site_nodes or [self.node_count] * len(names), strict=True))

    @property
    def has_peers(self) -> bool:
        """Whether it runs as across sites, though it may have only one."""
        return bool(self.other_sites) or sum(self.site_nodes) > 1

    @property
    def site_names(self) -> list[str]:
        return [self.site.name, *self.other_sites]

    @property
    def typed_arguments(self) -> str:
        return shlex.join(self.arguments)

    @property
    def typed_environment(self) -> str:
        return shlex.join(f"{name}={value}" for name, value in self.environment.items())

    @property
    def is_sanitized(self) -> bool:
        return self.instrument in (self.Instrument.ADDRESS, self.Instrument.THREAD)

    @property
    def is_finished(self) -> bool:
        return self.finished_at is not None

    @property
    def stage(self) -> "PracticeRun.State":
        is_running = not self.is_finished and self.run is not None and self.run.started_at is not None
        return self.State.RUNNING if is_running else self.State(self.state)
