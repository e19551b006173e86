"""Compares a runoff's finished pieces with each other, and joins those that count into one result each."""

import statistics
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from accounts.core import work
from portal.contest.formats import platforms
from portal.contest.judging import estimates, measuring
from portal.contest.models import RunoffPiece
from portal.contest.models.submissions import FaultKind
from testbed.formats.job_results import Fault, Report, Verdict
from testbed.models import Run
from testbed.onsite.runner.sandbox import disturbance

Json = dict[str, Any]
Objections = Iterator[tuple[RunoffPiece, Fault]]
UNBUILT = "built in another job, but not on node"
ISOLATIONS = ("sandbox", "network")  # From the strongest. Any other is weaker.


def findings(run: Run, report: Report) -> Json:
    """The little that `review` needs, so that it doesn't have to read every report again."""
    rounds = (one.stored() for entry in report.entries.values() for one in entry.rounds)
    rounds = (one for one in rounds if one.get("input_sha256"))  # None is made if a deal overfills a node.
    yardstick = {} if report.tolerates_load else report.reference.yardstick
    kept = next(iter(measuring.entry_reports(run.leader, report).values()))
    if kept["shape"]:  # A pool's sites differ, so only jobs that one of them leads can be compared.
        yardstick = {f"{case} {run.leader.site_id}": times for case, times in yardstick.items()}
    return {
        "seconds": estimates.lasted(run),
        "node": report.node,
        "platform": kept["platform"],
        # Of three times, one may be a stray. Of two, each stands for a round.
        "yardstick": {case: statistics.median_high(times) for case, times in yardstick.items() if times},
        "inputs": {f"{one.get('seed')} {one.get('case', '')}": one.get("input_sha256") for one in rounds},
        "built": {label: one.verdict != Verdict.BUILD_FAILED for label, one in report.entries.items()},
    }


def review(series: Sequence[RunoffPiece], earlier: Sequence[RunoffPiece], board: platforms.Platform) -> bool:
    """Whether all the pieces of a series count. Those that don't are set to be measured again, or held."""
    for objections in (
        _unlike(series, earlier, board),
        _slow(series),
        _unbuilt(series, earlier),
        _own_inputs(series),
    ):
        if found := dict(objections):
            for piece, fault in found.items():
                piece.findings = None
                piece.save(update_fields=["findings"])
                measuring.count_fault(work.Lease(piece), fault)
            return False
    return True


def joined(series: Sequence[RunoffPiece]) -> dict[int, Json]:
    """The fields of a Result for each entry's number. A record ends with the piece that it failed in."""
    reports: dict[int, Json] = {}
    for piece in sorted(series, key=lambda piece: piece.rounds_before):
        job = Run.objects.get(pk=piece.run_id or 0).leader
        report = job.report
        assert report
        for key, kept in measuring.entry_reports(job, report).items():
            if len(series) > 1:
                origin = {name: kept[name] for name in ("site", "node", "order_seed")}
                kept |= {part: [one | origin for one in kept[part]] for part in ("rounds", "reference")}
            if key not in reports:
                reports[key] = kept
            elif reports[key]["verdict"] == Verdict.ACCEPTED:
                reports[key] = _continued(reports[key], kept)
    return {key: measuring.result_fields(kept) for key, kept in reports.items()}


def _continued(earlier: Json, later: Json) -> Json:
    def both(name: str) -> str:
        return ", ".join(dict.fromkeys([*earlier[name].split(", "), *later[name].split(", ")]))

    failure = ("verdict", "detail", *(["build"] if later["verdict"] == Verdict.BUILD_FAILED else []))
    weakest = max(earlier["isolation"], later["isolation"], key=lambda one: (*ISOLATIONS, one).index(one))
    return earlier | {
        **{name: later[name] for name in (*failure, "tolerates_load") if name in later},
        **{part: earlier[part] + later[part] for part in ("rounds", "reference")},
        "node": both("node"),
        "site": both("site"),
        "isolation": weakest,
        "platform": earlier["platform"] | later["platform"],
    }


def _found(piece: RunoffPiece, name: str) -> Any:
    assert piece.findings
    return piece.findings[name]


def _unlike(
    series: Sequence[RunoffPiece], earlier: Sequence[RunoffPiece], board: platforms.Platform
) -> Objections:
    """The platform is the live board's if any piece had that, and else that of the most pieces."""
    seen: dict[str, Counter[str]] = defaultdict(Counter)
    for piece in earlier or series:
        for part, value in _found(piece, "platform").items():
            seen[part][value] += 1
    agreed = {
        part: board[part] if board.get(part) in values else values.most_common(1)[0][0]
        for part, values in seen.items()
    }
    for piece in series:
        if changes := platforms.differences(agreed, _found(piece, "platform")):
            message = f"Node {_found(piece, 'node')} is unlike those of the other jobs. {'; '.join(changes)}."
            yield piece, Fault(kind=FaultKind.PLATFORM, message=message)


def _slow(series: Sequence[RunoffPiece]) -> Objections:
    """The runner compares the reference's times within a job. This does the same between jobs."""
    times = defaultdict(list)
    for piece in series:
        for case, seconds in _found(piece, "yardstick").items():
            times[case].append(seconds)
    for piece in series:
        for case, seconds in _found(piece, "yardstick").items():
            for cause in disturbance.slow_reference(seconds, statistics.median_low(times[case])):
                message = f"Node {_found(piece, 'node')} was slow: {cause['text']} on the same input."
                yield piece, Fault(kind=FaultKind.DISTURBED, message=message)


def _unbuilt(series: Sequence[RunoffPiece], earlier: Sequence[RunoffPiece]) -> Objections:
    """An entry is built in each of its jobs, and one broken node must not put it out. Its last try stands."""
    built = {
        label
        for piece in [*earlier, *series]
        for label, is_built in _found(piece, "built").items()
        if is_built
    }
    for piece in series:
        failed = [
            label for label, is_built in _found(piece, "built").items() if label in built and not is_built
        ]
        is_last_try = piece.faults + 1 >= piece.most_faults and UNBUILT in piece.fault_message
        if failed and not is_last_try:
            yield piece, Fault(message=f"Entry {failed[0]} {UNBUILT} {_found(piece, 'node')}.")


def _own_inputs(series: Sequence[RunoffPiece]) -> Objections:
    seen: dict[str, Counter[str]] = defaultdict(Counter)
    for piece in series:
        for name, digest in _found(piece, "inputs").items():
            seen[name][digest] += 1
    for piece in series:
        if any(digest != seen[name].most_common(1)[0][0] for name, digest in _found(piece, "inputs").items()):
            message = "The generator made different inputs from one seed in two jobs."
            yield piece, Fault(kind=FaultKind.PROBLEM, message=message)
