"""The free routine's board as one reader may see it, and the organiser's sheets."""

from decimal import Decimal
from typing import Any

from portal.contest import entrants
from portal.contest.audiences import Audience
from portal.contest.exports import Table
from portal.contest.free_results import Results, Row
from portal.contest.models import Disqualification

BOARD_COLUMNS = ["rank", "team", "title", "score", "tied", "sample"]


def title_for(audience: Audience, row: Row) -> str:
    """A title would give away whose pseudonym it is, on every board."""
    return "" if audience.sees_pseudonyms and row.entry.team_id != audience.team_id else row.entry.title


def board_json(results: Results, audience: Audience) -> dict[str, Any]:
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


def board_table(results: Results, audience: Audience) -> Table:
    rows = board_json(results, audience)["rows"]
    return (
        [*BOARD_COLUMNS, *_criteria(results)],
        [[*(row[name] for name in BOARD_COLUMNS), *row["means"]] for row in rows],
    )


def people_table(results: Results) -> Table:
    """One row for each person who was let in, whether or not their team entered."""
    event, by_team = results.routine.event, {row.entry.team_id: row for row in results.rows}
    disqualified = dict(Disqualification.objects.filter(team__event=event).values_list("team", "reason"))
    headings = [
        "student_id",
        "name",
        "email",
        "registration",
        "team",
        "disqualified",
        "title",
        "rank",
        "score",
    ]
    headings += _criteria(results)
    table = []
    for each in entrants.graded(event):
        cells: list[Any] = [each.student_id, each.person.name, each.person.email, each.state, each.team.name]
        cells.append(disqualified.get(each.team_id))
        if row := by_team.get(each.team_id):
            cells += [row.entry.title, row.rank, _number(row.score), *map(_number, row.means)]
        table.append(cells + [None] * (len(headings) - len(cells)))
    return headings, table


def scores_table(results: Results) -> Table:
    """Every score given, counted or not, from which the board can be worked out again."""
    return ["team", "title", "juror", "state", "saved_at", "score", *_criteria(results), "feedback"], [
        [
            *(row.entry.team.name, row.entry.title, sheet.juror.name, sheet.state, sheet.given.saved_at),
            *(_number(sheet.score), *sheet.points, sheet.given.feedback),
        ]
        for row in results.rows
        for sheet in row.sheets
        if sheet.given
    ]


def _criteria(results: Results) -> list[str]:
    return [f"{each.name} (weight {each.weight})" for each in results.criteria]


def _number(score: Decimal | None) -> float | None:
    return None if score is None else float(score)
