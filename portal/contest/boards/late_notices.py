"""Tells a team, before and after it sends an entry, that it is late and what that costs."""

from portal.contest.boards import standing
from portal.contest.formats.lateness import count_days
from portal.contest.formats.standing import Tally
from portal.contest.models import Problem, Submission
from portal.contest.rules import report_points
from portal.contest.rules.phases import Window
from portal.contest.rules.visibility import Audience

UNRANKED = "so the board doesn't rank it."


def before_sending(audience: Audience, problem: Problem, window: Window | None) -> str:
    """Empty if the problem takes no late entries from the reader's team."""
    if not (window and window.dates.late_until and audience.team_id):
        return ""
    team, days = audience.team_id, window.days_late
    tally = _tally(audience, problem, team)
    if not days:
        said = (
            f"{tally.policy} {_days_left(audience, tally, team)}" if tally else "A late entry isn't ranked."
        )
        return said.strip()
    said = f"An entry sent now is {count_days(days)} late, {UNRANKED}"
    return f"{said} {_if_it_counts(audience, tally, problem, team, days)}" if tally else said


def of_entry(audience: Audience, entry: Submission) -> str:
    """Empty if it is on time. Only its team and the staff may see this."""
    problem, team = entry.problem, entry.team_id
    if not (days := audience.deadlines.days_late(problem, team, entry.received_at)):
        return ""
    said = f"This entry is {count_days(days)} late, {UNRANKED}"
    if not (tally := _tally(audience, problem, team)):
        return said
    if not entry.verdict:
        return f"{said} {_if_it_counts(audience, tally, problem, team, days)}"
    cell = tally.columns[problem.name].cells.get(team)
    counted = cell.choice.counted if cell and cell.choice else None
    if not (counted and counted.points):
        said += (
            " It earns no points, and spends no late day." if tally.policy.days else " It earns no points."
        )
    elif counted.candidate.entry == entry.pk:
        said += f" It counts for points, and costs {counted.cost}."
    else:
        said += " Another entry counts for points, so this one costs nothing."
    return f"{said} {_days_left(audience, tally, team)}".strip()


def for_reports(audience: Audience, tally: Tally, team: int) -> str:
    """A late report spends no day until its marks count, so the days that are left can mislead."""
    if not tally.policy.days:
        return ""
    problems, needed = [each for each in audience.tabs if each.name in tally.columns], 0
    asked = report_points.of(problems, team)
    for problem in problems:
        reports, cell = asked.get(problem.pk), tally.columns[problem.name].cells.get(team)
        if reports and reports.worth and (own := reports.teams.get(team)) and own.points is None:
            days_late = audience.deadlines.days_late(problem, team, own.received_at)
            days = tally.policy.cost(days_late, tally.policy.days).days
            needed += max(0, days - (cell.days_spent if cell else 0))
    return f"Late reports will need {count_days(needed, 'late day')} once they are marked." if needed else ""


def _tally(audience: Audience, problem: Problem, team: int) -> Tally | None:
    """None if the problem gives no points for entries."""
    tally = standing.own(audience, team) if audience.sees_boards else None
    column = tally.columns.get(problem.name) if tally else None
    return tally if column and column.terms.scheme else None


def _if_it_counts(audience: Audience, tally: Tally, problem: Problem, team: int, days_late: int) -> str:
    policy, cell = tally.policy, tally.columns[problem.name].cells.get(team)
    here = cell.days_spent if cell else 0
    cost = policy.cost(days_late, here + tally.days_left.get(team, policy.days))
    said = f"It costs {cost}, but only if it then earns more than the team's other entries."
    if cost.days and here:
        said += f" The {count_days(here, 'late day')} already spent on this problem would go towards that."
    if policy.cost(days_late, policy.days) != cost:
        said += " It takes late days from another problem if that raises the team's total."
    return f"{said} {_days_left(audience, tally, team)}".strip()


def _days_left(audience: Audience, tally: Tally, team: int) -> str:
    if not (budget := tally.policy.days):
        return ""
    said = f"The team has {tally.days_left.get(team, budget)} of its {count_days(budget, 'late day')} left."
    return f"{said} {for_reports(audience, tally, team)}".strip()
