"""Says in words why each entry of a promotion or final ties with the rank above, or doesn't."""

from collections.abc import Sequence

from portal.contest.formats import ranking
from portal.contest.models import Runoff, RunoffEntry

FAILED_FURTHER = "It failed in the further rounds."


def of(runoff: Runoff, standings: Sequence[tuple[int, str, RunoffEntry]]) -> list[str]:
    """`standings` has each entry's rank and public name, in the board's order."""
    if runoff.rules == 1:
        return [f"Entries that beat it: {rank - 1}." for rank, _, _ in standings]
    said, slowest = [], {False: 0.0, True: 0.0}  # Above this row, among contenders and among the others.
    for position, (rank, _, entry) in enumerate(standings):
        reason, seconds = "", entry.timed.seconds
        if position:
            is_tied = rank <= position
            _, name, leader = standings[standings[position - 1][0] - 1]  # A rank is its leader's position.
            if leader.is_contender == entry.is_contender:
                reason = _compared(name, leader, entry, is_tied=is_tied)
            elif entry.is_contender:
                reason = f"Behind {name}, whose time in the first {runoff.rounds} rounds was lower."
            else:
                reason = f"Behind the contenders, whose times in the first {runoff.rounds} rounds were lower."
        if seconds < slowest[not entry.is_contender]:
            reason += " A slower time above it is from other rounds, so the two don't compare."
        slowest[entry.is_contender] = max(slowest[entry.is_contender], seconds)
        said.append(reason)
    return said


def _compared(name: str, leader: RunoffEntry, entry: RunoffEntry, *, is_tied: bool) -> str:
    lead, rounds = ranking.lead(leader.timed, entry.timed), len(entry.times)
    needed, faster = ranking.wins_needed(rounds), f"{name}, whose time is {_percent(lead.percent)} lower"
    won = f"{lead.wins} of the {rounds} rounds"
    if not is_tied:
        if lead.is_wide:
            return f"Behind {faster}. Over {ranking.TIE_PERCENT}% is never a tie."
        if lead.is_tie:
            return f"Behind {faster}. Equal times are ranked together, and one of them is beaten."
        return f"Behind {faster}, and which won {won}. That is too many for chance."
    if not lead.percent:
        return f"Tied with {name}, which has the same time."
    if not lead.has_margin:
        return f"Tied with {faster}. A better rank takes over {ranking.MARGIN_PERCENT}%."
    takes = f"{needed} wins, or " if needed <= rounds else ""
    return f"Tied with {faster}, but which won {won}. A better rank takes {takes}over {ranking.TIE_PERCENT}%."


def _percent(value: float) -> str:
    """With more digits where rounding would make it look like one of the rule's thresholds."""
    edges = (0, ranking.MARGIN_PERCENT, ranking.TIE_PERCENT, 100)
    digits = next((count for count in range(1, 5) if round(value, count) not in edges), 1)
    return f"{value:.{digits}f}%"
