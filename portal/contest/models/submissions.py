from typing import Any

from django.db import models
from django.urls import reverse
from django.utils import timezone

from accounts.models import Person, Team
from accounts.models.work import Work
from portal.contest.models.problems import Problem
from testbed.models import Job


class Verdict(models.TextChoices):
    ACCEPTED = "accepted", "Accepted"
    WRONG_ANSWER = "wrong_answer", "Wrong answer"
    BUILD_FAILED = "build_failed", "Build failed"
    CRASHED = "crashed", "Crashed"
    TIME_LIMIT = "time_limit", "Time limit"
    MEMORY_LIMIT = "memory_limit", "Memory limit"
    OUTPUT_LIMIT = "output_limit", "Output limit"


class Submission(models.Model):
    problem = models.ForeignKey(Problem, models.PROTECT, related_name="submissions")
    team = models.ForeignKey(Team, models.PROTECT, related_name="submissions")
    person = models.ForeignKey(Person, models.PROTECT, related_name="submissions")
    received_at = models.DateTimeField(default=timezone.now)
    file_name = models.CharField(max_length=200)
    sha256 = models.CharField(max_length=64)
    language = models.CharField(max_length=60)

    verdict = models.CharField(max_length=16, choices=Verdict, blank=True)  # Empty until judged.
    seconds = models.FloatField(null=True, blank=True)  # The median of the rounds.
    judged_at = models.DateTimeField(null=True, blank=True)
    # The runner's report on this entry, and where it ran. It holds seeds, so pages pick from it.
    report = models.JSONField(default=dict, blank=True)

    class Meta:
        ordering = ["-pk"]
        constraints = [
            models.CheckConstraint(
                condition=models.Q(verdict="accepted", seconds__isnull=False)
                | (~models.Q(verdict="accepted") & models.Q(seconds__isnull=True)),
                name="only_accepted_entries_have_a_time",
            )
        ]

    def __str__(self) -> str:
        return f"Entry {self.pk}"

    def get_absolute_url(self) -> str:
        return reverse("submission", args=[self.problem.event.slug, self.pk])

    @property
    def rounds(self) -> list[dict[str, Any]]:
        return list(self.report.get("rounds", []))

    @property
    def times(self) -> list[float]:
        return sorted(one["seconds"] for one in self.rounds)


class Judging(Work):
    """The work of getting one submission its verdict."""

    task_name = "contest.judge"

    submission = models.OneToOneField(Submission, models.CASCADE, related_name="judging")
    job = models.ForeignKey(Job, models.PROTECT, null=True, blank=True, related_name="+")
    faults = models.PositiveIntegerField(default=0)
    fault = models.TextField(blank=True)  # The last one, for the organiser.
    held = models.BooleanField(default=False)  # Retries are used up, so it waits for the organiser.

    def __str__(self) -> str:
        return f"Judging of {self.submission}"
