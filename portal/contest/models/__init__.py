from portal.contest.models.free_routine import FreeEntry, JuryScore
from portal.contest.models.problems import Problem
from portal.contest.models.remeasuring import Rejudge, RejudgedEntry, Runoff, RunoffEntry, Stage
from portal.contest.models.rules import BoardRules, Disqualification, Extension, Finalist, Phase
from portal.contest.models.submissions import Attempts, Judging, Result, Submission, Verdict

__all__ = [
    "Attempts",
    "BoardRules",
    "Disqualification",
    "Extension",
    "Finalist",
    "FreeEntry",
    "Judging",
    "JuryScore",
    "Phase",
    "Problem",
    "Rejudge",
    "RejudgedEntry",
    "Result",
    "Runoff",
    "RunoffEntry",
    "Stage",
    "Submission",
    "Verdict",
]
