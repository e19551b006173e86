from portal.contest.models import placements, practice  # noqa: F401 (imported by module)
from portal.contest.models.agreements import Agreement
from portal.contest.models.data_sets import DataCopy, DataFile
from portal.contest.models.free_routine import (
    Criterion,
    EarlierAbstract,
    FreeEntry,
    FreeFile,
    FreeRoutine,
    JuryConflict,
    JuryScore,
    Mark,
)
from portal.contest.models.notices import Announcement, Question
from portal.contest.models.points import PointsScheme
from portal.contest.models.preparations import Preparation
from portal.contest.models.problems import Problem, ProblemVersion
from portal.contest.models.remeasuring import Rejudge, RejudgedEntry, Runoff, RunoffEntry, RunoffPiece, Stage
from portal.contest.models.revisions import BoardRevision
from portal.contest.models.rules import BoardRules, Disqualification, Extension, Finalist, Phase
from portal.contest.models.submissions import Attempts, Judging, Result, Submission
from portal.contest.models.validations import Validation

__all__ = [
    "Agreement",
    "Announcement",
    "Attempts",
    "BoardRevision",
    "BoardRules",
    "Criterion",
    "DataCopy",
    "DataFile",
    "Disqualification",
    "EarlierAbstract",
    "Extension",
    "Finalist",
    "FreeEntry",
    "FreeFile",
    "FreeRoutine",
    "Judging",
    "JuryConflict",
    "JuryScore",
    "Mark",
    "Phase",
    "PointsScheme",
    "Preparation",
    "Problem",
    "ProblemVersion",
    "Question",
    "Rejudge",
    "RejudgedEntry",
    "Result",
    "Runoff",
    "RunoffEntry",
    "RunoffPiece",
    "Stage",
    "Submission",
    "Validation",
]
