import uuid
from typing import Any

from django.db import models, transaction
from django.urls import reverse
from django.utils import timezone

from accounts.models import Person, Team
from accounts.models.work import Work
from portal.contest.models.problems import Problem
from portal.contest.models.rules import Phase
from testbed.models import Job
from testbed.models.spanning import SpanningRun


class Verdict(models.TextChoices):
    ACCEPTED = "accepted", "Accepted"
    WRONG_ANSWER = "wrong_answer", "Wrong answer"
    BUILD_FAILED = "build_failed", "Build failed"
    CRASHED = "crashed", "Crashed"
    TIME_LIMIT = "time_limit", "Time limit"
    MEMORY_LIMIT = "memory_limit", "Memory limit"
    OUTPUT_LIMIT = "output_limit", "Output limit"


class Result(models.Model):
    """What one job found out about one entry."""

    FIELDS = ("verdict", "seconds", "times", "reference_seconds", "is_isolated", "judged_at", "report")

    verdict = models.CharField(max_length=16, choices=Verdict, blank=True)  # Empty until judged.
    seconds = models.FloatField(null=True, blank=True)  # The median of the rounds.
    # What boards need of the report, which can hold a megabyte of build log.
    times = models.JSONField(default=list, blank=True)  # In the rounds' order.
    reference_seconds = models.FloatField(null=True, blank=True)  # Its median on the same inputs.
    is_isolated = models.BooleanField(default=True)
    judged_at = models.DateTimeField(null=True, blank=True)
    # The runner's report on this entry, and where it ran. It holds seeds, so pages pick from it.
    report = models.JSONField(default=dict, blank=True)

    class Meta:
        abstract = True

    @property
    def rounds(self) -> list[dict[str, Any]]:
        return list(self.report.get("rounds", []))

    @property
    def fastest(self) -> float | None:
        return min(self.times, default=None)

    @property
    def slowest(self) -> float | None:
        return max(self.times, default=None)

    @property
    def speedup(self) -> float | None:
        return self.reference_seconds / self.seconds if self.reference_seconds and self.seconds else None

    def result_fields(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.FIELDS}


class Attempts(Work):
    """Work that needs one job to succeed, and tries a bounded number of times."""

    job = models.ForeignKey(Job, models.PROTECT, null=True, blank=True, related_name="+")
    # For a problem that spans sites. Once it is done, `job` is its leader's, which has the result.
    spanning_run = models.ForeignKey(SpanningRun, models.PROTECT, null=True, blank=True, related_name="+")
    faults = models.PositiveIntegerField(default=0)
    fault = models.TextField(blank=True)  # The last one, for the organiser.
    held = models.BooleanField(default=False)  # Retries are used up, so it waits for the organiser.

    class Meta:
        abstract = True


class SubmissionQuerySet(models.QuerySet["Submission"]):
    def update(self, **values: Any) -> int:
        """Also gives a new revision to each board on which the change may show."""
        shown = self if values.get("seconds") is not None else self.exclude(seconds=None)
        with transaction.atomic(savepoint=False):
            Problem.objects.filter(pk__in=shown.values("problem")).update(revision=uuid.uuid4())
            return super().update(**values)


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
    is_nominated = models.BooleanField(default=False)

    objects = SubmissionQuerySet.as_manager()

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
                fields=["problem", "team", "sha256", "suffix"], name="identical_bytes_are_one_entry"
            ),
            models.UniqueConstraint(
                fields=["problem", "team"], condition=models.Q(is_nominated=True), name="one_nomination"
            ),
        ]

    def __str__(self) -> str:
        return f"Entry {self.pk}"

    def get_absolute_url(self) -> str:
        return reverse("submission", args=[self.problem.event.slug, self.pk])


class Judging(Attempts):
    """The work of getting one submission its verdict."""

    task_name = "contest.judge"

    submission = models.OneToOneField(Submission, models.CASCADE, related_name="judging")

    def __str__(self) -> str:
        return f"Judging of {self.submission}"
