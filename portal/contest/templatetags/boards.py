"""What the header, the overview and the boards' templates need."""

import functools
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from django import template
from django.template.defaultfilters import pluralize
from django.template.loader import render_to_string
from django.utils.html import format_html
from django.utils.safestring import SafeString, mark_safe

from portal.contest.boards import boards
from portal.contest.formats import ranking
from portal.contest.formats.lateness import count_days
from portal.contest.formats.scoring import Case, Scoring
from portal.contest.models import Result, Stage, Submission
from portal.contest.results import case_plots, plots
from portal.contest.rules.visibility import Audience

register = template.Library()


@register.simple_tag(takes_context=True)
def reader(context: template.Context) -> Audience:
    request = context.get("request")
    if request is None or not hasattr(request, "user"):
        return Audience.of(None, context["event"])
    return Audience.reading(request, context["event"])


@register.simple_tag(takes_context=True)
def late_tag(context: template.Context, entry: Submission) -> str:
    days = reader(context).deadlines.days_late(entry.problem, entry.team_id, entry.received_at)
    return format_html(' <span class="tag">{} late</span>', count_days(days)) if days else ""


class Cells(NamedTuple):
    """All that board_row.html gets. It is also the cache key, so no reader can be given another's row."""

    name: str
    is_mine: bool
    tied: bool
    is_contender: bool
    is_finalist: bool
    is_sample: bool
    isolation: str  # A label, if the entry wasn't isolated.
    is_provisional: bool
    verdict: str
    seconds: float | None  # None if it failed.
    days_late: int
    score: str  # With its unit. Empty if the problem has none.
    times: tuple[float, ...]
    speedup: float | None
    shape: str  # Empty if the problem has no pool.
    node_seconds: float | None
    link: tuple[str, int] | None  # The event's and the entry's keys.
    checkbox: tuple[int, bool] | None  # The team's key, and whether it is ticked.


@register.simple_tag(takes_context=True)
def board_rows(context: template.Context, board: boards.Board, rows: Iterable[boards.Row]) -> SafeString:
    """The rank is not cached with its row, since a new leader changes every rank."""
    isolation = "network" if board.uses_network and not board.lacks_sandbox else "not isolated"
    links, choosing, slug = context.get("links"), context.get("choosing"), board.problem.event.slug
    scoring, parts = board.scoring, []
    for row in rows:
        entry, result = row.submission, row.result
        cells = Cells(
            row.name,
            row.is_mine,
            row.tied,
            row.first is not None,
            row.is_finalist and board.stage != Stage.FINAL,
            entry.team.is_sample,
            "" if result.is_isolated else isolation,
            board.is_provisional,
            result.verdict,
            result.seconds if row.rank or row.days_late else None,
            row.days_late,
            figure(scoring.score(result.seconds), scoring.unit) if scoring.has_score else "",
            tuple(result.times),
            result.speedup,
            str(result.shape),
            result.node_seconds,
            (slug, entry.pk) if links else None,
            (entry.team_id, entry.team_id in context["ticked"]) if choosing else None,
        )
        start = '<tr class="mine">' if row.is_mine else "<tr>"
        parts.append(f'{start}<td class="number rank">{row.rank or "–"}</td>{_drawn(cells)}</tr>')
    return mark_safe("\n".join(parts))


@functools.lru_cache(maxsize=2048)
def _drawn(row: Cells) -> str:
    span = {"fastest": min(row.times, default=None), "slowest": max(row.times, default=None)}
    return render_to_string("contest/boards/board_row.html", {"row": row, **span})


@register.filter
def figure(score: float | None, unit: str = "") -> str:
    return f"{plots.figure(score)}\u00a0{unit}".rstrip() if isinstance(score, int | float) else "–"


@register.inclusion_tag("contest/entries/cases.html")
def cases(result: Result) -> dict[str, Any]:
    scoring, results = result.scoring, result.case_results
    return {
        "rows": [(one, _own_shape(one.case, scoring)) for one in results],
        "unit": scoring.unit,
        "weights_differ": len({case.weight for case in scoring.cases}) > 1,
        "plots": case_plots.of(results, scoring.unit),
    }


def _own_shape(case: Case, scoring: Scoring) -> str:
    """The parts of a case's shape in which the cases differ."""
    nouns = {"processes": "process", "nodes": "node", "cpus": "CPU", "gpus": "GPU"}
    parts = []
    for field, noun in nouns.items():
        if len({getattr(other, field) for other in scoring.cases}) > 1:
            count = getattr(case, field)
            plural = pluralize(count, "es" if field == "processes" else "s")
            parts.append(f"{count or ('all' if field == 'cpus' else 'no')} {noun}{plural}")
    return ", ".join(parts)


@register.filter
def dots(line: plots.Line, series: int) -> SafeString:
    """A loop in the template would take longer than the rest of the page. The positions are numbers."""
    circles = (
        f'<circle class="series series-{series:d}" cx="{x}%" cy="{y}%" r="3"/>' for x, y in line.points
    )
    return mark_safe("".join(circles))


@register.inclusion_tag("contest/boards/strips.html")
def strips(board: boards.Board, rows: Iterable[boards.Row], *, further: bool = False) -> dict[str, Any]:
    """These rows' times in one series of rounds. A rank's reason stands by the times that decided it."""
    lines = []
    for row in rows:
        own = ranking.Timed(row.result.seconds or 0, row.result.times)
        if further == bool(row.first):
            lines.append((row, own, row.reason))
        elif row.first:
            lines.append((row, row.first, ""))
    if not (lines and board.runoff):
        return {}
    axis = plots.Axis.around([timed for _, timed, _ in lines])
    return {
        "further": further,
        "has_further": bool(board.contenders),
        "rounds": board.runoff.further_rounds if further else board.runoff.rounds,
        "ticks": axis.ticks,
        "lines": [(row, timed.seconds, _strip(axis, timed), reason) for row, timed, reason in lines],
    }


def _strip(axis: plots.Axis, timed: ranking.Timed) -> SafeString:
    """As with `dots`, the positions are numbers. The rounds go from top to bottom, so few hide another."""
    marks = []
    for index, (x, is_beyond) in enumerate(map(axis.mark, timed.times)):
        y, kind = 20 + 60 * (index + 0.5) / len(timed.times), ' class="beyond"' if is_beyond else ""
        marks.append(f'<circle cx="{x}%" cy="{y:.0f}%" r="3"{kind}/>')
    x, _ = axis.mark(timed.seconds)
    return mark_safe("".join(marks) + f'<line class="median" x1="{x}%" x2="{x}%" y1="0" y2="100%"/>')


@register.filter
def wins_needed(rounds: int) -> int:
    return ranking.wins_needed(rounds)


@register.inclusion_tag("contest/boards/rounds_plot.html")
def rounds_plot(times: Sequence[float]) -> dict[str, Any]:
    return {"times": times, "marks": plots.strip(times)}
