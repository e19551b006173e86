from portal.contest.models.free_routine import FreeEntry, JuryScore
from portal.contest.models.problems import Problem
from portal.contest.models.submissions import Judging, Submission, Verdict

__all__ = ["FreeEntry", "Judging", "JuryScore", "Problem", "Submission", "Verdict"]
