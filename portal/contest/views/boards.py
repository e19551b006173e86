from django.core.paginator import Paginator
from django.http import Http404, HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.utils import timezone

from accounts.errors import Refused
from accounts.exports import csv_response, download
from accounts.models import Event
from accounts.permissions import visitor
from portal.contest import archiving, boards, exports, plots
from portal.contest.audiences import Audience
from portal.contest.models import Stage
from portal.contest.views import problems

ROWS_PER_PAGE = 100


def leaderboard(request: HttpRequest, event: Event, name: str) -> HttpResponse:
    audience, board = _board(request, event, name)
    # The chart ends where the board does, so that a frozen one doesn't pass for a quiet one.
    until = min(
        timezone.now(), event.ends_at, board.frozen_at or audience.rules.published_at or event.ends_at
    )
    context = {
        "audience": audience,
        "problem": board.problem,
        "board": board,
        "stages": [Stage(stage) for stage in board.stages],
        "page": Paginator(board.rows, ROWS_PER_PAGE).get_page(request.GET.get("page")),
        "chart": plots.chart(boards.history(board, audience), until) if board.stage == Stage.LIVE else None,
    }
    return render(request, "contest/leaderboard.html", context)


def board_csv(request: HttpRequest, event: Event, name: str) -> HttpResponse:
    _, board = _board(request, event, name)
    return csv_response(f"{event.slug}-{name}-{board.stage}.csv", *exports.board_table(board))


def board_json(request: HttpRequest, event: Event, name: str) -> HttpResponse:
    _, board = _board(request, event, name)
    content = JsonResponse(exports.board_json(board), json_dumps_params={"indent": 1}).content
    return download(f"{event.slug}-{name}-{board.stage}.json", content, "application/json")


def archive_page(request: HttpRequest, event: Event) -> HttpResponse:
    audience = Audience.of(visitor(request), event)
    return render(
        request, "contest/archive.html", {"audience": audience, "archive": archiving.archive(audience)}
    )


def archive(request: HttpRequest, event: Event) -> HttpResponse:
    content = archiving.archive(Audience.of(visitor(request), event)).content
    return download(f"{event.slug}-results.zip", content, "application/zip")


def audience_of(request: HttpRequest, event: Event) -> Audience:
    audience = Audience.reading(request, event)
    return audience.as_others() if request.GET.get("as") == "others" else audience


def _board(request: HttpRequest, event: Event, name: str) -> tuple[Audience, boards.Board]:
    audience = audience_of(request, event)
    try:
        return audience, boards.board(problems.find(request, event, name), audience, request.GET.get("stage"))
    except Refused as refusal:
        raise Http404(str(refusal)) from refusal
