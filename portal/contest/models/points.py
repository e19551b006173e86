from django.db import models

from accounts.models import Event
from portal.contest.formats.points import Scheme
from portal.contest.models.problems import Problem


class PointsScheme(models.Model):
    """A problem's rules for points. One without rules has no row."""

    problem = models.OneToOneField(Problem, models.CASCADE, related_name="+")
    stored = models.JSONField()

    def __str__(self) -> str:
        return f"Points of {self.problem}"

    @classmethod
    def of(cls, problem: Problem) -> Scheme:
        return Scheme.read(cls.objects.filter(problem=problem).values_list("stored", flat=True).first())

    @classmethod
    def of_event(cls, event: Event) -> dict[int, Scheme]:
        """By the key of each problem that has rules, open or not."""
        rows = cls.objects.filter(problem__event=event).values_list("problem", "stored")
        return {problem: Scheme.read(stored) for problem, stored in rows}
