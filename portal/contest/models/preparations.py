from django.db import models

from portal.contest.models.problems import Problem
from portal.contest.models.submissions import Attempts


class Preparation(Attempts):
    """Has an idle site make the inputs and answers of a problem's next entry."""

    task_name = "contest.prepare_inputs"
    concurrency_group = "judging"

    problem = models.OneToOneField(Problem, models.CASCADE, related_name="+")
    secret = models.CharField(max_length=32, blank=True)  # Gives the seeds. Empty once a run has them.

    def __str__(self) -> str:
        return f"Inputs for “{self.problem}”"
