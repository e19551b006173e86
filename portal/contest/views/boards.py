"""Leaderboards, their downloads, and the results archive."""

from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.utils import timezone

from accounts.core.exports import download, table_response
from accounts.models import Event
from accounts.people.permissions import visitor
from portal.contest.boards import boards
from portal.contest.models import Stage
from portal.contest.results import archiving, exports, plots
from portal.contest.rules.visibility import Audience, known_problem

ROWS_PER_PAGE = 100


def leaderboard(request: HttpRequest, event: Event, name: str) -> HttpResponse:
    audience, problem = Audience.requested(request, event), known_problem(visitor(request), event, name)
    is_preview = audience != Audience.reading(request, event)
    wanted = request.GET.get("stage")
    is_hidden = is_preview and wanted in Stage.values and wanted not in boards.stages(problem, audience)
    board = exports.board_or_404(problem, audience, None if is_hidden else wanted)
    # The chart ends where the board does, so that a freeze doesn't look like a time without progress.
    until = min(
        timezone.now(), event.ends_at, board.frozen_at or audience.rules.published_at or event.ends_at
    )
    context = {
        "audience": audience,
        "problem": board.problem,
        "board": board,
        "is_preview": is_preview,
        "hidden_stage": wanted if is_hidden else "",
        "stages": [Stage(stage) for stage in board.stages],
        "page": Paginator(board.rows, ROWS_PER_PAGE).get_page(request.GET.get("page")),
        "chart": plots.chart(boards.history(board, audience), until) if board.stage == Stage.LIVE else None,
    }
    return render(request, "contest/boards/leaderboard.html", context)


def board_csv(request: HttpRequest, event: Event, name: str) -> HttpResponse:
    return table_response(request, exports.board_table(_downloaded(request, event, name)))


def board_json(request: HttpRequest, event: Event, name: str) -> HttpResponse:
    board = _downloaded(request, event, name)
    content = JsonResponse(exports.board_json(board), json_dumps_params={"indent": 1}).content
    return download(f"{exports.board_file_name(board)}.json", content, "application/json")


def archive_page(request: HttpRequest, event: Event) -> HttpResponse:
    audience = Audience.of(visitor(request), event)
    return render(
        request, "contest/boards/archive.html", {"audience": audience, "archive": archiving.archive(audience)}
    )


def archive(request: HttpRequest, event: Event) -> HttpResponse:
    return archiving.download(Audience.of(visitor(request), event))


def _downloaded(request: HttpRequest, event: Event, name: str) -> boards.Board:
    problem = known_problem(visitor(request), event, name)
    return exports.board_or_404(problem, Audience.requested(request, event), request.GET.get("stage"))
