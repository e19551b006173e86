"""Entries measured again: side by side in a runoff, or one by one in a rejudge."""

import hashlib
import uuid
from typing import Any

from django.db import models
from django.urls import reverse
from django.utils import timezone

from accounts.models.work import Work
from portal.contest.formats import platforms, ranking
from portal.contest.models.problems import Problem
from portal.contest.models.submissions import Attempts, LiveAttempts, Result, Submission
from testbed.formats.job_results import Round
from testbed.models import Site


class Stage(models.TextChoices):
    LIVE = "live", "Live"
    PROMOTION = "promotion", "Promotion"
    FINAL = "final", "Final"


class Runoff(Work):
    """Measures each team's nominated entry afresh, for promotion or for the final. Its pieces do the work."""

    class State(models.TextChoices):
        RUNNING = "running", "Running"
        DONE = "done", "Done"
        CANCELLED = "cancelled", "Cancelled"
        REPLACED = "replaced", "Replaced"  # By a later runoff, or by a change of place or package.

    task_name = "contest.run_off"
    concurrency_group = "judging"

    problem = models.ForeignKey(Problem, models.PROTECT, related_name="runoffs")
    stage = models.CharField(max_length=10, choices=Stage)
    state = models.CharField(max_length=10, choices=State, default=State.RUNNING)
    site = models.ForeignKey(Site, models.PROTECT, related_name="+")
    rules = models.PositiveSmallIntegerField(default=ranking.RULES)  # The version of the ranking rules.
    rounds = models.PositiveSmallIntegerField(default=ranking.FINAL_ROUNDS)
    further_rounds = models.PositiveSmallIntegerField(default=ranking.FURTHER_ROUNDS)  # For the contenders.
    promoted = models.PositiveIntegerField(null=True, blank=True)  # How many teams are to go on, if known.
    secret = models.UUIDField(default=uuid.uuid4, editable=False)  # Its seeds come from this.
    # The most that one job asks for, if the organiser wants less than the site allows.
    wall_seconds = models.PositiveIntegerField(null=True, blank=True)
    held = models.BooleanField(default=False)  # Nothing more can happen without the organiser.
    fault_message = models.TextField(blank=True)  # Why its site isn't closed. Pieces have their own faults.
    closes_site = models.BooleanField(default=False)
    closure = models.ForeignKey(
        "testbed.SiteClosure", models.SET_NULL, null=True, blank=True, related_name="+"
    )
    other_closures = models.ManyToManyField("testbed.SiteClosure", related_name="+")  # Of its other sites.
    closing_since = models.DateTimeField(null=True, blank=True)
    started_at = models.DateTimeField(default=timezone.now)
    finished_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        ordering = ["-pk"]
        constraints = [
            models.UniqueConstraint(
                fields=["problem"], condition=models.Q(state="running"), name="one_running_runoff"
            ),
            models.UniqueConstraint(
                fields=["problem", "stage"], condition=models.Q(state="done"), name="one_runoff_counts"
            ),
        ]

    def __str__(self) -> str:
        return f"{self.get_stage_display()} of “{self.problem}”"

    def get_absolute_url(self) -> str:
        return reverse("runoff", args=[self.problem.event.slug, self.pk])

    def seed(self, purpose: str | int) -> str:
        """Of a round's input, or of another that all its pieces share. No seed gives another away."""
        return hashlib.sha256(f"{self.secret.hex} {purpose}".encode()).hexdigest()[:32]

    @property
    def party(self) -> str:
        """Its jobs take turns as one party. Erasure finds them by this, also those that were repeated."""
        return f"runoff:{self.pk}"

    @property
    def was_disturbed(self) -> bool:
        """Whether a disturbed round counts in it. Only an earlier release would have let that happen."""
        reports = self.entries.filter(tolerated_load=False).values_list("report__rounds", flat=True)
        return any(Round.model_validate(one).is_disturbed for rounds in reports for one in rounds or [])


class RunoffPiece(Attempts):
    """One run of a runoff: some of its rounds, for some of its entries."""

    task_name = "contest.measure_piece"
    concurrency_group = "judging"
    most_disturbed = 5  # Each try can be a long job.

    runoff = models.ForeignKey(Runoff, models.CASCADE, related_name="pieces")
    entries = models.JSONField()  # Their numbers.
    rounds_before = models.PositiveSmallIntegerField()  # The further rounds are counted on from the first.
    rounds = models.PositiveSmallIntegerField()
    likely_seconds = models.FloatField(default=0)
    # Set once its run has succeeded: what is needed to compare it with the other pieces.
    findings = models.JSONField(null=True, blank=True)

    class Meta:
        ordering = ["pk"]

    def __str__(self) -> str:
        first, last, count = self.rounds_before + 1, self.rounds_before + self.rounds, len(self.entries)
        rounds = f"Round {first}" if first == last else f"Rounds {first} to {last}"
        return f"{rounds} of {f'entry {self.entries[0]}' if count == 1 else f'{count} entries'}"

    @property
    def is_further(self) -> bool:
        return self.rounds_before >= self.runoff.rounds


