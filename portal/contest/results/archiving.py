"""Fills the results archive. It is made to be handed out, so it holds only what anyone may read."""

import dataclasses
import hashlib
from collections import defaultdict
from datetime import datetime
from typing import Any

from django.core.cache import cache
from django.core.exceptions import PermissionDenied
from django.db.models import Q
from django.http import HttpResponse

from accounts.core import exports
from accounts.models import Team
from portal.contest.boards import boards, standing
from portal.contest.formats import archived_standing, ranking, results_archive
from portal.contest.formats.entry_shapes import EntryShape
from portal.contest.formats.results_archive import Archive, Json
from portal.contest.models import Problem, Rejudge, RejudgedEntry, Runoff, RunoffEntry, Submission
from portal.contest.rules.visibility import Audience

# Only these fields are archived, since a report also names who disturbed a round and quotes sources.
REPORT_FIELDS = ("verdict", "gates", "site", "node", "cpu", "cpus", "isolation", "gate_seed", "order_seed")
# Only some results have these.
OPTIONAL_FIELDS = ("first_seconds", "tolerates_load", "platform", "gpu", "validated_reference")
OPTIONAL_ROUND_FIELDS = ("case", "process_seconds", "page_cache", "site", "node", "order_seed")
ROUND_FIELDS = (
    *("round", "seed", "input_sha256", "verdict", "seconds", "cpu_seconds", "peak_memory_kb"),
    *("memory_method", "discarded_seconds", "clean"),
)
ENTRY_FIELDS = ("pk", "team_id", "phase", "received_at", "sha256", "language", "verdict", "report")
CACHE_SECONDS = 600


def download(audience: Audience) -> HttpResponse:
    content = archive(audience).content
    return exports.download(f"{audience.event.slug}-results.zip", content, "application/zip")


def archive(audience: Audience) -> Archive:
    audience.require_boards()
    event, published_at = audience.event, audience.rules.published_at
    if not (published_at or audience.is_organiser):
        raise PermissionDenied("The archive opens when the results are published.")
    everything = dataclasses.replace(audience, is_organiser=True)
    problems = audience.as_others().problems()
    entries = Submission.objects.filter(problem__in=problems)
    seen = standing.of(everything)
    reported = {team for work in seen.work for team in work.reports}
    entered = Team.objects.filter(Q(pk__in=entries.values("team")) | Q(pk__in=reported)).select_related(
        "disqualification"
    )
    # Numbered in the order of their public names: a team's own number would give away when it registered.
    named = sorted(
        ((audience.as_others().name(team), team.pk, team) for team in entered), key=lambda one: one[:2]
    )
    numbers = {key: number for number, (_, key, _) in enumerate(named, 1)}
    head = {
        "event": {
            "name": event.name,
            "slug": event.slug,
            "time_zone": event.time_zone,
            "published_at": published_at.isoformat() if published_at else None,
        },
        "teams": [
            {
                "id": numbers[key],
                "name": name,
                "sample": team.is_sample,
                "disqualified": hasattr(team, "disqualification"),
            }
            for name, key, team in named
        ],
    }

    version = max(Runoff.objects.filter(problem__event=event).values_list("rules", flat=True), default=0)
    version = version or ranking.RULES

    # Only where there are points, so that archives published before there were any stay the same.
    tail = {"standing": archived_standing.written(seen.tally, numbers)} if seen.problems else {}

    def build() -> Archive:
        body = [
            _problem(each, everything, numbers, version, has_points=each in seen.problems)
            for each in problems
        ]
        return results_archive.pack(head | {"problems": body} | tail, version)

    if not published_at:
        return build()
    # Published samples can't change, so the key needs only what still can.
    deadlines = everything.deadlines
    dates = [(deadlines.dates(each).due_at, sorted(deadlines.extended(each).items())) for each in problems]
    state = repr((head, tail, dates, [(problem.pk, problem.title) for problem in problems]))
    return (
        cache.get_or_set(f"results-{hashlib.sha256(state.encode()).hexdigest()}", build, CACHE_SECONDS)
        or build()
    )


