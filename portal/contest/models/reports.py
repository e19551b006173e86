"""Written reports on a problem. Their rubrics, files and marks are in the free routine's tables."""

from django.db import models
from django.urls import reverse
from django.utils import timezone

from accounts.models import Team
from portal.contest.models.problems import Problem


class ReportRules(models.Model):
    """A problem asks for a report if it has this row."""

    problem = models.OneToOneField(Problem, models.CASCADE, related_name="report_rules")
    points = models.DecimalField(max_digits=7, decimal_places=2)
    instructions = models.TextField(blank=True)
    released_at = models.DateTimeField(null=True, blank=True)
    # Every change to a released mark saves this row, so that one trigger keeps the cached standing true.
    changed_at = models.DateTimeField(auto_now=True)

    class Meta:
        ordering = ["problem_id"]
        verbose_name_plural = "report rules"

    def __str__(self) -> str:
        return f"Report on {self.problem}"

    def get_absolute_url(self) -> str:
        return reverse("report", args=[self.problem.event.slug, self.problem.name])


class Report(models.Model):
    problem = models.ForeignKey(Problem, models.PROTECT, related_name="reports")
    team = models.ForeignKey(Team, models.PROTECT, related_name="reports")
    received_at = models.DateTimeField(default=timezone.now)  # Of its current file.

    class Meta:
        ordering = ["pk"]
        constraints = [models.UniqueConstraint(fields=["problem", "team"], name="one_report_per_problem")]

    def __str__(self) -> str:
        return f"Report {self.pk}"

    def get_absolute_url(self) -> str:
        return reverse("marking-report", args=[self.problem.event.slug, self.pk])
