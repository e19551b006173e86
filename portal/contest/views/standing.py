"""The standing over all problems."""

from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.template.loader import render_to_string
from django.utils.html import escape
from django.utils.safestring import SafeString, mark_safe

from accounts.core.exports import table_response
from accounts.models import Event
from portal.contest.boards import standing
from portal.contest.formats.points import plain
from portal.contest.results import standing_exports
from portal.contest.rules.visibility import Audience

ROWS_PER_PAGE = 100


def page(request: HttpRequest, event: Event) -> HttpResponse:
    audience = Audience.requested(request, event)
    seen = standing.of(audience)
    shown = Paginator(seen.rows, ROWS_PER_PAGE).get_page(request.GET.get("page"))
    lines = seen.memo.get(("lines", shown.number), lambda: {row: _line(seen, row) for row in shown})
    mine = seen.by_team.get(audience.team_id or 0)
    if mine:  # It is added at the end if it belongs on another page.
        lines = lines | {mine: _line(seen, mine, is_mine=True)}
    context = {
        "audience": audience,
        "standing": seen,
        "has_points": bool(seen.problems),  # It saves the header a query.
        "is_preview": audience != Audience.reading(request, event),
        "page": shown,
        "headings": seen.memo.get(("headings", event.slug), lambda: _headings(event, seen)),
        "most": plain(seen.most),
        "lines": mark_safe("\n".join(lines.values())),
    }
    return render(request, "contest/boards/standing.html", context)


def table(request: HttpRequest, event: Event) -> HttpResponse:
    seen = standing.of(Audience.requested(request, event))
    return table_response(request, standing_exports.as_table(event, seen))


def _headings(event: Event, seen: standing.Standing) -> SafeString:
    columns = [(each, plain(seen.tally.columns[each.name].terms.most)) for each in seen.problems]
    return render_to_string("contest/boards/standing_headings.html", {"event": event, "columns": columns})


def _line(seen: standing.Standing, row: standing.Row, *, is_mine: bool = False) -> str:
    """A template would take longer over a page's 2,000 cells than all the rest. Only the name is text."""
    labels = {"your team": is_mine, "tied": row.tied, "sample": row.is_sample}
    tags = "".join(f' <span class="tag">{label}</span>' for label, applies in labels.items() if applies)
    points = seen.tally.points_of(row.team_id).values()
    return (
        ('<tr class="mine">' if is_mine else "<tr>")
        + f'<td class="number rank">{row.rank}</td><th scope="row">{escape(row.name)}{tags}</th>'
        + f"<td><strong>{plain(row.total)}</strong></td>"
        + "".join(f"<td>{plain(each) if each else '–'}</td>" for each in points)
        + "</tr>"
    )
