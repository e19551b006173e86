"""Judge a job's entries: build them, pass them through the gates, then time them in interleaved rounds."""

from __future__ import annotations

import random
import time
from dataclasses import dataclass, field, replace
from typing import Any

from ..building.builder import JAVA_OUT_OF_MEMORY, Build, Builder, Program
from ..building.recipes import language_of
from ..distributed.launcher import Launcher
from ..faults import Disturbed, ProblemFault, SiteFault, about_entry
from ..job import Job, Limits, Problem, Progress
from ..sandbox import disturbance
from ..sandbox.executor import Cause, Outcome, describe
from .multi_site import Leader
from .problem_programs import Case, ProblemPrograms, failure_of
from .validation import UNREPEATABLE, Validator
from .versions import toolchain

ACCEPTED = "accepted"
VERDICTS = {
    "time": "time_limit",
    "memory": "memory_limit",
    "output": "output_limit",
    "scratch": "output_limit",
    "processes": "crashed",
}
MIN_QUIET_WAIT_SECONDS = 5
# On a site that tolerates load: the extra tries, and how far one try stretches the time limit.
TRIES_UNDER_LOAD, MAX_STRETCH, STRETCH_MARGIN = 3, 10, 1.25


@dataclass
class Measurement:
    outcome: Outcome
    verdict: str
    failure: str = ""
    causes: list[Cause] = field(default_factory=list)  # What disturbed it.


@dataclass
class Entry:
    label: str
    build: Build
    retries: int  # Extra measurements left.
    verdict: str = ACCEPTED
    detail: str = ""
    gates: list[dict[str, str]] = field(default_factory=list)
    rounds: dict[int, list[Measurement]] = field(default_factory=dict)  # A round's last measurement counts.


