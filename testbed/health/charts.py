"""A site's readings as the coordinates of small charts."""

import dataclasses
import math
from datetime import datetime, timedelta

from django.utils import timezone

from testbed.health import history
from testbed.models import Reading, Site

# Keyed by the span's name in the URL: a label, and the time that each of the chart's columns covers.
SPANS = {
    "6h": ("6 hours", timedelta(minutes=5)),
    "24h": ("24 hours", timedelta(minutes=20)),
    "7d": ("7 days", timedelta(minutes=140)),
    "30d": ("30 days", timedelta(hours=10)),
}
COLUMNS, COLUMN_WIDTH, HEIGHT = 72, 10, 40
BAR_HEIGHTS = {"ok": HEIGHT, "warning": 26, "down": 14, "unknown": 3}  # So that colour isn't the only sign.
SUMS = ("checks", "down", "warnings", "answered", "load", "busy_nodes", "jobs_waiting")
LINES = {"load": "Load on the front end", "busy_nodes": "Busy nodes", "jobs_waiting": "Our jobs waiting"}


@dataclasses.dataclass(frozen=True)
class Bar:
    x: int
    y: int
    height: int
    state: str
    title: str


@dataclasses.dataclass(frozen=True)
class Line:
    title: str
    outline: str  # SVG paths.
    area: str
    top: int
    peak: float


@dataclasses.dataclass(frozen=True)
class Charts:
    start: datetime
    availability: float | None
    bars: list[Bar]
    lines: list[Line]


def charts(site: Site, span: str) -> Charts:
    step = SPANS[span][1]
    start = history.floor(timezone.now(), step) - (COLUMNS - 1) * step
    columns = [Reading(start=start + number * step) for number in range(COLUMNS)]
    for when, *amounts in site.readings.filter(start__gte=start).values_list("start", *SUMS):
        column = columns[min((when - start) // step, COLUMNS - 1)]
        for name, amount in zip(SUMS, amounts, strict=True):
            setattr(column, name, getattr(column, name) + amount)
    made = sum(column.checks for column in columns)
    return Charts(
        start,
        100 * (1 - sum(column.down for column in columns) / made) if made else None,
        [_bar(number, column) for number, column in enumerate(columns)],
        [_line(title, name, columns) for name, title in LINES.items()],
    )


def _bar(number: int, column: Reading) -> Bar:
    if column.down:
        state, said = "down", f"down at {column.down} of {column.checks} checks"
    elif column.warnings:
        state, said = "warning", f"a warning at {column.warnings} of {column.checks} checks"
    else:
        state, said = ("ok", "healthy") if column.checks else ("unknown", "not checked")
    title = f"From {timezone.localtime(column.start):%d %b, %H:%M %Z}: {said}"
    return Bar(number * COLUMN_WIDTH, HEIGHT - BAR_HEIGHTS[state], BAR_HEIGHTS[state], state, title)


def _line(title: str, name: str, columns: list[Reading]) -> Line:
    means = {
        n: getattr(column, name) / column.answered for n, column in enumerate(columns) if column.answered
    }
    peak = max(means.values(), default=0)
    top, outline, area = max(1, math.ceil(peak)), [], []
    for number, mean in means.items():
        x, y = number * COLUMN_WIDTH, f"{HEIGHT * (1 - mean / top):.1f}"
        outline.append(f"{'L' if number - 1 in means else 'M'}{x} {y}h{COLUMN_WIDTH}")
        area.append(f"M{x} {y}h{COLUMN_WIDTH}V{HEIGHT}H{x}z")
    return Line(title, "".join(outline), "".join(area), top, peak)
