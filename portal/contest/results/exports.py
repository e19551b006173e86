"""Boards as data, and the grading sheet."""

from collections.abc import Iterator
from typing import Any

from django.db.models import Count
from django.http import Http404

from accounts.core.exports import Table
from accounts.errors import Refused
from portal.contest.boards import boards, standing
from portal.contest.models import Disqualification, Problem, Stage
from portal.contest.rules import entrants, visibility

BOARD_COLUMNS = ("rank", "team", "seconds", "fastest", "slowest", "speedup", "tied", "provisional")
LABEL_COLUMNS = ("finalist", "sample", "isolated", "verdict")


def board_or_404(problem: Problem, audience: visibility.Audience, stage: str | None) -> boards.Board:
    try:
        return boards.board(problem, audience, stage)
    except Refused as refusal:
        raise Http404(str(refusal)) from refusal


def board_file_name(board: boards.Board) -> str:
    return f"{board.problem.event.slug}-{board.problem.name}-{board.stage}"


def board_json(board: boards.Board) -> dict[str, Any]:
    return {
        "event": board.problem.event.slug,
        "problem": board.problem.name,
        "stage": str(board.stage),
        "provisional": board.is_provisional,
        "frozen_at": board.frozen_at,
        "tolerates_load": board.tolerated_load,
        "unit": board.scoring.unit if board.scoring.has_score else None,
        "clock": board.scoring.clock,
        "gpus": board.gpus or None,
        "rows": [_row(board, row) for row in board.rows],
        "unranked": [_row(board, row) for row in board.unranked],
    }


def board_table(board: boards.Board) -> Table:
    rows = [_cells(board, row) for row in [*board.rows, *board.unranked]]
    count = max((len(row["rounds"]) for row in rows), default=0)
    columns = [
        *BOARD_COLUMNS,
        *LABEL_COLUMNS,
        *_score_column(board),
        *_shape_columns(board),
        *_contender_columns(board),
    ]
    columns += ["late"] if board.problem.has_deadline else []
    return Table(
        board_file_name(board),
        [*columns, *(f"round_{number + 1}" for number in range(count))],
        [
            [*(row[name] for name in columns), *row["rounds"], *[""] * (count - len(row["rounds"]))]
            for row in rows
        ],
    )


def people_table(organiser: visibility.Audience) -> Table:
    """One row for each person who was let in, with their team's results in every problem."""
    event = organiser.event
    headings = ["student_id", "name", "email", "registration", "team", "pseudonym", "disqualified"]
    columns: list[dict[int, Any]] = []
    for problem in organiser.problems():
        headings.append(f"{problem.name}_entries")
        columns.append(dict(problem.submissions.order_by().values_list("team").annotate(count=Count("pk"))))
        for stage in boards.stages(problem, organiser):
            board = boards.board(problem, organiser, stage)
            listed = [row for row in [*board.rows, *board.unranked] if not row.days_late]
            rows = {row.submission.team_id: _cells(board, row) for row in listed}
            verdict = [] if stage == Stage.LIVE else ["verdict"]
            for name in (
                "rank",
                "seconds",
                "speedup",
                *verdict,
                *_score_column(board),
                *_shape_columns(board),
                *_contender_columns(board),
            ):
                headings.append(f"{problem.name}_{stage}_{name}")
                columns.append({team: row[name] for team, row in rows.items()})
    for heading, column in _points_columns(standing.of(organiser)):
        headings.append(heading)
        columns.append(column)
    reasons = dict(Disqualification.objects.filter(team__event=event).values_list("team", "reason"))
    table = [
        [
            *(each.student_id, each.person.name, each.person.email, each.state, each.team.name),
            visibility.pseudonym(each.team) if organiser.as_others().sees_pseudonyms else "",
            reasons.get(each.team_id, ""),
            *(column.get(each.team_id) for column in columns),
        ]
        for each in entrants.graded(event)
    ]
    return Table(f"{event.slug}-grading", headings, table)


def _points_columns(seen: standing.Standing) -> Iterator[tuple[str, dict[int, Any]]]:
    for name, column in seen.tally.columns.items():
        cells = column.cells.items()
        yield f"{name}_points", {team: cell.points for team, cell in cells}
        counted = {team: entry for team, cell in cells if (entry := cell.counted)}
        yield f"{name}_counted_entry", {team: entry.id for team, entry in counted.items()}
        yield f"{name}_days_late", {team: entry.days_late for team, entry in counted.items()}
        if column.terms.report_worth:
            yield f"{name}_report_points", {team: cell.report_points for team, cell in cells}
    if seen.problems:
        yield "total_points", seen.tally.totals
        yield "total_rank", {row.team_id: row.rank for row in seen.rows}


def _score_column(board: boards.Board) -> list[str]:
    return ["score"] if board.scoring.has_score else []


def _shape_columns(board: boards.Board) -> list[str]:
    return ["shape", "node_seconds"] if board.problem.package.manifest.shape.pool else []


def _contender_columns(board: boards.Board) -> list[str]:
    """With further rounds, the times alone no longer explain the order."""
    return ["contender", "first_seconds", "reason"] if board.contenders else []


def _cells(board: boards.Board, row: boards.Row) -> dict[str, Any]:
    return _row(board, row) | {"shape": str(row.result.shape)}


def _row(board: boards.Board, row: boards.Row) -> dict[str, Any]:
    result = row.result
    return {
        "rank": row.rank,
        "team": row.name,
        "seconds": result.seconds,
        "score": board.scoring.score(result.seconds),
        "fastest": min(result.times, default=None),
        "slowest": max(result.times, default=None),
        "rounds": result.times,
        "speedup": round(result.speedup, 3) if result.speedup else None,
        "tied": row.tied,
        "provisional": board.is_provisional,
        "finalist": row.is_finalist,
        "sample": row.submission.team.is_sample,
        "isolated": result.is_isolated,
        "verdict": result.verdict,
        "late": row.days_late > 0,
        "contender": row.first is not None,
        "first_seconds": row.first.seconds if row.first else None,
        "reason": row.reason,
        **({"shape": result.shape.public(), "node_seconds": result.node_seconds} if result.shape else {}),
    }
