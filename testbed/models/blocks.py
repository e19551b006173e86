import uuid

from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.utils import timezone

from testbed.models.sites import Site
from testbed.models.storing import Storing


def _between(least: float, most: float) -> list[MinValueValidator | MaxValueValidator]:
    return [MinValueValidator(least), MaxValueValidator(most)]


class BlockSettings(models.Model):
    """How runs are packed on a site. Until it is saved, a site has its catalogue's values or the defaults."""

    site = models.OneToOneField(Site, models.CASCADE, related_name="block_settings")
    enabled = models.BooleanField(
        "pack waiting runs into blocks", default=True, help_text="Otherwise each run is a job of its own."
    )
    max_nodes = models.PositiveIntegerField(
        "most nodes in a block", default=1, validators=_between(1, 1000), help_text="Swift's maxNodes."
    )
    node_granularity = models.PositiveIntegerField(
        default=1, validators=_between(1, 1000), help_text="A block's nodes are a multiple of this."
    )
    workers_per_node = models.PositiveIntegerField(
        default=1,
        validators=_between(1, 1024),
        help_text="For untimed work. A timed run always has its node alone.",
    )
    max_seconds = models.PositiveIntegerField(
        "longest block, in seconds",
        default=3600,
        validators=_between(120, 31_104_000),
        help_text="Swift's maxTime. Keep it within the queue's time limit.",
    )
    low_overallocation = models.FloatField(
        "over-allocation for short runs",
        default=10,
        validators=_between(1, 1_000_000),
        help_text="A block asks for this many times the wall time of a very short run.",
    )
    high_overallocation = models.FloatField(
        "over-allocation for long runs", default=1, validators=_between(1, 1_000_000)
    )
    overallocation_decay = models.FloatField(
        "over-allocation decay",
        default=0.001,
        validators=_between(0, 1000),
        help_text="Per second of a run's wall time: how soon the first factor gives way to the second.",
    )
    idle_seconds = models.PositiveIntegerField(
        "seconds to wait for more work",
        default=20,
        validators=_between(0, 3600),
        help_text="After that, an idle block gives its nodes back.",
    )

    def __str__(self) -> str:
        return f"Block settings of {self.site}"


class Block(Storing):
    """One scheduler job whose workers do many runs."""

    class State(models.TextChoices):
        PLANNED = "planned", "Being submitted"
        SUBMITTED = "submitted", "In the site's queue"
        RUNNING = "running", "Running"
        DONE = "done", "Done"
        LOST = "lost", "Lost"  # It was suspended, or ended before it was told to.
        FAILED = "failed", "Failed"  # It was refused, or ended before it could do any run.

    LIVE = (State.PLANNED, State.SUBMITTED, State.RUNNING)

    key = models.UUIDField(default=uuid.uuid4, unique=True, editable=False)
    site = models.ForeignKey(Site, models.CASCADE, related_name="blocks", db_index=False)
    state = models.CharField(max_length=10, choices=State, default=State.PLANNED, db_index=True)
    node_count = models.PositiveIntegerField()
    workers_per_node = models.PositiveIntegerField()
    wall_seconds = models.PositiveIntegerField()
    memory_mb = models.PositiveIntegerField()  # On each node.
    reservation = models.CharField(max_length=100, blank=True)
    setup = models.CharField(max_length=64, blank=True)  # A digest of the site's settings that it began with.
    native_id = models.CharField(max_length=100, blank=True)
    closing = models.BooleanField(default=False)  # It takes no more runs.
    interrupted = models.BooleanField(default=False)
    registered = models.PositiveIntegerField(default=0)  # How many workers it had at the last poll.
    busy = models.PositiveIntegerField(default=0)
    message = models.TextField(blank=True)
    node_seconds = models.FloatField(default=0)
    planned_at = models.DateTimeField(default=timezone.now)
    started_at = models.DateTimeField(null=True, blank=True)
    idle_since = models.DateTimeField(null=True, blank=True)
    finished_at = models.DateTimeField(null=True, blank=True)
    left_on_site = models.BooleanField(default=True)

    class Meta:
        ordering = ["pk"]
        indexes = [  # As for jobs.
            models.Index(fields=["site", "state"], name="blocks_by_state"),
            models.Index(fields=["site", "planned_at"], name="blocks_by_age"),
            models.Index(fields=["site", "setup", "finished_at"], name="blocks_by_end"),
            models.Index(fields=["site"], condition=models.Q(left_on_site=True), name="blocks_left_on_site"),
        ]

    def __str__(self) -> str:
        return f"Block {self.pk} on {self.site}"

    @property
    def name(self) -> str:
        """What the site's scheduler knows it by."""
        return f"gc-{self.key.hex}"

    @property
    def is_finished(self) -> bool:
        return self.state not in self.LIVE

    @property
    def idle(self) -> int:
        return self.registered - self.busy
