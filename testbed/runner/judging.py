"""Judge a job's entries: build them, pass them through the gates, then time them in interleaved rounds."""

from __future__ import annotations

import random
import statistics
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from . import cgroups, disturbance
from .building import JAVA_OUT_OF_MEMORY, Build, Builder
from .examiner import Case, Examiner
from .execution import Executor, Outcome, describe
from .faults import Fault, ProblemFault, SiteFault
from .job import MB, Job, Problem
from .launching import Launcher

ACCEPTED = "accepted"
VERDICTS = {
    "time": "time_limit",
    "memory": "memory_limit",
    "output": "output_limit",
    "scratch": "output_limit",
    "processes": "crashed",
}
Progress = Callable[[str, int, int], None]


@dataclass
class Measurement:
    outcome: Outcome
    verdict: str
    failure: str = ""
    causes: list[str] = field(default_factory=list)  # What disturbed it.


@dataclass
class Entry:
    label: str
    build: Build
    spare: int  # Extra measurements left.
    verdict: str = ACCEPTED
    detail: str = ""
    gates: list[dict[str, str]] = field(default_factory=list)
    rounds: dict[int, list[Measurement]] = field(default_factory=dict)  # The last of each round counts.


class Judge:
    def __init__(
        self,
        job: Job,
        problem: Problem,
        executor: Executor,
        progress: Progress,
        launcher: Launcher | None = None,
    ) -> None:
        _require_fit(problem)
        self.job, self.problem, self.executor, self.progress = job, problem, executor, progress
        recipe = (problem.flags, problem.build_seconds, problem.limits.memory)
        self.builder = Builder(executor, *recipe)
        self.entry_builder = launcher.builder(*recipe) if launcher else self.builder
        progress("preparing", 0, 1)
        self.examiner = Examiner(job, problem, executor, self.builder, launcher)
        self.order = random.Random(job.order_seed)
        self.entries: list[Entry] = []
        self.reference_gates: list[dict[str, str]] = []
        self.reference_rounds: dict[int, list[Measurement]] = {}
        self.hashes: dict[int, str] = {}

    def run(self) -> dict[str, Any]:
        self._build()
        self._gates()
        for index in range(len(self.job.seeds)):
            if self._standing() or not self.entries:
                self.progress("rounds", index, len(self.job.seeds))
                self._round(index, self._standing())
        self._repeat_slow_rounds()
        return {
            "reference": {"gates": self.reference_gates, "rounds": self._rounds(self.reference_rounds)},
            "entries": {entry.label: self._report(entry) for entry in self.entries},
        }

    def _standing(self) -> list[Entry]:
        return [entry for entry in self.entries if entry.verdict == ACCEPTED]

    def _build(self) -> None:
        for index, label in enumerate(self.job.labels):
            self.progress("building", index, len(self.job.labels))
            with _about(label):
                source = self.job.folder / "entries" / label
                build = self.entry_builder.entry(source, self.executor.work / "entries" / label)
            verdict = ACCEPTED if build.program else "build_failed"
            self.entries.append(Entry(label, build, self.job.remeasure, verdict, build.failure))

    def _gates(self) -> None:
        kinds = self.problem.gates
        if not self.entries:
            kinds = [
                kind for kind in dict.fromkeys([self.problem.sample, *kinds, self.problem.ranked]) if kind
            ]
        for index, kind in enumerate(kinds):
            if self.entries and not self._standing():
                return
            self.progress("gates", index, len(kinds))
            case = self.examiner.generate(kind, self.job.gate_seed)
            answer = self._reference(case).outcome.output
            self.reference_gates.append({"kind": kind, "verdict": ACCEPTED})
            for entry in self._standing():
                measurement = self._measure(entry, case, answer, timed=False)[-1]
                entry.gates.append({"kind": kind, "verdict": measurement.verdict})
                _settle(entry, measurement, f"On the untimed input {kind!r}")

    def _round(self, index: int, entries: list[Entry]) -> None:
        case = self.examiner.generate(self.problem.ranked, self.job.seeds[index])
        if self.hashes.setdefault(index, case.sha256) != case.sha256:
            raise ProblemFault("The generator made two different inputs from one seed.")
        reference = self._reference(case)
        self.reference_rounds.setdefault(index, []).append(reference)
        for entry in self.order.sample(entries, len(entries)):
            measurements = self._measure(entry, case, reference.outcome.output, timed=True)
            entry.rounds.setdefault(index, []).extend(measurements)
            _settle(entry, measurements[-1], f"In round {index + 1}")

    def _repeat_slow_rounds(self) -> None:
        """A slow reference shows trouble that no process on the node explains, such as a busy hypervisor."""
        if len(self.reference_rounds) < 3:
            return
        usual = statistics.median(tries[0].outcome.seconds for tries in self.reference_rounds.values())
        for index, tries in self.reference_rounds.items():
            entries = self._standing()
            while causes := disturbance.slow_reference(tries[-1].outcome.seconds, usual):
                tries[-1].causes += causes
                for entry in entries:
                    entry.rounds[index][-1].causes += causes
                entries = [entry for entry in entries if entry.spare and entry.verdict == ACCEPTED]
                if not entries:
                    break
                for entry in entries:
                    entry.spare -= 1
                self.progress("remeasuring", index, len(self.job.seeds))
                self._round(index, entries)

    def _reference(self, case: Case) -> Measurement:
        watch = disturbance.Watch()
        outcome = self.examiner.answer(case)
        causes = watch.causes()
        if not self.entries and not self.examiner.accepts(case, outcome.output, outcome.output):
            raise ProblemFault(f"The checker refused the reference's output on the input {case.kind!r}.")
        return Measurement(outcome, ACCEPTED, causes=causes)

    def _measure(self, entry: Entry, case: Case, answer: bytes, *, timed: bool) -> list[Measurement]:
        """Measure until undisturbed or out of spares. A disturbance excuses slowness, and nothing else."""
        tries = []
        while True:
            with _about(entry.label):
                tries.append(self._try(entry, case, answer))
            last = tries[-1]
            # An endless entry would spend every spare at the full time limit, so it gets one.
            excused = len(tries) == 1 if last.verdict == "time_limit" else timed and last.verdict == ACCEPTED
            if not (last.causes and excused and entry.spare):
                return tries
            entry.spare -= 1

    def _try(self, entry: Entry, case: Case, answer: bytes) -> Measurement:
        program = entry.build.program
        assert program
        watch = disturbance.Watch()
        outcome = self.examiner.solve(program, case)
        causes = watch.causes() + outcome.causes
        if program.argv[0] == "java" and outcome.status == JAVA_OUT_OF_MEMORY and not outcome.stopped:
            return Measurement(outcome, "memory_limit", "ran out of Java heap space", causes)
        if program.argv[0] != "./solve" and outcome.unstarted:
            raise SiteFault(f"{program.argv[0]} {describe(outcome, self.problem.limits)}.")
        if not outcome.succeeded:
            verdict = VERDICTS.get(outcome.stopped, "crashed")
            return Measurement(outcome, verdict, describe(outcome, self.problem.limits), causes)
        if not self.examiner.accepts(case, answer, outcome.output):
            return Measurement(outcome, "wrong_answer", "gave a wrong answer", causes)
        return Measurement(outcome, ACCEPTED, causes=causes)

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
                "peak_memory_kb": kept.outcome.peak_memory // 1024,
                "memory_method": kept.outcome.memory_method,
                "remeasured": len(discarded),
                "disturbed": "; ".join(cause for one in [*discarded, kept] for cause in one.causes),
                "clean": not kept.causes,
                "discarded_seconds": [round(one.outcome.seconds, 6) for one in discarded],
            }
            for index, (*discarded, kept) in rounds.items()
        ]


def _settle(entry: Entry, measurement: Measurement, where: str) -> None:
    if measurement.verdict != ACCEPTED:
        entry.verdict, entry.detail = measurement.verdict, f"{where}, the program {measurement.failure}."


def _require_fit(problem: Problem) -> None:
    allowed = cgroups.allowance()
    if allowed is not None and allowed < problem.limits.memory:
        raise SiteFault(
            f"The problem allows {problem.limits.memory // MB} MB of memory, and the job was given"
            f" {allowed // MB} MB. Ask the scheduler for more in the site's directives."
        )


@contextmanager
def _about(label: str) -> Iterator[None]:
    try:
        yield
    except Fault as fault:
        fault.entry = label
        raise
