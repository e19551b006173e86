"""One run of an entry or the reference, with its verdict and the time that counts."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from typing import Any

from ..building.builder import JAVA_OUT_OF_MEMORY, Program
from ..faults import SiteFault
from ..host.contents import Content
from ..job import Limits
from ..sandbox.executor import Cause, Outcome, describe
from .problem_programs import CLOCK_VARIABLE, Solution

ACCEPTED = "accepted"
VERDICTS = {
    "time": "time_limit",
    "memory": "memory_limit",
    "output": "output_limit",
    "scratch": "output_limit",
    "processes": "crashed",
}
SHORTEST_SECONDS = 1e-9


@dataclass
class Measurement:
    outcome: Outcome
    verdict: str = ACCEPTED
    failure: str = ""  # Completes "the program ...". It has nothing that the program printed.
    causes: list[Cause] = field(default_factory=list)  # What disturbed it.
    harness_seconds: float = 0.0
    output: Content = b""
    checker_message: bytes = b""
    nodes: int = 1

    @property
    def seconds(self) -> float:
        return round(self.harness_seconds, 9) or round(self.outcome.seconds, 6)

    @property
    def own_seconds(self) -> float:
        """The process's time without the longest delay that it is known to have suffered."""
        delay: float = max((cause["delay"] for cause in self.causes), default=0)
        return self.outcome.seconds - delay

    def forget_output(self) -> None:
        """A job keeps every measurement until it ends, and outputs can be large."""
        self.output = self.checker_message = b""
        self.outcome = replace(self.outcome, output=b"", errors=b"")


def of_run(program: Program, solution: Solution, stated: Limits, *, is_stretched: bool) -> Measurement:
    """The verdict by how the program ended, before its output is checked."""
    outcome = solution.outcome
    made = Measurement(outcome, causes=list(outcome.causes), output=solution.output)
    if program.argv[0] == "java" and outcome.status == JAVA_OUT_OF_MEMORY and not outcome.stopped:
        return replace(made, verdict="memory_limit", failure="ran out of Java heap space")
    if program.argv[0] != "./solve" and outcome.unstarted:
        raise SiteFault(f"{program.argv[0]} {describe(outcome, stated)}.")
    if outcome.succeeded and is_stretched and made.own_seconds > stated.seconds:
        made.outcome = outcome = replace(outcome, stopped="time")
    if not outcome.succeeded:
        return replace(
            made, verdict=VERDICTS.get(outcome.stopped, "crashed"), failure=describe(outcome, stated)
        )
    return made


def by_harness(made: Measurement, reported: bytes, *, timed: bool = True) -> Measurement:
    """Take the time that the harness reported, or fail the run. The figure isn't quoted: it could be data."""
    try:
        seconds = float(reported)
    except ValueError:
        seconds = math.nan
    if seconds == 0 and not timed:  # A coarse timer sees nothing of a tiny input.
        return made
    if SHORTEST_SECONDS <= seconds <= made.outcome.seconds:
        return replace(made, harness_seconds=seconds)
    what = "a time longer than it ran" if seconds > made.outcome.seconds else "no positive number of seconds"
    return replace(made, verdict="crashed", failure=f"reported {what} in {CLOCK_VARIABLE}")


def report(tries: list[Measurement]) -> dict[str, Any]:
    """A round's figures in result.json. The last try counts."""
    *discarded, kept = tries
    extras = {
        "failure": kept.failure,
        "process_seconds": round(kept.outcome.seconds, 6) if kept.harness_seconds else 0,
        "page_cache": kept.outcome.page_cache,
    }
    return {
        "verdict": kept.verdict,
        "seconds": kept.seconds,
        "nodes": kept.nodes,
        "cpu_seconds": round(kept.outcome.cpu_seconds, 6),
        "wait_seconds": round(kept.outcome.wait_seconds, 6),
        "peak_memory_kb": kept.outcome.peak_memory // 1024,
        "memory_method": kept.outcome.memory_method,
        "remeasured": len(discarded),
        "disturbed": describe_causes([cause for one in tries for cause in one.causes]),
        "clean": not kept.causes,
        "discarded_seconds": [one.seconds for one in discarded],
        **{name: value for name, value in extras.items() if value},
    }


def describe_causes(causes: list[Cause]) -> str:
    return "; ".join(cause["text"] for cause in causes)
