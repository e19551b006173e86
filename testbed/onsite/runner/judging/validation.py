"""Show that a problem can tell right from wrong. Each check can be waived by its name in problem.toml."""

from __future__ import annotations

import hashlib
import re
import shutil
from collections import defaultdict
from dataclasses import dataclass, field, replace

from ..building.recipes import language_of
from ..faults import ProblemFault
from ..host import contents
from ..host.contents import Content
from ..job import MB, Case, Job, Problem
from . import dealing, fragments
from .fragment_maker import footprint
from .inputs import Input, failure_of
from .problem_programs import ProblemPrograms

UNREPEATABLE = "The generator made two different inputs from one seed."
SPOT_CHECKED = 4  # Fragments of each ranked input.
NUMBER = re.compile(rb"(?<!\S)[-+]?[\d.]+(?:[eE][-+]?\d+)?(?!\S)")
EMPTY_PROGRAMS = {".c": "int main(void) { return 0; }\n", ".cpp": "int main() {}\n", ".f90": "end\n"}


@dataclass
class Tally:
    """What the rounds of one case have shown so far."""

    inputs: set[str] = field(default_factory=set)  # Their hashes.
    answers: list[bytes] = field(default_factory=list)  # Of a very large answer, only the start.
    has_refused_another: bool = False


