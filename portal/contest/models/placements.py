from django.db import models

from portal.contest.models.problems import Problem
from testbed.models import Site


class Placement(models.Model):
    """The sites that an organiser chose for a problem that is timed across several."""

    problem = models.ForeignKey(Problem, models.CASCADE, related_name="placements")
    # If the problem had entries, the choice takes effect only once this rejudge has been applied.
    rejudge = models.OneToOneField("Rejudge", models.CASCADE, null=True, blank=True, related_name="placement")

    class Meta:
        ordering = ["-pk"]

    def __str__(self) -> str:
        return f"Sites of “{self.problem}”"


class PlacedSite(models.Model):
    placement = models.ForeignKey(Placement, models.CASCADE, related_name="places")
    site = models.ForeignKey(Site, models.PROTECT, related_name="+")

    class Meta:
        ordering = ["pk"]  # The order of the ranks.
        constraints = [models.UniqueConstraint(fields=["placement", "site"], name="one_place_per_site")]

    def __str__(self) -> str:
        return str(self.site)
