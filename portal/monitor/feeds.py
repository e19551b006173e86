"""The view behind the `feed` of monitor/graph.html."""

from collections.abc import Callable

from django.http import HttpRequest, HttpResponse, JsonResponse

from portal.monitor.lines import BAD_OFFSET, Piece, parse_offset, read_piece


def respond(request: HttpRequest, read: Callable[[int], bytes], finished: bool) -> HttpResponse:
    """`read(offset)` gives the lines' bytes from there on. `finished` says that no more will come."""
    offset = parse_offset(request.GET.get("offset", "0"))
    if offset is None:
        return JsonResponse({"error": BAD_OFFSET}, status=400)
    return send(read_piece(read(offset), offset, finished))


def send(piece: Piece) -> HttpResponse:
    return JsonResponse(vars(piece), headers={"Cache-Control": "no-store"})
