"""The standing as data. It has only ranks, names and points: late days are a team's own affair."""

from typing import Any

from accounts.core.exports import Table
from accounts.models import Event
from portal.contest.boards.standing import Standing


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
                "points": {name: float(each) for name, each in standing.tally.points_of(row.team_id).items()},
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
        [
            [row.rank, row.name, row.total, *standing.tally.points_of(row.team_id).values()]
            for row in standing.rows
        ],
    )
