"""Show that a problem can tell right from wrong. Each check can be waived by its name in problem.toml."""

from __future__ import annotations

import hashlib
import re
import shutil
from pathlib import PurePosixPath

from ..building.builder import Builder
from ..building.recipes import COMPILERS, language_of
from ..faults import ProblemFault
from ..job import Job, Problem
from .problem_programs import Case, ProblemPrograms, failure_of

UNREPEATABLE = "The generator made two different inputs from one seed."
NUMBER = re.compile(rb"(?<!\S)[-+]?[\d.]+(?:[eE][-+]?\d+)?(?!\S)")
EMPTY_PROGRAMS = {".c": "int main(void) { return 0; }\n", ".cpp": "int main() {}\n", ".f90": "end\n"}


class Validator:
    """Checks each input and the reference's answer as they come, since inputs are too large to keep."""

    def __init__(self, job: Job, problem: Problem, programs: ProblemPrograms) -> None:
        self.job, self.problem, self.programs = job, problem, programs
        self.package = job.folder / "problem"
        self.inputs: set[str] = set()  # The ranked ones' hashes.
        self.gate_answers: list[bytes] = []
        self.ranked_answers: list[bytes] = []
        self.has_refused_another = False

    def check_gate(self, case: Case, answer: bytes) -> None:
        self._require_accepted(case, answer)
        self.gate_answers.append(answer)

    def check_round(self, index: int, case: Case, answer: bytes) -> None:
        self._require_accepted(case, answer)
        if index == 0:
            if self.programs.generate(case.kind, self.job.seeds[0]).sha256 != case.sha256:
                raise ProblemFault(UNREPEATABLE)
            self._require_refused(case, answer, "garbage", "garbage", b"banana \xff\x00\n")
            if NUMBER.search(answer):
                self._require_refused(
                    case, answer, "garbage", "nan for every number", NUMBER.sub(b"nan", answer)
                )
        if case.sha256 in self.inputs:
            self._fail("seeds", "The generator made the same ranked input from two seeds.")
        if answer.strip():
            self._require_refused(case, answer, "empty", "an empty output", b"")
        self.inputs.add(case.sha256)
        if not self.has_refused_another:
            others = self._other_answers(answer, is_last=index == len(self.job.seeds) - 1)
            self.has_refused_another = any(not self._accepts(case, answer, other) for other in others)
        self.ranked_answers.append(answer)

    def finish(self, entry_builder: Builder) -> bool:
        """Returns whether all the ranked inputs had one answer, as can happen if the answer is yes or no."""
        answers = self.ranked_answers
        if answers and not any(answer.strip() for answer in answers):
            self._fail("empty", "The reference printed nothing on any ranked input. It gets a file's path.")
        has_one_answer = len({_words(answer) for answer in answers}) == 1
        if len(answers) > 1 and not self.has_refused_another:
            if len({_words(answer) for answer in answers + self.gate_answers}) == 1:
                self._fail("other_answer", "Every input has the same answer, so an entry need only print it.")
            else:
                self._fail("other_answer", "The checker accepted the answer to another input.")
        self._check_sample()
        self._check_build(entry_builder)
        return has_one_answer

    def _other_answers(self, answer: bytes, *, is_last: bool) -> list[bytes]:
        """Wrong answers to try the checker on: those of other ranked inputs, or failing that, of gates."""
        others = [other for other in self.ranked_answers if _words(other) != _words(answer)]
        if is_last and not others:
            return [other for other in self.gate_answers if _words(other) != _words(answer)]
        return others

    def _check_sample(self) -> None:
        kit = self.package / "kit"
        sample = kit / f"sample{PurePosixPath(self.problem.file_name).suffix}"
        if "sample" in self.problem.waived or not (sample.is_file() and (kit / "sample.answer").is_file()):
            return
        content, stated = sample.read_bytes(), (kit / "sample.answer").read_bytes()
        case = Case(f"kit/{sample.name}", content, hashlib.sha256(content).hexdigest())
        outcome = self.programs.solve(self.programs.reference, case, self.programs.untimed_limits)
        if not outcome.succeeded:
            raise failure_of("reference", case.kind, outcome, self.programs.untimed_limits)
        # Both ways round: a checker that is given an empty answer may well accept anything.
        if not (self._accepts(case, stated, outcome.output) and self._accepts(case, outcome.output, stated)):
            printed = outcome.output[:2000].decode(errors="replace").replace("\0", "")
            message = f"On {case.kind}, the reference doesn't give what kit/sample.answer says."
            self._fail("sample", message, log=f"It printed:\n{printed}" if printed else "It printed nothing.")

    def _check_build(self, builder: Builder) -> None:
        """An entry is built without the package's files, so the flags must not need them."""
        if "build" in self.problem.waived or self.job.shape.type == "java":
            return
        reference, work = self.package / self.problem.programs["reference"], builder.executor.work
        is_compiled = language_of(reference.name) in COMPILERS
        if is_compiled:
            (work / "alone").mkdir()
            shutil.copy(reference, work / "alone")
            if builder.entry(work / "alone", work / "alone-built").program:
                return
        # The reference may need the files around it, so try the flags on a program that does nothing.
        suffix = reference.suffix if is_compiled else ".c"
        (work / "minimal").mkdir()
        (work / "minimal" / f"entry{suffix}").write_text(EMPTY_PROGRAMS[suffix])
        build = builder.entry(work / "minimal", work / "minimal-built")
        if not build.program:
            message = "An entry doesn't build with the flags in [build]. It has none of the package's files."
            self._fail("build", message, log=f"{build.command}\n{build.log}")

    def _require_accepted(self, case: Case, answer: bytes) -> None:
        if not self.programs.accepts(case, answer, answer):
            raise ProblemFault(f"The checker refused the reference's output on the input {case.kind!r}.")

    def _require_refused(self, case: Case, answer: bytes, check: str, what: str, output: bytes) -> None:
        if check not in self.problem.waived and self._accepts(case, answer, output, what):
            self._fail(check, f"The checker accepted {what} on the input {case.kind!r}.")

    def _accepts(self, case: Case, answer: bytes, output: bytes, what: str = "another output") -> bool:
        try:
            return self.programs.accepts(case, answer, output)
        except ProblemFault as fault:
            message = f"{fault} It was given {what}, and has to exit 0 or 42 whatever the output."
            raise ProblemFault(message, log=fault.log) from fault

    def _fail(self, check: str, message: str, log: str = "") -> None:
        if check not in self.problem.waived:
            advice = f'If that is right for this problem, add "{check}" to validation.waive.'
            raise ProblemFault(f"{message} {advice}", log=log)


def _words(answer: bytes) -> bytes:
    return b" ".join(answer.split())
