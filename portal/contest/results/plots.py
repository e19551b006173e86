"""Where the marks of the boards' inline SVG plots go. Positions are percentages, as text."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from portal.contest.formats import ranking

Steps = Sequence[tuple[datetime, float]]
STRIP_REACH = 0.25  # A strip spans this share of the median on either side, in every row.


@dataclass(frozen=True)
class Line:
    name: str
    path: str
    points: list[tuple[str, str]]


@dataclass(frozen=True)
class Chart:
    lines: list[Line]
    ticks: list[tuple[str, str]]  # Position and label.
    start: datetime
    end: datetime


@dataclass(frozen=True)
class Axis:
    """A logarithmic scale that several teams' strips share."""

    low: float
    high: float

    @classmethod
    def around(cls, entries: Sequence[ranking.Timed]) -> "Axis":
        """It reaches as far beyond the medians as a strip does, so that a stray round can't squash it."""
        medians = [entry.seconds for entry in entries]
        times = [*medians, *(time for entry in entries for time in entry.times)]
        low = max(min(times), min(medians) / (1 + STRIP_REACH))
        return cls(low / 1.005, min(max(times), max(medians) * (1 + STRIP_REACH)) * 1.005)

    @property
    def ticks(self) -> list[float]:
        return [self.low, math.sqrt(self.low * self.high), self.high]

    def mark(self, seconds: float) -> tuple[str, bool]:
        """Its position, and whether it lies beyond the edge where it is drawn."""
        share = math.log(seconds / self.low) / math.log(self.high / self.low)
        return f"{1 + 98 * max(0, min(1, share)):.1f}", not 0 <= share <= 1


def figure(value: float, digits: int = 4) -> str:
    """To that many significant digits, and with an exponent only where it would be hard to read without."""
    if not 1e-4 <= value < 1e12:
        return f"{value:.{digits}g}"
    return f"{value:,.{max(0, digits - 1 - math.floor(math.log10(value)))}f}"


def strip(times: Sequence[float]) -> list[tuple[str, bool]]:
    """Each round's position around the median, and whether it lies beyond the edge where it is drawn."""
    middle = ranking.median(times) if times else 0
    offsets = [(time / middle - 1) / STRIP_REACH for time in times] if middle else []
    return [(f"{50 + 45 * max(-1, min(1, offset)):.1f}", abs(offset) > 1) for offset in offsets]


def chart(series: Sequence[tuple[str, Steps]], until: datetime) -> Chart | None:
    """Falling staircases on a logarithmic scale, since first tries can be a hundred times slower."""
    points = [point for _, steps in series for point in steps]
    if not points:
        return None
    start = min(at for at, _ in points)
    end = max(until, *(at for at, _ in points), start + timedelta(minutes=1))
    low, high = min(time for _, time in points) / 1.3, max(time for _, time in points) * 1.3

    def x(at: datetime) -> str:
        return f"{1 + 98 * (at - start) / (end - start):.2f}"

    def y(seconds: float) -> str:
        return f"{100 * math.log(high / seconds) / math.log(high / low):.2f}"

    lines = []
    for name, steps in series:
        if spots := [(x(at), y(seconds)) for at, seconds in steps]:
            stairs = "".join(f"H{across}V{down}" for across, down in spots[1:])
            lines.append(Line(name, f"M{spots[0][0]} {spots[0][1]}{stairs}H100", spots))
    ticks = [(y(time), _duration(time)) for time in logarithmic_ticks(low, high)]
    return Chart(lines, ticks, start, end)


def _duration(seconds: float) -> str:
    factor, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    return f"{seconds * factor:g} {unit}"


def logarithmic_ticks(low: float, high: float) -> list[float]:
    powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)))
    for digits in ((1, 1.5, 2, 3, 4, 5, 7), (1, 2, 5), (1,)):
        ticks = [time for power in powers for digit in digits if low <= (time := digit * 10.0**power) <= high]
        if len(ticks) <= 7:
            break
    return ticks