def _problem(
    problem: Problem, audience: Audience, teams: dict[int, int], version: int, *, has_points: bool
) -> Json:
    replaced = defaultdict(list)
    rejudged = RejudgedEntry.objects.filter(rejudge__problem=problem, rejudge__state=Rejudge.State.APPLIED)
    for key, report in rejudged.values_list("submission", "replaced_report").iterator(100):
        if report:
            replaced[key].append(_result(report))
    entries = problem.submissions.filter(team__in=teams).order_by("received_at", "pk")
    measured = problem.runoffs.filter(state__in=[Runoff.State.DONE, Runoff.State.REPLACED]).order_by("pk")
    live = boards.live(problem, audience)

    def results(key: int, verdict: str, report: dict[str, Any]) -> Json:
        result, earlier = _result(report) if verdict else None, replaced.get(key, [])
        # An erased team's failed entry can't be judged again, so it outlives a change of package.
        if result and result["package_sha256"] != problem.package.digest:
            still_earns = {"not_rejudged": True} if has_points else {}
            return {"result": None, "replaced_results": [*earlier, result], **still_earns}
        return {"result": result, "replaced_results": earlier}

    def lateness(team: int, received_at: datetime) -> Json:
        days = audience.deadlines.days_late(problem, team, received_at)
        return {"days_late": days} if days else {}

    due_at = audience.deadlines.dates(problem).due_at

    return {
        "name": problem.name,
        "title": problem.title,
        "package_sha256": problem.package.digest,
        **_scoring(live),
        **({"due_at": due_at.isoformat()} if problem.has_deadline else {}),
        "entries": (
            {
                "id": entry.pk,
                "team": teams[entry.team_id],
                "phase": entry.phase or None,
                "received_at": entry.received_at.isoformat(),
                **lateness(entry.team_id, entry.received_at),
                "sha256": entry.sha256,
                "language": entry.language,
                **results(entry.pk, entry.verdict, entry.report),
            }
            for entry in entries.values_list(*ENTRY_FIELDS, named=True).iterator(100)
        ),
        "live_board": _rows(live, teams),
        "finalists": sorted(
            teams[key] for key in problem.finalists.values_list("team", flat=True) if key in teams
        ),
        "runoffs": [
            {
                "stage": runoff.stage,
                "counts": runoff.state == Runoff.State.DONE,
                "started_at": runoff.started_at.isoformat(),
                "site_closed": runoff.closes_site,
                **(_plan(runoff) if version >= 3 else {}),
                **_scoring(board),
                "entries": [_measured(entry) for entry in runoff.entries.iterator(100)],
                "board": _rows(board, teams),
            }
            for runoff in measured
            for board in [boards.of_runoff(runoff, audience)]
        ],
    }


def _plan(runoff: Runoff) -> Json:
    return {"rounds": runoff.rounds, "further_rounds": runoff.further_rounds, "promoted": runoff.promoted}


def _measured(entry: RunoffEntry) -> Json:
    further = {"further": _result(entry.report)} if entry.is_contender else {}
    return {"id": entry.submission_id, "result": _result(entry.first_report or entry.report), **further}


def _result(report: dict[str, Any]) -> Json:
    names = [*REPORT_FIELDS, *(name for name in OPTIONAL_FIELDS if name in report)]
    shape = EntryShape.read(report.get("shape"))
    return {name: report[name] for name in names} | {
        **({"shape": shape.public()} if shape else {}),
        "package_sha256": report["problem_hash"],
        "compiler": report["build"]["compiler"],
        "rounds": [_round(one) for one in report["rounds"]],
        "reference_rounds": [_round(one) for one in report["reference"]],
    }


def _round(one: Json) -> Json:
    return {
        name: one[name] for name in (*ROUND_FIELDS, *(name for name in OPTIONAL_ROUND_FIELDS if name in one))
    }


def _scoring(board: boards.Board) -> Json:
    """Nothing for a plain problem, so that archives published before there were cases stay the same."""
    return {} if board.scoring.is_plain else {"scoring": board.scoring.stored()}


def _rows(board: boards.Board, teams: dict[int, int]) -> list[Json]:
    return [
        {"rank": row.rank, "team": teams[row.submission.team_id], "seconds": row.result.seconds}
        | ({"score": board.scoring.score(row.result.seconds)} if board.scoring.has_score else {})
        | (
            {"shape": shape.public(), "node_seconds": row.result.node_seconds}
            if (shape := row.result.shape)
            else {}
        )
        for row in board.rows
    ]