class Validator:
    """Checks each input and the reference's answer as they come, since inputs are too large to keep."""

    def __init__(self, job: Job, problem: Problem, programs: ProblemPrograms) -> None:
        self.job, self.problem, self.programs = job, problem, programs
        self.package, self.sample = programs.package, programs.sample()
        # Without a generator there are no gates, and the sample has the only other answer.
        self.gate_answers = [self.sample.answer or b""] if self.sample and not programs.generator else []
        self.tallies: dict[Case, Tally] = defaultdict(Tally)
        self.answerer = "the generator's answer" if problem.has_fragments else "the reference's output"

    def check_fragments(self, given: Input, answer: Content, output: Content) -> None:
        """`given` is a small input with all its fragments, and `output` is the reference's."""
        if not self._accepts(given, answer, output):
            said = [contents.start(one)[:1000].decode(errors="replace") for one in (answer, output)]
            raise ProblemFault(
                f"On the input {given.kind!r}, the reference doesn't give the generator's answer.",
                log="The generator printed:\n{}\nThe reference printed:\n{}".format(*said).replace("\0", ""),
            )
        self.programs.dealer.forget()
        if self.programs.dealer.whole(self.programs.generate(given.kind, given.seed)).sha256 != given.sha256:
            raise ProblemFault(UNREPEATABLE)

    def spot_check(self, given: Input, answer: Content) -> Input:
        """No one node can make a ranked input in fragments. So a few, and its answer, stand for it."""
        ranks, limit = self.problem.most_ranks, self.problem.most_dealt
        each = -(-given.fragments // ranks)
        count, owners = min(each, SPOT_CHECKED), fragments.listed(dealing.owners(given.fragments, ranks))
        numbers = [index * (given.fragments - 1) // max(count - 1, 1) for index in range(count)]
        share = self.programs.dealer.make(given, numbers, owners)
        sizes = ((share.content.path / str(number)).stat().st_size for number in numbers)
        if share.is_over or footprint(min(sizes)) * each > limit:
            raise ProblemFault(
                f"The input {given.kind!r} is too large. Even on {ranks} node{'s' * (ranks > 1)}, the most"
                f" that a run can have, a node would be dealt more than limits.input_mb, {limit // MB} MB."
            )
        digest = hashlib.sha256(b"%d %x " % (given.fragments, share.sum) + contents.start(answer))
        return replace(given, sha256=digest.hexdigest(), owners=owners)

    def check_gate(self, given: Input, answer: Content) -> None:
        self._require_accepted(given, answer)
        self.gate_answers.append(contents.start(answer))

    def check_round(self, index: int, case: Case, given: Input, output: Content) -> None:
        """Entries are judged by a stored answer if there is one, which may be just a digest of `output`."""
        tally, text = self.tallies[case], contents.start(output)
        answer = output if given.answer is None else given.answer
        if given.answer is None:
            self._require_accepted(given, answer)
        elif not self._accepts(given, answer, output):
            raise ProblemFault(f"On the data set {given.kind}, the reference doesn't give its stored answer.")
        if index == 0:
            if not case.data and self._again(given).sha256 != given.sha256:
                raise ProblemFault(UNREPEATABLE)
            self._require_refused(given, answer, "garbage", "garbage", b"banana \xff\x00\n")
            if NUMBER.search(text):
                self._require_refused(
                    given, answer, "garbage", "nan for every number", NUMBER.sub(b"nan", text)
                )
        if given.sha256 in tally.inputs and not case.data:
            self._fail("seeds", "The generator made the same ranked input from two seeds.")
        if text.strip():
            self._require_refused(given, answer, "empty", "an empty output", b"")
        tally.inputs.add(given.sha256)
        if not tally.has_refused_another:
            others = self._other_answers(tally, text, is_last=index == len(self.job.seeds) - 1)
            tally.has_refused_another = any(not self._accepts(given, answer, other) for other in others)
        tally.answers.append(text)

    def finish(self) -> bool:
        """Returns whether a case's generated inputs had one answer, as can happen if that is yes or no."""
        has_one_answer = False
        for case, tally in self.tallies.items():
            answers = tally.answers
            is_empty = not any(answer.strip() for answer in answers)
            if is_empty and self.problem.has_fragments:
                self._fail("empty", "The generator printed no answer to any ranked input.")
            elif is_empty:
                how = "" if self.problem.reads_stdin else " It gets a file's path."
                self._fail("empty", f"The reference printed nothing on any ranked input.{how}")
            has_one_answer |= not case.data and len({_words(answer) for answer in answers}) == 1
            if len(answers) > 1 and not tally.has_refused_another:
                if case.data and not self.gate_answers and len(self.tallies) == 1:
                    self._fail("other_answer", "No other answer can test the checker. Add kit/sample.answer.")
                elif len({_words(answer) for answer in answers + self.gate_answers}) == 1:
                    self._fail(
                        "other_answer", "Every input has the same answer, so an entry need only print it."
                    )
                else:
                    self._fail("other_answer", "The checker accepted the answer to another input.")
        self._check_sample()
        self._check_build()
        return has_one_answer

    def _again(self, given: Input) -> Input:
        generator = self.programs.generator_of(given.kind)
        again = generator.input(given.kind, given.seed)
        return self.spot_check(again, generator.answer(again)) if again.fragments else again

    def _other_answers(self, tally: Tally, answer: bytes, *, is_last: bool) -> list[bytes]:
        """Wrong answers to try the checker on: those of other ranked inputs, or else of gates and cases."""
        others = [other for other in tally.answers if _words(other) != _words(answer)]
        if is_last and not others:
            of_cases = [other for one in self.tallies.values() for other in one.answers[:1]]
            return [other for other in self.gate_answers + of_cases if _words(other) != _words(answer)]
        return others

    def _check_sample(self) -> None:
        if "sample" in self.problem.waived or not (sample := self.sample):
            return
        case = self.problem.untimed.within(self.programs.generous_limits.seconds)
        sample = self.programs.dealer.whole(sample)
        solution = self.programs.solve(self.programs.reference, case, sample)
        if not solution.outcome.succeeded:
            raise failure_of("reference", sample.kind, solution.outcome, case.limits)
        if not self._agree(sample, sample.answer or b"", solution.output):
            printed = contents.start(solution.output)[:2000].decode(errors="replace").replace("\0", "")
            message = f"On {sample.kind}, the reference doesn't give what kit/sample.answer says."
            self._fail("sample", message, log=f"It printed:\n{printed}" if printed else "It printed nothing.")

    def _agree(self, given: Input, stated: Content, output: Content) -> bool:
        """Both ways round: a checker that is given an empty answer may well accept anything."""
        return self._accepts(given, stated, output) and self._accepts(given, output, stated)

    def _check_build(self) -> None:
        """An entry is built without the package's files, so the flags must not need them."""
        if "build" in self.problem.waived or self.job.shape.type == "java" or self.problem.harness:
            return  # With a harness, the reference has been built as an entry already.
        builder = self.programs.entry_builder
        reference, work = self.package / self.problem.programs["reference"], builder.executor.work
        is_compiled = language_of(reference.name) != "python"
        if is_compiled:
            (work / "alone").mkdir()
            shutil.copy(reference, work / "alone")
            if builder.entry(work / "alone", work / "alone-built").program:
                return
        # The reference may need the files around it, so try the flags on a program that does nothing.
        suffix = reference.suffix if reference.suffix in EMPTY_PROGRAMS else ".c"
        (work / "minimal").mkdir()
        (work / "minimal" / f"entry{suffix}").write_text(EMPTY_PROGRAMS[suffix])
        build = builder.entry(work / "minimal", work / "minimal-built")
        if not build.program:
            message = "An entry doesn't build with the flags in [build]. It has none of the package's files."
            self._fail("build", message, log=f"{build.command}\n{build.log}")

    def _require_accepted(self, given: Input, answer: Content) -> None:
        if not self.programs.check(given, answer, answer)[0]:
            raise ProblemFault(f"The checker refused {self.answerer} on the input {given.kind!r}.")

    def _require_refused(self, given: Input, answer: Content, check: str, what: str, output: Content) -> None:
        if check not in self.problem.waived and self._accepts(given, answer, output, what):
            self._fail(check, f"The checker accepted {what} on the input {given.kind!r}.")

    def _accepts(self, given: Input, answer: Content, output: Content, what: str = "another output") -> bool:
        try:
            return self.programs.check(given, answer, output)[0]
        except ProblemFault as fault:
            message = f"{fault} It was given {what}, and has to exit 0 or 42 whatever the output."
            raise ProblemFault(message, log=fault.log) from fault

    def _fail(self, check: str, message: str, log: str = "") -> None:
        if check not in self.problem.waived:
            advice = f'If that is right for this problem, add "{check}" to validation.waive.'
            raise ProblemFault(f"{message} {advice}", log=log)


def _words(answer: bytes) -> bytes:
    return b" ".join(answer.split())
