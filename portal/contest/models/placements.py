from django.db import models

from portal.contest.models.problems import Problem
from testbed.models import Site


class Placement(models.Model):
    """The sites that an organiser chose for a problem that is timed across several, or for its pool."""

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
    nodes = models.PositiveIntegerField(default=1)  # In a pool: the most that an entry may take here.

    class Meta:
        ordering = ["pk"]  # The order of the ranks.
        constraints = [models.UniqueConstraint(fields=["placement", "site"], name="one_place_per_site")]

    def __str__(self) -> str:
        return str(self.site)


class NodeHourQuota(models.Model):
    """What each team's entries may use of a problem's pool. Empty means no quota."""

    problem = models.OneToOneField(Problem, models.CASCADE, related_name="+")
    node_hours = models.FloatField(null=True, blank=True)  # In each phase.
    daily_node_hours = models.FloatField(null=True, blank=True)

    def __str__(self) -> str:
        return f"Node-hours of “{self.problem}”"

    @classmethod
    def of(cls, problem: Problem) -> "NodeHourQuota":
        return cls.objects.filter(problem=problem).first() or cls(problem=problem)
