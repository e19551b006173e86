"""The `feed` of monitor/graph.html, and the page that draws a task graph from a file."""

from collections.abc import Callable

from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.views.decorators.http import require_POST

from accounts.models import Event
from portal.taskgraph import lines


def respond(request: HttpRequest, read: Callable[[int], bytes], finished: bool) -> HttpResponse:
    """`read(offset)` gives the lines' bytes from there on. `finished` says that no more will come."""
    offset = lines.parse_offset(request.GET.get("offset", "0"))
    if offset is None:
        return JsonResponse({"error": lines.BAD_OFFSET}, status=400)
    return send(lines.read_piece(read(offset), offset, finished))


def send(piece: lines.Piece) -> HttpResponse:
    return JsonResponse(vars(piece), headers={"Cache-Control": "no-store"})


@login_required
def open_file(request: HttpRequest, event: Event) -> HttpResponse:
    """The browser sends a file of the user's own, a piece at a time, and no piece is kept."""
    context = {"piece_bytes": lines.PIECE_BYTES, "window_bytes": lines.WINDOW_BYTES}
    return render(request, "monitor/open_file.html", context)


@login_required
@require_POST
def read_piece(request: HttpRequest, event: Event) -> HttpResponse:
    """`piece` holds the file from `offset` on, and `last` says that it reaches the end."""
    upload = request.FILES.get("piece")
    data = upload.read(lines.WINDOW_BYTES) if upload else b""
    return respond(request, lambda _: data, "last" in request.GET)
