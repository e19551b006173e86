"""Judge a job's entries: build them, try the sample and the gates, then time each case in shared rounds."""

from __future__ import annotations

import random
from typing import Any

from ..building.recipes import language_of
from ..distributed.launcher import Launcher
from ..faults import Disturbed, ProblemFault, about_entry
from ..host import contents
from ..host.contents import Content
from ..job import Case, Job, Problem, Progress
from ..sandbox.executor import Outcome
from . import feedback, measurements
from .fragments import Overdealt
from .inputs import Input
from .measurements import ACCEPTED, Measurement
from .measurer import Entry, Measurer, Slot, disturbed
from .multi_site import Leader
from .problem_programs import ProblemPrograms
from .ready import UNTIMED, Key, ReadySet, Solved
from .slowdowns import Slowdowns
from .validation import UNREPEATABLE, Validator
from .versions import toolchain


class Judge:
    def __init__(self, job: Job, problem: Problem, launcher: Launcher, progress: Progress) -> None:
        self.job, self.problem, self.progress = job, problem, progress
        self.leader = Leader(job, launcher.sites.peers) if launcher.sites else None
        progress("preparing", 0, 1)
        self.programs = ProblemPrograms(job, problem, launcher)
        self.order = random.Random(job.order_seed)
        self.entries: list[Entry] = []
        self.measurer, self.ready = Measurer(self.programs, self.leader), ReadySet(job, self.programs)
        self.reference = self.measurer.reference
        self.slowdowns = Slowdowns(self.measurer, self._input)
        self.validator = None if job.labels or job.prepares else Validator(job, problem, self.programs)
        self.hashes: dict[Slot, str] = {}
        self.yardstick: dict[str, list[float]] = {}
        self.postponed: dict[str, float] = {}

    def run(self) -> dict[str, Any]:
        if self.job.prepares:
            self._prepare()
        else:
            self._judge()
        reference: dict[str, Any] = {"gates": self.reference.gates, "rounds": self._rounds(self.reference)}
        reference.update(spent=self.reference.spent, yardstick=self.yardstick)
        if self.validator:
            reference["has_one_answer"] = self.validator.finish()
        compiler = self.programs.builder.version(language_of(self.problem.programs["reference"]) or "c")
        return {
            "reference": reference,
            "entries": {entry.label: self._report(entry) for entry in self.entries},
            **({"postponed": self.postponed} if self.postponed else {}),
            "toolchain": {"reference": compiler} | toolchain(self.job, self.programs.entry_builder),
            "tolerates_load": self.job.tolerates_load,
            **(self.leader.finish() if self.leader else {}),
        }

    def _prepare(self) -> None:
        """Do all that needs no entry, for the job that will have the same seeds."""
        if self.problem.has_fragments:
            return
        if sample := self.programs.sample():
            self._solved_sample(sample)
        self._gates()
        for case in (case for case in self.problem.cases if not case.data):
            slots = [(index, case) for index in range(len(self.job.seeds))]
            for slot in slots:
                self.progress("rounds", slot[0], len(slots))
                self._round(slot, [])
            for slot in slots:
                if self.slowdowns.causes(slot, self.slowdowns.usual(case)):
                    self._round(slot, [])
        self.ready.save()

    def _judge(self) -> None:
        if self.job.labels:
            self.ready.take()
        self._build()
        if self.job.gives_feedback:
            self._sample()
        self._gates()
        for entry in self._still_accepted():
            entry.cases = list(self.problem.cases)
        if self.validator or self._still_accepted():
            self.programs.place_data(self.progress)
        if self.problem.has_fragments and self._still_accepted():
            self.slowdowns.note_paces(None)
        for index in range(len(self.job.seeds)):
            for case in self.problem.cases:
                if self.validator or self._measured_on(case):
                    self.progress("rounds", index, len(self.job.seeds))
                    self._time_yardstick(index, case)
                    self._round((index, case), self._measured_on(case))
            self._postpone_slow_entries(index + 1)
        for case in self.problem.cases if self.entries else ():
            self._repeat_slow_rounds(case)
        self.programs.require_data_unchanged()

    def _postpone_slow_entries(self, rounds_done: int) -> None:
        """They get no verdict, but an estimate of what they would cost another job."""
        for entry in [entry for entry in self.entries if entry.cases and self.job.patience]:
            left = entry.spent["rounds"] / rounds_done * (len(self.job.seeds) - rounds_done)
            if left > self.job.patience and len(self.entries) > 1:
                self.entries.remove(entry)
                self.postponed[entry.label] = entry.build.seconds + sum(entry.spent.values()) + left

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
        if not (solved := self._solved_sample(sample)):
            return
        for entry in self._still_accepted():
            made = self._try(entry, case, sample, solved.answer)[-1]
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
                    entry.feedback["backtrace"] = feedback.backtrace(self.programs, source, solved.given)

    def _solved_sample(self, sample: Input) -> Solved | None:
        """The kit's answer may be older than the rule that validation compares it with the reference's."""
        key = (UNTIMED, sample.kind, "")
        if found := self.ready.find(key):
            return found
        whole = self.programs.dealer.whole(sample)
        solution = self.programs.solve(self.programs.reference, self.problem.untimed, whole)
        return self._noted(key, Solved(whole, solution.output)) if solution.outcome.succeeded else None

    def _noted(self, key: Key, solved: Solved) -> Solved:
        if self.job.prepares:
            self.ready.add(key, solved)
        return solved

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
                key = (UNTIMED, kind, self.job.gate_seed)
                solved = self.ready.find(key) or self._noted(key, self._gate(kind))
            self.reference.gates.append({"kind": kind, "verdict": ACCEPTED})
            if self.validator:
                self.validator.check_gate(solved.given, solved.answer)
            for entry in self._still_accepted():
                measurement = self._try(entry, problem.untimed, solved.given, solved.answer)[-1]
                entry.gates.append({"kind": kind, "verdict": measurement.verdict})
                entry.record(measurement, f"On the untimed input {kind!r}")

    def _gate(self, kind: str) -> Solved:
        case, given = self.problem.untimed, self.programs.generated(kind, self.job.gate_seed)
        if not given.fragments:
            return Solved(given, self.measurer.run_reference(case, given, timed=False)[-1].output)
        answer = self.programs.generator_of(kind).answer(given)
        if self.validator:
            given = self.programs.dealer.whole(given)
            output = self.measurer.run_reference(case, given, timed=False)[-1].output
            self.validator.check_fragments(given, answer, output)
        return Solved(given, answer)

    def _time_yardstick(self, index: int, case: Case) -> None:
        """The portal compares these times between jobs. No job can tell that it is slow from start to end."""
        count, has_answer = len(self.job.seeds), case.data and case.data.answer
        if self.job.yardstick_seed and index in (0, count // 2, count - 1) and not has_answer:
            if self.problem.has_fragments:
                seconds = self.programs.dealer.pace()
            else:
                given = self.programs.input_of(case, self.job.yardstick_seed)
                seconds = self.measurer.run_reference(case, given, timed=True)[-1].outcome.seconds
            self.yardstick.setdefault(case.name, []).append(round(seconds, 6))

    def _round(self, slot: Slot, entries: list[Entry]) -> None:
        index, case = slot
        with self.reference.spending("rounds"):
            solved = self._solved_round(slot)
        given, answer = solved.given, solved.answer
        if solved.tries:
            _keep(self.reference, slot, solved.tries)
        if self.validator:
            self.validator.check_round(index, case, given, answer)
        where = f"In round {self._number(index)}" + (f" of the case {case.name!r}" if case.name else "")
        for entry in self.order.sample(entries, len(entries)):
            tries = self._try(entry, case, given, answer, slot)
            _keep(entry, slot, tries)
            entry.record(tries[-1], where)
            if tries[-1].verdict != ACCEPTED:
                entry.cases.remove(case)
            if self.slowdowns.lacks_witness(slot, entry):
                with self.reference.spending("rounds"):
                    del self.reference.rounds[slot]
                    _keep(self.reference, slot, self._time_again(case, given))
        if given.fragments and entries:
            with self.reference.spending("rounds"):
                self.slowdowns.note_paces(slot)

    def _solved_round(self, slot: Slot) -> Solved:
        index, case = slot
        key = (case.name, case.kind, self.job.seeds[index])
        if found := self.ready.find(key):
            self._note_hash(slot, found.given)
            if self.slowdowns.may_borrow(slot, found.tries[-1]):
                return found
            return Solved(found.given, found.answer, self._time_again(case, found.given))
        given = self._input(slot)
        if given.fragments:
            answer = self.programs.generator_of(given.kind).answer(given)
            return Solved(self.validator.spot_check(given, answer) if self.validator else given, answer)
        if given.answer is not None and not self.validator:
            return Solved(given, given.answer)
        tries = self.measurer.run_reference(case, given, timed=True)
        return self._noted(key, Solved(given, tries[-1].output, tries))

    def _time_again(self, case: Case, ready: Input) -> list[Measurement]:
        try:
            return self.measurer.run_reference(case, ready, timed=True)
        except ProblemFault as fault:  # If it is the problem's after all, the next job will say so.
            raise Disturbed(f"{fault} It had solved that input in an earlier job.", log=fault.log) from fault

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
                tries = self.measurer.measure(entry, case, given, answer, timed=bool(slot))
        tries[-1].nodes = len(peers.members) if peers else case.shape.nodes
        return tries

    def _repeat_slow_rounds(self, case: Case) -> None:
        usual = self.slowdowns.usual(case)
        for slot in self.slowdowns.witnessed(case):
            while causes := self.slowdowns.causes(slot, usual):
                last_verdicts = [one.rounds[slot][-1].verdict for one in self.entries if slot in one.rounds]
                if "time_limit" in last_verdicts and not self.measurer.tolerates(causes):
                    raise disturbed(causes)  # That entry has missed the later rounds.
                entries = self._measured_on(case)
                for entry in [self.reference, *entries]:
                    if slot in entry.rounds:
                        entry.rounds[slot][-1].causes += causes
                entries = [entry for entry in entries if self.measurer.spend_retry(entry, case, causes)]
                if not entries:
                    break
                self.progress("remeasuring", slot[0], len(self.job.seeds))
                self._round(slot, entries)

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
