"""An entry's plots of its cases: score by size, and speed-up and efficiency by CPUs, ranks or GPUs."""

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass

from portal.contest.formats.scoring import Case, CaseResult
from portal.contest.results import plots

Point = tuple[float, float]
Ticks = list[tuple[str, str]]  # Position and label.
ENTRY, REFERENCE, IDEAL = "This entry", "The reference", "Ideal"
STYLES = {ENTRY: 1, REFERENCE: 2, IDEAL: 6}  # The stylesheet's series.
MOST_LABELS = 14  # As many as fit across a phone.


@dataclass(frozen=True)
class Plot:
    title: str
    note: str
    lines: list[tuple[int, plots.Line]]  # Each with its style.
    across: Ticks
    down: Ticks
    has_long_labels: bool = False


def of(results: Sequence[CaseResult], unit: str) -> list[Plot]:
    passed = [one for one in results if one.seconds]
    sized = [one for one in passed if one.case.work]
    by_size = [
        _by_size(group, unit)
        for group in _groups(sized, lambda case: case.shape)
        if len({one.case.work for one in group}) > 1
    ]
    strong = [plot for group in _groups(passed, lambda case: case.input) for plot in _scaling(group)]
    # Where each shape has its own size, the problem is about weak scaling.
    return (by_size + strong) or _scaling(sized)


def _groups(results: Sequence[CaseResult], key: Callable[[Case], Hashable]) -> list[list[CaseResult]]:
    groups: dict[Hashable, list[CaseResult]] = {}
    for one in results:
        groups.setdefault(key(one.case), []).append(one)
    return list(groups.values())


def _by_size(group: list[CaseResult], unit: str) -> Plot:
    """Cases are evenly spaced: on a true scale, sizes around a power of two would cover each other."""
    group = sorted(group, key=lambda one: one.case.work or 0)
    series: dict[str, list[Point]] = {
        name: [
            (index, (one.case.work or 0) / seconds)
            for index, one in enumerate(group)
            if (seconds := _seconds(one, name))
        ]
        for name in (ENTRY, REFERENCE)
    }
    labels = {index: one.case.label for index, one in enumerate(group)}
    note = f"{group[0].case.shape}. The cases are in order of work."
    return _plot(f"{unit} by size", note, series, labels, has_long_labels=True)


def _scaling(group: list[CaseResult]) -> list[Plot]:
    axes: dict[str, Callable[[Case], int]] = {
        "GPUs": lambda case: case.gpus,
        "CPUs": lambda case: case.cpus,
        "processes": lambda case: case.processes,
    }
    noun = max(axes, key=lambda name: len({axes[name](one.case) for one in group} - {0}))
    count = axes[noun]
    group = sorted(
        (one for one in group if count(one.case)), key=lambda one: (count(one.case), one.case.processes)
    )
    if len({count(one.case) for one in group}) < 2:
        return []
    base, *others = group
    parts = {noun: others}
    if len({count(one.case) for one in group}) < len(group):  # The same CPUs are used in two ways.
        threads = [one for one in others if one.case.processes == base.case.processes]
        ranks = [one for one in others if one not in threads]
        if threads and ranks:
            parts = {f"{noun}, with more threads": threads, f"{noun}, with more processes": ranks}
    return [plot for name, part in parts.items() for plot in _curves([base, *part], name, count)]


def _curves(group: list[CaseResult], noun: str, count: Callable[[Case], int]) -> list[Plot]:
    base, is_weak = group[0], len({one.case.input for one in group}) > 1

    def ideal(case: Case) -> float:
        return count(case) / count(base.case)

    def speedups(name: str) -> list[tuple[Case, float]]:
        return [
            (one.case, first / seconds * ((one.case.work or 1) / (base.case.work or 1) if is_weak else 1))
            for one in group
            if (first := _seconds(base, name)) and (seconds := _seconds(one, name))
        ]

    found = {IDEAL: [(one.case, ideal(one.case)) for one in group]} | {
        name: speedups(name) for name in (REFERENCE, ENTRY)
    }

    def series(value: Callable[[Case, float], float]) -> dict[str, list[Point]]:
        return {
            name: [(math.log(count(case)), value(case, speedup)) for case, speedup in points]
            for name, points in reversed(found.items())
        }

    labels = {math.log(count(one.case)): str(count(one.case)) for one in group}
    basis = "work per second" if is_weak else "speed"
    return [
        _plot(
            f"Speed-up by {noun}",
            f"Each program's {basis} over its own in {base.case.label}. Both scales are logarithmic.",
            series(lambda _, speedup: speedup),
            labels,
            suffix="×",
            is_logarithmic=True,
        ),
        _plot(
            f"Efficiency by {noun}",
            "The speed-up as a share of the ideal.",
            series(lambda case, speedup: 100 * speedup / ideal(case)),
            labels,
            suffix="%",
        ),
    ]


def _seconds(result: CaseResult, name: str) -> float | None:
    return result.seconds if name == ENTRY else result.reference_seconds


def _plot(
    title: str,
    note: str,
    series: dict[str, list[Point]],
    labels: dict[int, str] | dict[float, str],
    *,
    suffix: str = "",
    is_logarithmic: bool = False,
    has_long_labels: bool = False,
) -> Plot:
    values = [value for points in series.values() for _, value in points]
    low, high = min(values) / 1.15 if is_logarithmic else 0, max(values) * 1.15
    left, right = min(labels), max(labels)

    def x(place: float) -> str:
        return f"{4 + 92 * (place - left) / ((right - left) or 1):.2f}"

    def y(value: float) -> str:
        share = math.log(high / value) / math.log(high / low) if is_logarithmic else 1 - value / high
        return f"{100 * share:.2f}"

    lines = [
        (STYLES[name], plots.Line(name, "M" + "L".join(map(" ".join, spots)), [] if name == IDEAL else spots))
        for name, points in series.items()
        if (spots := [(x(place), y(value)) for place, value in points])
    ]
    across = [(x(place), label) for place, label in labels.items()][:: -(-len(labels) // MOST_LABELS)]
    ticks = plots.logarithmic_ticks(low, high) if is_logarithmic else _linear_ticks(high)
    down = [(y(tick), f"{tick:g}{suffix}") for tick in ticks]
    return Plot(title, note, lines, across, down, has_long_labels)


def _linear_ticks(high: float) -> list[float]:
    power = 10.0 ** math.floor(math.log10(high / 5))
    step = next(digit * power for digit in (1, 2, 2.5, 5, 10) if high / (digit * power) < 6)
    return [number * step for number in range(int(high / step) + 1)]
