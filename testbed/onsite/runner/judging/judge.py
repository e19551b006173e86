"""Judge a job's entries: build them, try the sample and the gates, then time each case in shared rounds."""

from __future__ import annotations

import random
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

from ..building.builder import Build
from ..building.recipes import language_of
from ..distributed.launcher import Launcher
from ..faults import Disturbed, ProblemFault, about_entry
from ..host import contents
from ..host.contents import Content
from ..job import Case, Job, Problem, Progress
from ..sandbox import disturbance
from ..sandbox.executor import Cause, Outcome
from . import feedback, measurements
from .fragments import Overdealt
from .inputs import Input
from .measurements import ACCEPTED, Measurement
from .multi_site import Leader
from .problem_programs import ProblemPrograms
from .validation import UNREPEATABLE, Validator
from .versions import toolchain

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
        try:
            yield
        finally:
            self.spent[on] = round(self.spent[on] + time.monotonic() - began, 6)

    def record(self, measurement: Measurement, where: str) -> None:
        if measurement.verdict != ACCEPTED and self.verdict == ACCEPTED:
            self.verdict, self.detail = measurement.verdict, f"{where}, the program {measurement.failure}."


class Judge:
    def __init__(self, job: Job, problem: Problem, launcher: Launcher, progress: Progress) -> None:
        self.job, self.problem, self.progress = job, problem, progress
        self.leader = Leader(job, launcher.sites.peers) if launcher.sites else None
        progress("preparing", 0, 1)
        self.programs = ProblemPrograms(job, problem, launcher)
        self.order = random.Random(job.order_seed)
        self.entries: list[Entry] = []
        # On a machine that is always busy, more tries would only make each job longer.
        self.retries = min(job.remeasure, TRIES_UNDER_LOAD) if job.tolerates_load else job.remeasure
        self.reference = Entry("", Build(self.programs.reference))
        self.validator = None if job.labels else Validator(job, problem, self.programs)
        self.hashes: dict[Slot, str] = {}
        self.yardstick: dict[str, list[float]] = {}
        self.started, self.waited = time.monotonic(), 0.0

    def run(self) -> dict[str, Any]:
        self._build()
        if self.job.gives_feedback:
            self._sample()
        self._gates()
        for entry in self._still_accepted():
            entry.cases = list(self.problem.cases)
        if self.validator or self._still_accepted():
            self.programs.place_data(self.progress)
        for index in range(len(self.job.seeds)):
            for case in self.problem.cases:
                if self.validator or self._measured_on(case):
                    self.progress("rounds", index, len(self.job.seeds))
                    self._time_yardstick(index, case)
                    self._round((index, case), self._measured_on(case))
        for case in self.problem.cases if self.entries else ():
            self._repeat_slow_rounds(case)
        self.programs.require_data_unchanged()
        reference: dict[str, Any] = {"gates": self.reference.gates, "rounds": self._rounds(self.reference)}
        reference.update(spent=self.reference.spent, yardstick=self.yardstick)
        if self.validator:
            reference["has_one_answer"] = self.validator.finish()
        compiler = self.programs.builder.version(language_of(self.problem.programs["reference"]) or "c")
        return {
            "reference": reference,
            "entries": {entry.label: self._report(entry) for entry in self.entries},
            "toolchain": {"reference": compiler} | toolchain(self.job, self.programs.entry_builder),
            "tolerates_load": self.job.tolerates_load,
            **(self.leader.finish() if self.leader else {}),
        }

    def _still_accepted(self) -> list[Entry]:
        return [entry for entry in self.entries if entry.verdict == ACCEPTED]

    def _measured_on(self, case: Case) -> list[Entry]:
        return [entry for entry in self.entries if case in entry.cases]

    def _build(self) -> None:
        builds = self.programs.entry_builder.entries(self.job, self.progress)
        if self.leader:
            self.progress("barrier", 0, 1)
            builds = self.leader.gather(builds)
        for label, build in builds.items():
            verdict = ACCEPTED if build.program else "build_failed"
            self.entries.append(Entry(label, build, verdict, build.failure))

    def _sample(self) -> None:
        """This comes before any hidden input, so all that an entry prints here may be shown to its author."""
        case, sample = self.problem.untimed, self.programs.sample()
        if not (sample and self._still_accepted()):
            return
        self.progress("sample", 0, 1)
        # The kit's answer may be older than the rule that validation compares it with the reference's.
        whole = self.programs.dealer.whole(sample)
        solution = self.programs.solve(self.programs.reference, case, whole)
        if not solution.outcome.succeeded:
            return
        for entry in self._still_accepted():
            made = self._try(entry, case, sample, solution.output)[-1]
            entry.record(made, "On the public sample")
            entry.feedback = {
                "verdict": made.verdict,
                "failure": made.failure,
                "stdout": feedback.shown(made.outcome.output or contents.start(made.output)),
                "stderr": feedback.shown(made.outcome.errors),
                "checker": feedback.shown(made.checker_message),
            }
            # A launcher or a script turns a signal into an exit status.
            is_signalled = made.outcome.status < 0 or made.outcome.status > 128 or case.shape.type == "mpi"
            if made.outcome.status and not made.outcome.stopped and is_signalled and not self.leader:
                with about_entry(entry.label):
                    source = self.job.folder / "entries" / entry.label
                    entry.feedback["backtrace"] = feedback.backtrace(self.programs, source, whole)

    def _gates(self) -> None:
        problem, kinds = self.problem, self.problem.gates
        if self.validator and self.programs.generator:
            unnamed = [case.kind for case in problem.cases if not (case.name or problem.has_fragments)]
            kinds = [kind for kind in dict.fromkeys([problem.sample, *kinds, *unnamed]) if kind]
        for index, kind in enumerate(kinds):
            if self.entries and not self._still_accepted():
                return
            self.progress("gates", index, len(kinds))
            with self.reference.spending("gates"):
                given, answer = self._gate(kind)
            self.reference.gates.append({"kind": kind, "verdict": ACCEPTED})
            if self.validator:
                self.validator.check_gate(given, answer)
            for entry in self._still_accepted():
                measurement = self._try(entry, problem.untimed, given, answer)[-1]
                entry.gates.append({"kind": kind, "verdict": measurement.verdict})
                entry.record(measurement, f"On the untimed input {kind!r}")

    def _gate(self, kind: str) -> tuple[Input, Content]:
        given = self.programs.generated(kind, self.job.gate_seed)
        if not given.fragments:
            return given, self._run_reference(self.problem.untimed, given, timed=False)[-1].output
        answer = self.programs.generator_of(kind).answer(given)
        if self.validator:
            given = self.programs.dealer.whole(given)
            output = self._run_reference(self.problem.untimed, given, timed=False)[-1].output
            self.validator.check_fragments(given, answer, output)
        return given, answer

    def _time_yardstick(self, index: int, case: Case) -> None:
        """The portal compares these times between jobs. No job can tell that it is slow from start to end."""
        count, has_answer = len(self.job.seeds), case.data and case.data.answer
        if self.job.yardstick_seed and index in (0, count // 2, count - 1) and not has_answer:
            given = self.programs.input_of(case, self.job.yardstick_seed)
            if given.fragments:  # No reference could solve it, so the generator's work stands in.
                seconds = self.programs.dealer.try_one(given)[1]
            else:
                seconds = self._run_reference(case, given, timed=True)[-1].outcome.seconds
            self.yardstick.setdefault(case.name, []).append(round(seconds, 6))

    def _round(self, slot: Slot, entries: list[Entry]) -> None:
        index, case = slot
        with self.reference.spending("rounds"):
            given = self._input(slot)
            answer: Content = given.answer or b""
            if given.fragments:
                answer = self.programs.generator_of(given.kind).answer(given)
                given = self.validator.spot_check(given, answer) if self.validator else given
            elif given.answer is None or self.validator:
                tries = self._run_reference(case, given, timed=True)
                answer = tries[-1].output
                _keep(self.reference, slot, tries)
        if self.validator:
            self.validator.check_round(index, case, given, answer)
        where = f"In round {self._number(index)}" + (f" of the case {case.name!r}" if case.name else "")
        for entry in self.order.sample(entries, len(entries)):
            tries = self._try(entry, case, given, answer, slot)
            _keep(entry, slot, tries)
            entry.record(tries[-1], where)
            if tries[-1].verdict != ACCEPTED:
                entry.cases.remove(case)

    def _number(self, index: int) -> int:
        return self.job.rounds_before + index + 1

    def _input(self, slot: Slot) -> Input:
        given = self.programs.input_of(slot[1], self.job.seeds[slot[0]])
        self._note_hash(slot, given)
        return given

    def _note_hash(self, slot: Slot, given: Input) -> None:
        if given.sha256 and self.hashes.setdefault(slot, given.sha256) != given.sha256:
            raise ProblemFault(UNREPEATABLE)

    def _try(
        self, entry: Entry, case: Case, given: Input, answer: Content, slot: Slot | None = None
    ) -> list[Measurement]:
        """Get an input to the entry's nodes, and measure the entry on it. Only a round has a slot."""
        stage, peers = "rounds" if slot else "gates", self.leader.peers if self.leader else None
        try:
            with self.reference.spending(stage):  # Entries with the same deal share this work.
                if self.leader:
                    self.leader.share(entry.label, given)
                if given.fragments:
                    given = self.programs.dealer.deal(given, self.job.deals[entry.label], peers)
        except Overdealt as refusal:
            tries = [Measurement(Outcome(), "memory_limit", str(refusal))]
        else:
            if slot:
                self._note_hash(slot, given)
            with entry.spending(stage):
                tries = self._measure(entry, case, given, answer, timed=bool(slot))
        tries[-1].nodes = len(peers.members) if peers else case.shape.nodes
        return tries

    def _repeat_slow_rounds(self, case: Case) -> None:
        """A slow reference shows trouble that no process on the node explains, such as a busy hypervisor."""
        slots = [slot for slot in self.reference.rounds if slot[1] == case]
        if len(slots) < 3:
            return
        usual = sorted(slots, key=self._reference_seconds)[(len(slots) - 1) // 2]
        for slot in slots:
            while causes := self._slowdown(slot, usual):
                last_verdicts = [one.rounds[slot][-1].verdict for one in self.entries if slot in one.rounds]
                if "time_limit" in last_verdicts and not self._tolerates(causes):
                    raise _disturbed(causes)  # That entry has missed the later rounds.
                entries = self._measured_on(case)
                for entry in [self.reference, *entries]:
                    entry.rounds[slot][-1].causes += causes
                if not (entries := [entry for entry in entries if self._spend_retry(entry, case, causes)]):
                    break
                self.progress("remeasuring", slot[0], len(self.job.seeds))
                self._round(slot, entries)

    def _reference_seconds(self, slot: Slot) -> float:
        return self.reference.rounds[slot][-1].outcome.seconds

    def _slowdown(self, slot: Slot, usual: Slot) -> list[Cause]:
        """Why a round was slow, unless its input is just harder than that of the `usual` round."""

        def again(of: Slot) -> float:
            return self.programs.solve(self.programs.reference, of[1], self._input(of)).outcome.seconds

        slow, seconds = disturbance.slow_reference, self._reference_seconds
        causes = slow(seconds(slot), seconds(usual))
        if causes and (slow(seconds(slot), again(slot)) or slow(again(usual), seconds(usual))):
            return causes
        return []

    def _run_reference(self, case: Case, given: Input, *, timed: bool) -> list[Measurement]:
        tries = self._measure(self.reference, case, given, b"", timed=timed)
        if tries[-1].verdict != ACCEPTED:
            said = feedback.shown(tries[-1].outcome.errors[-2000:]).strip()
            where = f"on the input {given.kind!r}" + (f" in the case {case.name!r}" if case.name else "")
            raise ProblemFault(f"The reference {tries[-1].failure} {where}.", log=said)
        return tries

    def _measure(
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
                if last.verdict == "time_limit" and self._tolerates(last.causes):
                    # The load won't go away, so the run gets back the time that it is known to have lost.
                    if last.own_seconds >= (1 - disturbance.DELAY_SHARE) * case.limits.seconds:
                        return tries
                    if len(tries) > TRIES_UNDER_LOAD:
                        raise _disturbed(last.causes)
                    stretch = last.outcome.seconds / max(last.own_seconds, last.outcome.seconds / MAX_STRETCH)
                    seconds = case.limits.seconds * stretch * STRETCH_MARGIN
                elif not self._spend_retry(entry, case, last.causes):
                    return tries
                last.forget_output()

    def _tolerates(self, causes: list[Cause]) -> bool:
        return self.job.is_trial or (self.job.tolerates_load and all(one["is_load"] for one in causes))

    def _spend_retry(self, entry: Entry, case: Case, causes: list[Cause]) -> bool:
        """Wait for quiet, and say whether to measure again.

        With no retry left, the job ends as disturbed, unless the site tolerates the causes.
        """
        # On a machine that is always busy, every case would use up its own.
        pool = "" if self.job.tolerates_load or self.job.is_trial else case.name
        entry.retried[pool] += 1
        has_retry = entry.retried[pool] <= self.retries
        if self._tolerates(causes):
            return has_retry
        if not has_retry:
            raise _disturbed(causes)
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
            is_right, made.checker_message = self.programs.check(given, answer, made.output)
            if not is_right:
                return replace(made, verdict="wrong_answer", failure="gave a wrong answer")
        if made.verdict == ACCEPTED and self.problem.is_timed_by_harness:
            return measurements.by_harness(made, solution.reported, timed=timed)
        return made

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
            **({"feedback": entry.feedback} if entry.feedback else {}),
            "gates": entry.gates,
            "spent": entry.spent,
            "rounds": self._rounds(entry),
        }

    def _rounds(self, entry: Entry) -> list[dict[str, Any]]:
        return [
            {
                "round": self._number(index),
                **({"case": case.name} if case.name else {}),
                "seed": self.job.seeds[index],
                "input_sha256": self.hashes.get((index, case), ""),
                **measurements.report(tries),
            }
            for (index, case), tries in entry.rounds.items()
        ]


def _keep(entry: Entry, slot: Slot, tries: list[Measurement]) -> None:
    tries[-1].forget_output()
    entry.rounds.setdefault(slot, []).extend(tries)


def _disturbed(causes: list[Cause]) -> Disturbed:
    return Disturbed(f"The node was not quiet: {measurements.describe_causes(causes)}.")
