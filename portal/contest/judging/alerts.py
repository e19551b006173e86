"""Tells the organisers when entries wait for something that only a person can fix."""

from accounts.people import roles
from portal.contest.models import Attempts, Judging, Problem, RunoffPiece
from portal.contest.models.submissions import FaultKind
from portal.contest.rules import entrants

DISTURBED = (
    "A disturbed measurement never counts. It is tried again by itself, at no cost in quota, and is held if"
    " the node stays busy."
)
PLATFORM = (
    "Unlike times can't share a board, so new entries are held, at no cost in quota. Either put the site back"
    " as it was and release them, or rejudge every entry on the site as it is now."
)
RUNOFF_PLATFORM = (
    "Its jobs ran with different CPUs or compilers, and unlike times don't compare. Either put the site back"
    " as it was and try again, or cancel this measurement and start another, on the site as it is now."
)


def consider(row: Attempts) -> None:
    """Call this after each fault. Of the entries that wait for one reason, only the first is reported."""
    is_disturbed = row.fault_kind == FaultKind.DISTURBED and row.disturbances == 1
    if isinstance(row, RunoffPiece):
        others, is_unlike = row.runoff.pieces.exclude(pk=row.pk), row.fault_kind == FaultKind.PLATFORM
        if is_disturbed and not others.filter(disturbances__gt=0).exists():
            _send(row.runoff.problem, f"The {row.runoff.stage} was disturbed", row.fault, DISTURBED)
        elif is_unlike and row.held and not others.filter(held=True, fault_kind=row.fault_kind).exists():
            _send(row.runoff.problem, f"The {row.runoff.stage} is held", row.fault, RUNOFF_PLATFORM)
    elif isinstance(row, Judging):
        problem = row.submission.problem
        site = "a site of the pool" if problem.package.manifest.shape.pool else problem.site
        alike = Judging.objects.filter(
            submission__problem=problem, submission__verdict="", fault_kind=row.fault_kind
        ).exclude(pk=row.pk)
        if is_disturbed and not alike.filter(held=False).exists():
            _send(problem, f"Entries are waiting for {site} to be quiet", row.fault, DISTURBED)
        elif row.fault_kind == FaultKind.PLATFORM and row.held and not alike.filter(held=True).exists():
            _send(problem, f"The CPUs or compilers of {site} have changed", row.fault, PLATFORM)


def _send(problem: Problem, subject: str, fault: str, effect: str) -> None:
    text = f"“{problem}”: {fault}\n\n{effect}"
    entrants.mail_to(roles.organisers(), problem.event, subject, text, "results")