class RunoffEntry(Result):
    """Its result is the one that ranks it. For a contender, that is of the further rounds."""

    runoff = models.ForeignKey(Runoff, models.CASCADE, related_name="entries")
    submission = models.ForeignKey(Submission, models.PROTECT, related_name="runoff_entries")
    # What made it a contender.
    first_seconds = models.FloatField(null=True, blank=True)
    first_times = models.JSONField(default=list, blank=True)
    first_report = models.JSONField(default=dict, blank=True)

    class Meta:
        ordering = ["submission__received_at", "submission"]
        verbose_name_plural = "runoff entries"
        constraints = [models.UniqueConstraint(fields=["runoff", "submission"], name="once_in_a_runoff")]

    def __str__(self) -> str:
        return f"{self.submission} in {self.runoff}"

    @property
    def is_contender(self) -> bool:
        return self.first_seconds is not None

    @property
    def gates(self) -> list[dict[str, Any]]:
        """They go with the first round, so a contender's further rounds have none."""
        return list((self.first_report or self.report).get("gates", []))

    @property
    def timed(self) -> ranking.Timed:
        return ranking.Timed(self.seconds or 0, self.times)

    @property
    def first_timed(self) -> ranking.Timed:
        """In the rounds that all entries had."""
        return (
            self.timed if self.first_seconds is None else ranking.Timed(self.first_seconds, self.first_times)
        )


class Rejudge(models.Model):
    """New results, kept beside the old ones until the organiser has seen what they change."""

    class State(models.TextChoices):
        OPEN = "open", "Open"
        APPLIED = "applied", "Applied"
        DISCARDED = "discarded", "Discarded"

    problem = models.ForeignKey(Problem, models.PROTECT, related_name="rejudges")
    only = models.ForeignKey(Submission, models.PROTECT, null=True, blank=True, related_name="+")
    package_file = models.CharField(max_length=64)
    site = models.ForeignKey(Site, models.PROTECT, null=True, blank=True, related_name="+")
    platform = models.JSONField(default=dict, blank=True)  # As a problem's, for the new times.
    state = models.CharField(max_length=10, choices=State, default=State.OPEN)
    started_at = models.DateTimeField(default=timezone.now)
    finished_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        ordering = ["-pk"]
        constraints = [
            models.UniqueConstraint(
                fields=["problem"], condition=models.Q(state="open"), name="one_open_rejudge"
            )
        ]

    def __str__(self) -> str:
        return f"Rejudge of “{self.problem}”"

    def get_absolute_url(self) -> str:
        return reverse("rejudge", args=[self.problem.event.slug, self.pk])

    @property
    def changes_package(self) -> bool:
        return self.package_file != self.problem.package_file

    @property
    def platform_changes(self) -> list[str]:
        return platforms.differences(self.problem.platform, self.platform)

    @property
    def voids_runoffs(self) -> bool:
        """A runoff has a platform of its own, so it stands when only the site's nodes or compilers change."""
        changes_site = self.site_id not in (None, self.problem.site_id) or hasattr(self, "placement")
        return self.changes_package or changes_site

    @property
    def changes_board(self) -> bool:
        """Whether old and new times can't be compared."""
        return self.voids_runoffs or bool(self.platform_changes)


class RejudgedEntry(Result, LiveAttempts):
    task_name = "contest.rejudge"
    concurrency_group = "judging"

    rejudge = models.ForeignKey(Rejudge, models.CASCADE, related_name="entries")
    submission = models.ForeignKey(Submission, models.PROTECT, related_name="rejudged")
    is_started = models.BooleanField(default=False)
    replaced_report = models.JSONField(default=dict, blank=True)  # Kept for appeals, once applied.

    class Meta:
        ordering = ["pk"]
        verbose_name_plural = "rejudged entries"
        constraints = [models.UniqueConstraint(fields=["rejudge", "submission"], name="once_in_a_rejudge")]

    def __str__(self) -> str:
        return f"Rejudge of {self.submission}"
