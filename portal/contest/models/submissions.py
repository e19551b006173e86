from typing import Any

from django.db import models
from django.urls import reverse
from django.utils import timezone

from accounts.models import Person, Team
from portal.contest.formats import ranking, scoring
from portal.contest.formats.entry_shapes import EntryShape
from portal.contest.formats.scoring import CaseResult, Scoring
from portal.contest.models.problems import Problem
from portal.contest.models.rules import Phase
from testbed.formats.job_results import Feedback, Verdict
from testbed.models.jobs import RunOwner

VERDICT_CHOICES = [(verdict.value, verdict.label) for verdict in Verdict]


def reference_times(report: dict[str, Any]) -> dict[str, float]:
    """The reference's time in each case, by name. That on a stored answer comes from validation."""
    return dict(report.get("validated_reference", {})) | scoring.medians(report.get("reference", []))


class Result(models.Model):
    """What one run found out about one entry."""

    FIELDS = (
        *("verdict", "seconds", "times", "reference_seconds", "case_facts", "measured_shape"),
        *("is_isolated", "tolerated_load", "judged_at", "report"),
    )

    verdict = models.CharField(max_length=16, choices=VERDICT_CHOICES, blank=True)  # Empty until judged.
    seconds = models.FloatField(null=True, blank=True)  # The cases' medians, combined.
    # What boards need of the report, which can hold a megabyte of build log.
    times = models.JSONField(default=list, blank=True)  # Each round's combined time, in order.
    reference_seconds = models.FloatField(null=True, blank=True)  # The reference's, on the same inputs.
    case_facts = models.JSONField(default=dict, blank=True)  # For points: see `Scoring.case_facts`.
    # In a problem with a pool. It is the shape that the entry asked for, unless the pool has lost that.
    measured_shape = models.JSONField(default=dict, blank=True)
    is_isolated = models.BooleanField(default=True)
    tolerated_load = models.BooleanField(default=False)  # Its site ranks however busy its machine is.
    judged_at = models.DateTimeField(null=True, blank=True)
    # The runner's report on this entry, and where it ran. It has seeds, so pages show only parts.
    report = models.JSONField(default=dict, blank=True)

    class Meta:
        abstract = True

    @property
    def rounds(self) -> list[dict[str, Any]]:
        return list(self.report.get("rounds", []))

    @property
    def gates(self) -> list[dict[str, Any]]:
        return list(self.report.get("gates", []))

    @property
    def scoring(self) -> Scoring:
        return Scoring.read(self.report.get("scoring"))

    @property
    def score(self) -> float | None:
        return self.scoring.score(self.seconds)

    @property
    def case_results(self) -> list[CaseResult]:
        return self.scoring.results(self.rounds, reference_times(self.report))

    @property
    def feedback(self) -> Feedback | None:
        """Of its run on the public sample. Only its team and organisers may see this."""
        return Feedback.model_validate(self.report["feedback"]) if self.report.get("feedback") else None

    @property
    def shape(self) -> EntryShape:
        return EntryShape.read(self.measured_shape)

    @property
    def node_seconds(self) -> float | None:
        return self.shape.node_seconds(self.seconds)

    @property
    def speedup(self) -> float | None:
        return self.reference_seconds / self.seconds if self.reference_seconds and self.seconds else None


class FaultKind(models.TextChoices):
    SITE = "site"
    PROBLEM = "problem"
    DISTURBED = "disturbed"  # The node wasn't quiet.
    PLATFORM = "platform"  # The node's CPUs or compilers are not the board's.


class Attempts(RunOwner):
    """Work that needs one run to succeed, and tries a bounded number of times."""

    most_faults = 3
    most_disturbed = 30  # A disturbance passes by itself, so it is waited out for longer.

    faults = models.PositiveIntegerField(default=0)
    fault_message = models.TextField(blank=True)  # Of the last fault, for the organiser.
    fault_log = models.TextField(blank=True)  # What the compiler or the failing program said.
    fault_kind = models.CharField(max_length=10, choices=FaultKind, blank=True)
    disturbances = models.PositiveIntegerField(default=0)  # These aren't counted in `faults`.
    held = models.BooleanField(default=False)  # Retries are used up, so it waits for the organiser.
    lacks_sites = models.BooleanField(default=False)  # The problem's several sites have yet to be chosen.

    class Meta:
        abstract = True

    @property
    def fault(self) -> str:
        return "\n".join(filter(None, [self.fault_message, self.fault_log]))


class LiveAttempts(Attempts):
    """The work of getting one entry a time for the live board."""

    # The first measurement, if it has to be confirmed. It never counts.
    first_seconds = models.FloatField(null=True, blank=True)

    class Meta:
        abstract = True

    @property
    def round_count(self) -> int:
        return ranking.live_rounds(confirming=self.first_seconds is not None)


class Submission(Result):
    """An entry. Its number is drawn at random: a sequence would count rivals' entries during a freeze."""

    problem = models.ForeignKey(Problem, models.PROTECT, related_name="submissions")
    team = models.ForeignKey(Team, models.PROTECT, related_name="submissions")
    person = models.ForeignKey(Person, models.PROTECT, related_name="submissions")
    phase = models.CharField(max_length=12, choices=Phase.Kind, blank=True)  # Empty without phases.
    received_at = models.DateTimeField(default=timezone.now)
    file_name = models.CharField(max_length=200)
    sha256 = models.CharField(max_length=64)
    language = models.CharField(max_length=60)
    # A lone source file's name decides how it is built, so the same bytes as .c and .cpp are two entries.
    suffix = models.CharField(max_length=8, blank=True)
    asked_shape = models.JSONField(default=dict, blank=True)  # Of a pool. Read it through `asked`.
    shape_digest = models.CharField(max_length=64, blank=True)  # A deal can be too long for an index.
    charged_node_seconds = models.FloatField(default=0)  # To its team's quota of node-hours.
    is_nominated = models.BooleanField(default=False)

    class Meta:
        ordering = ["-received_at", "-pk"]
        indexes = [models.Index(fields=["problem", "team", "seconds"], name="best_entry_of_a_team")]
        constraints = [
            models.CheckConstraint(
                condition=models.Q(verdict="accepted", seconds__isnull=False)
                | (~models.Q(verdict="accepted") & models.Q(seconds__isnull=True)),
                name="only_accepted_entries_have_a_time",
            ),
            models.UniqueConstraint(
                fields=["problem", "team", "sha256", "suffix", "shape_digest"],
                name="identical_bytes_are_one_entry",
            ),
            models.UniqueConstraint(
                fields=["problem", "team"], condition=models.Q(is_nominated=True), name="one_nomination"
            ),
        ]

    def __str__(self) -> str:
        return f"Entry {self.pk}"

    def get_absolute_url(self) -> str:
        return reverse("submission", args=[self.problem.event.slug, self.pk])

    @property
    def scoring(self) -> Scoring:
        """Its problem's, which an entry has before its verdict, and in lists that load no reports."""
        return Scoring.of(self.problem.package.manifest)

    @property
    def asked(self) -> EntryShape:
        return EntryShape.read(self.asked_shape)

    @property
    def shape(self) -> EntryShape:
        return super().shape if self.verdict else self.asked


class Judging(LiveAttempts):
    """The work of getting one submission its verdict."""

    task_name = "contest.judge"
    concurrency_group = "judging"

    submission = models.OneToOneField(Submission, models.CASCADE, related_name="judging")

    def __str__(self) -> str:
        return f"Judging of {self.submission}"
