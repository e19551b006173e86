from django.db import models
from django.utils import timezone

from portal.contest.models.problems import Problem
from portal.contest.models.submissions import Attempts
from testbed.models import Site


class Agreement(Attempts):
    """Whether another site's times may go on a problem's board, and the work of finding that out."""

    class State(models.TextChoices):
        TESTING = "testing", "Being compared"
        AGREES = "agrees", "Agrees"
        DIFFERS = "differs", "Not used"

    task_name = "contest.compare_sites"
    concurrency_group = "judging"

    problem = models.ForeignKey(Problem, models.CASCADE, related_name="agreements")
    site = models.ForeignKey(Site, models.CASCADE, related_name="+")
    state = models.CharField(max_length=10, choices=State, default=State.TESTING)
    basis = models.CharField(max_length=100)  # The package and the board's site that it is about.
    platform = models.JSONField(default=dict, blank=True)  # Of this site.
    pairs = models.JSONField(default=list, blank=True)  # See formats.agreement.Pair.
    replayed = models.JSONField(default=dict, blank=True)  # The half of a pair whose run is under way.
    finding = models.TextField(blank=True)
    decided_at = models.DateTimeField(null=True, blank=True)
    expires_at = models.DateTimeField(default=timezone.now)  # From then, a backlog starts a new test.

    class Meta:
        ordering = ["site__name"]
        constraints = [models.UniqueConstraint(fields=["problem", "site"], name="one_agreement_per_site")]

    def __str__(self) -> str:
        return f"{self.site} for “{self.problem}”"
