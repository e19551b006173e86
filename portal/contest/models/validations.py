from django.db import models
from django.utils import timezone

from portal.contest.formats import scoring
from portal.contest.models.problems import ProblemVersion
from portal.contest.models.submissions import Attempts
from testbed.models import Site


class Validation(Attempts):
    """A run of one version's own programs on one site. It has failed if it is held."""

    task_name = "contest.validate"
    concurrency_group = "judging"

    version = models.ForeignKey(ProblemVersion, models.CASCADE, related_name="validations")
    site = models.ForeignKey(Site, models.CASCADE, related_name="+")
    started_at = models.DateTimeField(default=timezone.now)
    has_passed = models.BooleanField(default=False)
    report = models.JSONField(default=dict, blank=True)  # The reference's gates and rounds, and the node.

    class Meta:
        ordering = ["-pk"]
        constraints = [models.UniqueConstraint(fields=["version", "site"], name="one_validation_per_site")]

    def __str__(self) -> str:
        return f"{self.version} on {self.site}"

    @property
    def is_running(self) -> bool:
        return not (self.has_passed or self.held)

    @property
    def is_in_use(self) -> bool:
        return self.version.is_in_use and self.site_id == self.version.problem.site_id

    @property
    def reference_seconds(self) -> float | None:
        """None for inputs in fragments."""
        rounds = self.report["rounds"]
        return scoring.Scoring.of(self.version.package.manifest).seconds(rounds) if rounds else None

    @property
    def case_seconds(self) -> dict[str, float]:
        """The reference's median, by each case's name."""
        return scoring.medians(self.report["rounds"])
