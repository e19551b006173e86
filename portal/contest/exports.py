"""Boards as data, the grading sheet, and the final sources."""

import tempfile
import zipfile
from pathlib import PurePosixPath
from typing import IO, Any

from django.db.models import Count
from django.utils.text import slugify

from accounts.exports import csv_bytes
from accounts.models import Event
from portal.contest import audiences, boards, entrants, nominations, runoffs, storage
from portal.contest.models import Disqualification, Stage, Submission

Table = tuple[list[str], list[list[Any]]]
BOARD_COLUMNS = ("rank", "team", "seconds", "fastest", "slowest", "speedup", "tied", "provisional")
LABEL_COLUMNS = ("finalist", "sample", "isolated", "verdict")


def board_json(board: boards.Board) -> dict[str, Any]:
    return {
        "event": board.problem.event.slug,
        "problem": board.problem.name,
        "stage": str(board.stage),
        "provisional": board.is_provisional,
        "frozen_at": board.frozen_at,
        "rows": [_row(board, row) for row in board.rows],
        "unranked": [_row(board, row) for row in board.unranked],
    }


def board_table(board: boards.Board) -> Table:
    rows = [_row(board, row) for row in [*board.rows, *board.unranked]]
    count = max((len(row["rounds"]) for row in rows), default=0)
    columns = [*BOARD_COLUMNS, *LABEL_COLUMNS]
    return (
        [*columns, *(f"round_{number + 1}" for number in range(count))],
        [[*(row[name] for name in columns), *(row["rounds"] or [""] * count)] for row in rows],
    )


def people_table(organiser: audiences.Audience) -> Table:
    """One row for each person who was let in, with their team's results in every problem."""
    event = organiser.event
    headings = ["student_id", "name", "email", "registration", "team", "pseudonym", "disqualified"]
    columns: list[dict[int, Any]] = []
    for problem in organiser.problems():
        headings.append(f"{problem.name}_entries")
        columns.append(dict(problem.submissions.order_by().values_list("team").annotate(count=Count("pk"))))
        for stage in boards.stages(problem, organiser):
            board = boards.board(problem, organiser, stage)
            rows = {row.submission.team_id: _row(board, row) for row in [*board.rows, *board.unranked]}
            for name in ("rank", "seconds", "speedup", *(() if stage == Stage.LIVE else ("verdict",))):
                headings.append(f"{problem.name}_{stage}_{name}")
                columns.append({team: row[name] for team, row in rows.items()})
    reasons = dict(Disqualification.objects.filter(team__event=event).values_list("team", "reason"))
    return headings, [
        [
            *(each.student_id, each.person.name, each.person.email, each.state, each.team.name),
            audiences.pseudonym(each.team) if organiser.as_others().sees_pseudonyms else "",
            reasons.get(each.team_id, ""),
            *(column.get(each.team_id) for column in columns),
        ]
        for each in entrants.graded(event)
    ]


def final_sources(event: Event) -> IO[bytes]:
    """A zip of every team's standing entry, as it was sent: the one in the final, if that is measured."""
    output, index = tempfile.TemporaryFile(), []  # noqa: SIM115  The response closes it.
    with zipfile.ZipFile(output, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for problem in event.problems.all():
            final = runoffs.counting(problem, Stage.FINAL)
            measured = (
                Submission.objects.filter(runoff_entries__runoff=final)
                if final
                else Submission.objects.none()
            )
            standing = nominations.one_per_team(problem.submissions.all(), nominated=True)
            by_team = {
                entry.team_id: (entry, entries is measured)
                for entries in (standing, measured)
                for entry in entries.select_related("team").defer("report")
            }
            for entry, in_final in by_team.values():
                folder = f"{slugify(entry.team.name, allow_unicode=True)[:40] or 'team'}-{entry.pk}"
                path = f"{problem.name}/{folder}/{_safe_name(entry.file_name)}"
                archive.write(storage.path(entry.sha256), path)
                received = entry.received_at.astimezone(event.zone).isoformat()
                index.append(
                    [problem.name, entry.team.name, entry.pk, in_final, received, entry.sha256, path]
                )
        headings = ["problem", "team", "entry", "in_final", "received_at", "sha256", "path"]
        archive.writestr("index.csv", csv_bytes(headings, index))
    output.seek(0)
    return output


def _safe_name(name: str) -> str:
    """A name that unpacks on any system, and stays in its folder."""
    path = PurePosixPath("".join(char if char.isalnum() or char in "._-+" else "_" for char in name))
    return f"{path.stem.strip('.')[:60] or 'entry'}{path.suffix[:12]}"


def _row(board: boards.Board, row: boards.Row) -> dict[str, Any]:
    result = row.result
    return {
        "rank": row.rank,
        "team": row.name,
        "seconds": result.seconds,
        "fastest": result.fastest,
        "slowest": result.slowest,
        "rounds": result.times,
        "speedup": round(result.speedup, 3) if result.speedup else None,
        "tied": row.tied,
        "provisional": board.is_provisional,
        "finalist": row.is_finalist,
        "sample": row.submission.team.is_sample,
        "isolated": result.is_isolated,
        "verdict": result.verdict,
    }