class Judge:
    def __init__(self, job: Job, problem: Problem, launcher: Launcher, progress: Progress) -> None:
        self.job, self.problem, self.launcher, self.progress = job, problem, launcher, progress
        recipe = (problem.flags, problem.build_seconds, problem.limits.memory)
        self.builder, self.entry_builder = Builder(launcher.executor, *recipe), launcher.builder(*recipe)
        self.leader = Leader(job, launcher.sites.peers) if launcher.sites else None
        progress("preparing", 0, 1)
        self.programs = ProblemPrograms(job, problem, self.builder, launcher)
        self.order = random.Random(job.order_seed)
        self.entries: list[Entry] = []
        # On a machine that is always busy, more tries would only make each job longer.
        self.retries = min(job.remeasure, TRIES_UNDER_LOAD) if job.tolerates_load else job.remeasure
        self.reference = Entry("", Build(self.programs.reference), self.retries)
        self.validator = None if job.labels else Validator(job, problem, self.programs)
        self.hashes: dict[int, str] = {}
        self.started, self.waited = time.monotonic(), 0.0

    def run(self) -> dict[str, Any]:
        self._build()
        self._gates()
        for index in range(len(self.job.seeds)):
            if self._still_accepted() or not self.entries:
                self.progress("rounds", index, len(self.job.seeds))
                self._round(index)
        self._repeat_slow_rounds()
        reference: dict[str, Any] = {
            "gates": self.reference.gates,
            "rounds": self._rounds(self.reference.rounds),
        }
        if self.validator:
            reference["has_one_answer"] = self.validator.finish(self.entry_builder)
        compiler = self.builder.version(language_of(self.problem.programs["reference"]) or "c")
        return {
            "reference": reference,
            "entries": {entry.label: self._report(entry) for entry in self.entries},
            "toolchain": {"reference": compiler} | toolchain(self.job, self.entry_builder),
            "tolerates_load": self.job.tolerates_load,
            **(self.leader.finish() if self.leader else {}),
        }

    def _still_accepted(self) -> list[Entry]:
        return [entry for entry in self.entries if entry.verdict == ACCEPTED]

    def _build(self) -> None:
        builds = self.entry_builder.entries(self.job, self.progress)
        if self.leader:
            self.progress("barrier", 0, 1)
            builds = self.leader.gather(builds)
        for label, build in builds.items():
            verdict = ACCEPTED if build.program else "build_failed"
            self.entries.append(Entry(label, build, self.retries, verdict, build.failure))

    def _gates(self) -> None:
        kinds = self.problem.gates
        if not self.entries:
            kinds = [
                kind for kind in dict.fromkeys([self.problem.sample, *kinds, self.problem.ranked]) if kind
            ]
        for index, kind in enumerate(kinds):
            if self.entries and not self._still_accepted():
                return
            self.progress("gates", index, len(kinds))
            case = self.programs.generate(kind, self.job.gate_seed)
            answer = self._run_reference(case, timed=False)[-1].outcome.output
            self.reference.gates.append({"kind": kind, "verdict": ACCEPTED})
            if self.validator:
                self.validator.check_gate(case, answer)
            for entry in self._still_accepted():
                measurement = self._measure(entry, case, answer, timed=False)[-1]
                entry.gates.append({"kind": kind, "verdict": measurement.verdict})
                _record_failure(entry, measurement, f"On the untimed input {kind!r}")

    def _round(self, index: int, entries: list[Entry] | None = None) -> None:
        case = self._case(index)
        answers = self._run_reference(case, timed=True)
        self.reference.rounds.setdefault(index, []).extend(answers)
        answer = answers[-1].outcome.output
        if self.validator:
            self.validator.check_round(index, case, answer)
        entries = self._still_accepted() if entries is None else entries
        for entry in self.order.sample(entries, len(entries)):
            measurements = self._measure(entry, case, answer, timed=True)
            entry.rounds.setdefault(index, []).extend(measurements)
            _record_failure(entry, measurements[-1], f"In round {index + 1}")

    def _case(self, index: int) -> Case:
        case = self.programs.generate(self.problem.ranked, self.job.seeds[index])
        if self.hashes.setdefault(index, case.sha256) != case.sha256:
            raise ProblemFault(UNREPEATABLE)
        return case

    def _repeat_slow_rounds(self) -> None:
        """A slow reference shows trouble that no process on the node explains, such as a busy hypervisor."""
        rounds = self.reference.rounds
        if len(rounds) < 3 or not self.entries:
            return
        usual = sorted(rounds, key=self._reference_seconds)[(len(rounds) - 1) // 2]
        for index in rounds:
            while causes := self._slowdown(index, usual):
                last_verdicts = [one.rounds[index][-1].verdict for one in self.entries if index in one.rounds]
                if "time_limit" in last_verdicts and not self._tolerates(causes):
                    raise _disturbed(causes)  # That entry has missed the later rounds.
                entries = self._still_accepted()
                for entry in [self.reference, *entries]:
                    entry.rounds[index][-1].causes += causes
                if not (entries := [entry for entry in entries if self._spend_retry(entry, causes)]):
                    break
                self.progress("remeasuring", index, len(self.job.seeds))
                self._round(index, entries)

    def _reference_seconds(self, index: int) -> float:
        return self.reference.rounds[index][-1].outcome.seconds

    def _slowdown(self, index: int, usual: int) -> list[Cause]:
        """Why a round was slow, unless its input is just harder than that of the `usual` round."""

        def again(of: int) -> float:
            return self._measure_once(
                self.reference, self._case(of), b"", self.problem.limits
            ).outcome.seconds

        slow, seconds = disturbance.slow_reference, self._reference_seconds
        causes = slow(seconds(index), seconds(usual))
        if causes and (slow(seconds(index), again(index)) or slow(again(usual), seconds(usual))):
            return causes
        return []

    def _run_reference(self, case: Case, *, timed: bool) -> list[Measurement]:
        tries = self._measure(self.reference, case, b"", timed=timed)
        if tries[-1].verdict != ACCEPTED:
            raise failure_of("reference", case.kind, tries[-1].outcome, self.problem.limits)
        return tries

    def _measure(self, entry: Entry, case: Case, answer: bytes, *, timed: bool) -> list[Measurement]:
        """Measure until the last try may count. A disturbance excuses no crash or wrong answer."""
        tries: list[Measurement] = []
        limits = self.problem.limits
        with about_entry(entry.label):
            while True:
                tries.append(last := self._measure_once(entry, case, answer, limits))
                is_slowness = last.verdict == "time_limit" or (timed and last.verdict == ACCEPTED)
                # Shared memory is partly read from the node's total, which another account can move.
                is_doubtful = last.verdict == "memory_limit" and not all(
                    one["is_load"] for one in last.causes
                )
                if not ((last.causes and is_slowness) or is_doubtful):
                    return tries
                if last.verdict == "time_limit" and self._tolerates(last.causes):
                    # The load won't go away, so the run gets back the time that it is known to have lost.
                    own = _own_seconds(last.outcome, last.causes)
                    if own >= (1 - disturbance.DELAY_SHARE) * self.problem.limits.seconds:
                        return tries
                    if len(tries) > TRIES_UNDER_LOAD:
                        raise _disturbed(last.causes)
                    stretch = last.outcome.seconds / max(own, last.outcome.seconds / MAX_STRETCH)
                    limits = replace(limits, seconds=self.problem.limits.seconds * stretch * STRETCH_MARGIN)
                elif not self._spend_retry(entry, last.causes):
                    return tries

    def _tolerates(self, causes: list[Cause]) -> bool:
        return self.job.tolerates_load and all(cause["is_load"] for cause in causes)

    def _spend_retry(self, entry: Entry, causes: list[Cause]) -> bool:
        """Wait for quiet, and say whether to measure again.

        With no retry left, the job ends as disturbed, unless the site tolerates the causes.
        """
        if self._tolerates(causes):
            entry.retries -= 1
            return entry.retries >= 0
        if entry.retries <= 0:
            raise _disturbed(causes)
        entry.retries -= 1
        # The more work a job would lose, the longer it pays to keep its node.
        worked = time.monotonic() - self.started - self.waited
        self.waited += disturbance.await_quiet(max(MIN_QUIET_WAIT_SECONDS, worked) - self.waited)
        return True

    def _measure_once(self, entry: Entry, case: Case, answer: bytes, limits: Limits) -> Measurement:
        program = entry.build.program
        assert program
        outcome = self._run_watched(entry.label, program, case, limits)
        causes, stated = list(outcome.causes), self.problem.limits
        if program.argv[0] == "java" and outcome.status == JAVA_OUT_OF_MEMORY and not outcome.stopped:
            return Measurement(outcome, "memory_limit", "ran out of Java heap space", causes)
        if program.argv[0] != "./solve" and outcome.unstarted:
            raise SiteFault(f"{program.argv[0]} {describe(outcome, stated)}.")
        if not outcome.succeeded:
            verdict = VERDICTS.get(outcome.stopped, "crashed")
            return Measurement(outcome, verdict, describe(outcome, stated), causes)
        is_stretched = limits.seconds > stated.seconds
        if is_stretched and _own_seconds(outcome, causes) > stated.seconds:
            too_slow = replace(outcome, stopped="time")
            return Measurement(too_slow, "time_limit", describe(too_slow, stated), causes)
        if entry is not self.reference and not self.programs.accepts(case, answer, outcome.output):
            return Measurement(outcome, "wrong_answer", "gave a wrong answer", causes)
        return Measurement(outcome, ACCEPTED, causes=causes)

    def _run_watched(self, label: str, program: Program, case: Case, limits: Limits) -> Outcome:
        if self.launcher.is_distributed and program is not self.programs.reference:
            if self.leader:
                self.leader.announce(label, case, limits)
            return self.programs.solve(program, case, limits)  # Each node watches its own part.
        watch = disturbance.Watch()
        outcome = self.programs.solve(program, case, limits)
        return replace(outcome, causes=watch.causes(outcome, len(self.launcher.executor.cpus)))

    def _report(self, entry: Entry) -> dict[str, Any]:
        build = entry.build
        return {
            "verdict": entry.verdict,
            "detail": entry.detail,
            "build": {
                "command": build.command,
                "compiler": build.compiler,
                "log": build.log,
                "seconds": round(build.seconds, 6),
            },
            "gates": entry.gates,
            "rounds": self._rounds(entry.rounds),
        }

    def _rounds(self, rounds: dict[int, list[Measurement]]) -> list[dict[str, Any]]:
        return [
            {
                "round": index + 1,
                "seed": self.job.seeds[index],
                "input_sha256": self.hashes[index],
                "verdict": kept.verdict,
                "seconds": round(kept.outcome.seconds, 6),
                "cpu_seconds": round(kept.outcome.cpu_seconds, 6),
                "wait_seconds": round(kept.outcome.wait_seconds, 6),
                "peak_memory_kb": kept.outcome.peak_memory // 1024,
                "memory_method": kept.outcome.memory_method,
                "remeasured": len(discarded),
                "disturbed": _describe_causes([cause for one in [*discarded, kept] for cause in one.causes]),
                "clean": not kept.causes,
                "discarded_seconds": [round(one.outcome.seconds, 6) for one in discarded],
            }
            for index, (*discarded, kept) in rounds.items()
        ]


def _own_seconds(outcome: Outcome, causes: list[Cause]) -> float:
    """The run's time without the longest delay that it is known to have suffered."""
    delay: float = max((cause["delay"] for cause in causes), default=0)
    return outcome.seconds - delay


def _describe_causes(causes: list[Cause]) -> str:
    return "; ".join(cause["text"] for cause in causes)


def _disturbed(causes: list[Cause]) -> Disturbed:
    return Disturbed(f"The node was not quiet: {_describe_causes(causes)}.")


def _record_failure(entry: Entry, measurement: Measurement, where: str) -> None:
    if measurement.verdict != ACCEPTED:
        entry.verdict, entry.detail = measurement.verdict, f"{where}, the program {measurement.failure}."
