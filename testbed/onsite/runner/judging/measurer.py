"""Measure one program on one input, again and again if need be, until a measurement may count."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from ..building.builder import Build
from ..faults import Disturbed, ProblemFault, about_entry
from ..host.contents import Content
from ..job import Case
from ..sandbox import disturbance
from ..sandbox.executor import Cause
from . import feedback, measurements
from .inputs import Input
from .measurements import ACCEPTED, Measurement
from .multi_site import Leader
from .problem_programs import ProblemPrograms

MIN_QUIET_WAIT_SECONDS = 5
# On a site that tolerates load: the extra tries, and how far one try stretches the time limit.
TRIES_UNDER_LOAD, MAX_STRETCH, STRETCH_MARGIN = 3, 10, 1.25
Slot = tuple[int, Case]  # A round's index, and one of its cases.


@dataclass
class Entry:
    label: str
    build: Build
    verdict: str = ACCEPTED  # Of its first failure.
    detail: str = ""
    feedback: dict[str, str] | None = None
    gates: list[dict[str, str]] = field(default_factory=list)
    rounds: dict[Slot, list[Measurement]] = field(default_factory=dict)  # A round's last measurement counts.
    cases: list[Case] = field(default_factory=list)  # Those that it is still measured on.
    retried: Counter[str] = field(default_factory=Counter)  # Its extra measurements, by case.
    # What its gates and its rounds cost the job, with the sandboxes, the checker or the generator.
    spent: dict[str, float] = field(default_factory=lambda: {"gates": 0, "rounds": 0})

    @contextmanager
    def spending(self, on: str) -> Iterator[None]:
        began = time.monotonic()
        yield
        self.spent[on] = round(self.spent[on] + time.monotonic() - began, 6)

    def record(self, measurement: Measurement, where: str) -> None:
        if measurement.verdict != ACCEPTED and self.verdict == ACCEPTED:
            self.verdict, self.detail = measurement.verdict, f"{where}, the program {measurement.failure}."


class Measurer:
    def __init__(self, programs: ProblemPrograms, leader: Leader | None) -> None:
        self.job = job = programs.job
        self.problem, self.programs, self.leader = programs.problem, programs, leader
        self.reference = Entry("", Build(programs.reference))
        # On a machine that is always busy, more tries would only make each job longer.
        self.retries = min(job.remeasure, TRIES_UNDER_LOAD) if job.tolerates_load else job.remeasure
        self.started, self.waited = time.monotonic(), 0.0

    def run_reference(self, case: Case, given: Input, *, timed: bool) -> list[Measurement]:
        tries = self.measure(self.reference, case, given, b"", timed=timed)
        if tries[-1].verdict != ACCEPTED:
            said = feedback.shown(tries[-1].outcome.errors[-2000:]).strip()
            where = f"on the input {given.kind!r}" + (f" in the case {case.name!r}" if case.name else "")
            raise ProblemFault(f"The reference {tries[-1].failure} {where}.", log=said)
        return tries

    def measure(
        self, entry: Entry, case: Case, given: Input, answer: Content, *, timed: bool
    ) -> list[Measurement]:
        """Measure until the last try may count. A disturbance excuses no crash or wrong answer."""
        tries: list[Measurement] = []
        seconds = case.limits.seconds
        with about_entry(entry.label):
            while True:
                tries.append(last := self._measure_once(entry, case, given, answer, seconds, timed=timed))
                is_slowness = last.verdict == "time_limit" or (timed and last.verdict == ACCEPTED)
                # Shared memory is partly read from the node's total, which another account can move.
                is_doubtful = last.verdict == "memory_limit" and not all(
                    one["is_load"] for one in last.causes
                )
                if not ((last.causes and is_slowness) or is_doubtful):
                    return tries
                if last.verdict == "time_limit" and self.tolerates(last.causes):
                    # The load won't go away, so the run gets back the time that it is known to have lost.
                    if last.own_seconds >= (1 - disturbance.DELAY_SHARE) * case.limits.seconds:
                        return tries
                    if len(tries) > TRIES_UNDER_LOAD:
                        raise disturbed(last.causes)
                    stretch = last.outcome.seconds / max(last.own_seconds, last.outcome.seconds / MAX_STRETCH)
                    seconds = case.limits.seconds * stretch * STRETCH_MARGIN
                elif not self.spend_retry(entry, case, last.causes):
                    return tries
                last.forget_output()

    def tolerates(self, causes: list[Cause]) -> bool:
        return self.job.is_trial or (self.job.tolerates_load and all(one["is_load"] for one in causes))

    def spend_retry(self, entry: Entry, case: Case, causes: list[Cause]) -> bool:
        """Wait for quiet, and say whether to measure again.

        With no retry left, the job ends as disturbed, unless the site tolerates the causes.
        """
        # On a machine that is always busy, every case would use up its own.
        pool = "" if self.job.tolerates_load or self.job.is_trial else case.name
        entry.retried[pool] += 1
        has_retry = entry.retried[pool] <= self.retries
        if self.tolerates(causes):
            return has_retry
        if not has_retry:
            raise disturbed(causes)
        # The more work a job would lose, the longer it pays to keep its node.
        worked = time.monotonic() - self.started - self.waited
        patience = max(MIN_QUIET_WAIT_SECONDS, worked) - self.waited
        self.waited += disturbance.await_quiet(patience, self.programs.executor.gpus)
        return True

    def _measure_once(
        self, entry: Entry, case: Case, given: Input, answer: Content, seconds: float, *, timed: bool
    ) -> Measurement:
        """`seconds` is the case's time limit, or more on a busy site that tolerates load."""
        program = entry.build.program
        assert program
        if self.leader and entry is not self.reference:
            self.leader.announce(entry.label, case.within(seconds))
        solution = self.programs.solve(program, case.within(seconds), given)
        made = measurements.of_run(program, solution, case.limits, is_stretched=seconds > case.limits.seconds)
        if made.verdict == ACCEPTED and entry is not self.reference:
            began = time.monotonic()
            is_right, made.checker_message = self.programs.check(given, answer, made.output)
            if made.output == answer:  # Most entries print this, so its one check is no cost of the first.
                stage, took = "rounds" if timed else "gates", time.monotonic() - began
                entry.spent[stage] -= took
                self.reference.spent[stage] += took
            if not is_right:
                return replace(made, verdict="wrong_answer", failure="gave a wrong answer")
        if made.verdict == ACCEPTED and self.problem.is_timed_by_harness:
            return measurements.by_harness(made, solution.reported, timed=timed)
        return made


def disturbed(causes: list[Cause]) -> Disturbed:
    return Disturbed(f"The node was not quiet: {measurements.describe_causes(causes)}.")
