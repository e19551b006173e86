"""The standing as data. It holds only ranks, names and points: dates and late days are a team's own affair."""

from decimal import Decimal
from typing import Any

from accounts.core.exports import Table
from accounts.models import Event
from portal.contest.boards.standing import Standing
from portal.contest.formats.points import ZERO


def points_of(standing: Standing, team_id: int) -> list[Decimal]:
    """In the order of the standing's problems."""
    cells = (column.cells.get(team_id) for column in standing.tally.columns.values())
    return [cell.points if cell else ZERO for cell in cells]


def as_json(event: Event, standing: Standing) -> dict[str, Any]:
    columns = standing.tally.columns
    return {
        "event": event.slug,
        "frozen_at": standing.frozen_at,
        "problems": [
            {"name": each.name, "title": each.title, "most": float(columns[each.name].terms.most)}
            for each in standing.problems
        ],
        "rows": [
            {
                "rank": row.rank,
                "team": row.name,
                "total": float(row.total),
                "points": dict(zip(columns, map(float, points_of(standing, row.team_id)), strict=True)),
                "tied": row.tied,
                "sample": row.is_sample,
            }
            for row in standing.rows
        ],
    }


def as_table(event: Event, standing: Standing) -> Table:
    return Table(
        f"{event.slug}-standing",
        ["rank", "team", "total", *(f"{name}_points" for name in standing.tally.columns)],
        [[row.rank, row.name, row.total, *points_of(standing, row.team_id)] for row in standing.rows],
    )
