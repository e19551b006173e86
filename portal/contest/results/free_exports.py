"""The free routine's board as one reader may see it, and the organiser's sheets."""

from decimal import Decimal
from typing import Any

from django.core.exceptions import PermissionDenied

from accounts.core.exports import Table
from accounts.models import Event, Person
from portal.contest.free import rubrics, scoreboard
from portal.contest.free.scoreboard import Results, Row
from portal.contest.models import Criterion, Disqualification
from portal.contest.rules import entrants
from portal.contest.rules.visibility import Audience

BOARD_COLUMNS = ["rank", "team", "title", "score", "tied", "sample"]


def title_for(audience: Audience, row: Row) -> str:
    """A title would give away whose pseudonym it is, on every board."""
    return "" if audience.sees_pseudonyms and row.entry.team_id != audience.team_id else row.entry.title


def board_json(reader: Person | None, audience: Audience) -> dict[str, Any]:
    audience.require_boards()
    results = scoreboard.of(audience.event)
    if not (results.routine.published_at or (reader and results.shows_scores_to(reader))):
        raise PermissionDenied("The free routine's results are not published yet.")
    return {
        "event": audience.event.slug,
        "published_at": results.routine.published_at,
        "rubric": [{"name": each.name, "weight": each.weight} for each in results.criteria],
        "rows": [
            {
                "rank": row.rank,
                "team": audience.name(row.entry.team),
                "title": title_for(audience, row),
                "score": _number(row.score),
                "tied": row.is_tied,
                "sample": row.entry.team.is_sample,
                "means": [_number(mean) for mean in row.means],
            }
            for row in results.ranked
        ],
    }


def board_table(reader: Person | None, audience: Audience) -> Table:
    board = board_json(reader, audience)
    return Table(
        f"{audience.event.slug}-free-routine",
        [*BOARD_COLUMNS, *_criteria(rubrics.of(audience.event))],
        [[*(row[name] for name in BOARD_COLUMNS), *row["means"]] for row in board["rows"]],
    )


def people_table(organiser: Person, event: Event) -> Table:
    """One row for each person who was let in, whether or not their team entered."""
    results = _all_scores(organiser, event)
    by_team = {row.entry.team_id: row for row in results.rows}
    disqualified = dict(Disqualification.objects.filter(team__event=event).values_list("team", "reason"))
    headings = ["student_id", "name", "email", "registration", "team", "disqualified"]
    headings += ["title", "rank", "score", *_criteria(results.criteria)]
    table = []
    for each in entrants.graded(event):
        cells: list[Any] = [each.student_id, each.person.name, each.person.email, each.state, each.team.name]
        cells.append(disqualified.get(each.team_id))
        if row := by_team.get(each.team_id):
            cells += [row.entry.title, row.rank, _number(row.score), *map(_number, row.means)]
        table.append(cells + [None] * (len(headings) - len(cells)))
    return Table(f"{event.slug}-free-routine-people", headings, table)


def scores_table(organiser: Person, event: Event) -> Table:
    """Every score given, counted or not, from which the board can be worked out again."""
    results = _all_scores(organiser, event)
    headings = ["team", "title", "juror", "state", "saved_at", "score", *_criteria(results.criteria)]
    rows = [
        [
            *(row.entry.team.name, row.entry.title, sheet.juror.name, sheet.state, sheet.given.saved_at),
            *(_number(sheet.score), *sheet.points, sheet.given.feedback),
        ]
        for row in results.rows
        for sheet in row.sheets
        if sheet.given
    ]
    return Table(f"{event.slug}-free-routine-scores", [*headings, "feedback"], rows)


def _all_scores(organiser: Person, event: Event) -> Results:
    results = scoreboard.of(event)
    if not results.shows_scores_to(organiser):
        raise PermissionDenied("You are on the jury, so give your own scores first.")
    return results


def _criteria(criteria: list[Criterion]) -> list[str]:
    return [f"{each.name} (weight {each.weight})" for each in criteria]


def _number(score: Decimal | None) -> float | None:
    return None if score is None else float(score)
