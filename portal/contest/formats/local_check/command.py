#!/usr/bin/env python3
"""Build a program, run it on this problem's inputs, and check its output."""

from __future__ import annotations

import argparse
import dataclasses
import secrets
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

KIT = Path(__file__).resolve().parent
if __name__ == "__main__":
    sys.path.insert(0, str(KIT / "try.lib"))

from portal.contest.formats import deal_words  # noqa: E402
from portal.contest.formats.entries.reader import ArchiveError  # noqa: E402
from portal.contest.formats.local_check import running  # noqa: E402
from portal.contest.formats.local_check.building import Builder, Program  # noqa: E402
from portal.contest.formats.local_check.inputs import Inputs, Unavailable  # noqa: E402
from portal.contest.formats.local_check.settings import Case, CheckFailed, Settings  # noqa: E402
from portal.contest.formats.scoring import Scoring  # noqa: E402
from testbed.onsite.runner.building.recipes import Unbuildable  # noqa: E402
from testbed.onsite.runner.judging import dealing  # noqa: E402

MAX_RANKS = 128  # Each takes a few of the 1,024 files that a process may usually have open.
PROCESSES_PER_CPU = 4  # MPI's ranks spin while they wait, so many more than this would hardly move.


class Trial:
    """One built program's way through the sample, the gates and the cases."""

    def __init__(self, program: Program, inputs: Inputs) -> None:
        self.program, self.inputs, self.settings = program, inputs, inputs.settings
        self.scoring = Scoring.read(self.settings.scoring)
        self.width = max([12, *(len(case.name) for case in self.settings.cases)])
        self.cpus = len(running.available_cpus())
        self.times: dict[str, float] = {}  # Of the runs that didn't fail, by label.
        self.checked, self.left_out = 0, 0

    def sample(self) -> None:
        if self.settings.example:
            given, answer = (KIT / name for name in self.settings.example)
            if not self._judge("sample", self.settings.untimed, given, answer):
                raise CheckFailed(f"The input is {given.name}.")

    def kind(self, kind: str, *, is_asked_for: bool) -> None:
        case = dataclasses.replace(self.settings.untimed, kind=kind)
        try:
            given, answer = self.inputs.of(case, is_asked_for=is_asked_for)
        except Unavailable as reason:
            self._leave_out(kind, reason, is_asked_for)
            return
        if not self._judge(kind, case, given, answer):
            raise CheckFailed(self._save(given, f"--only {kind}"))

    def cases(self, cases: list[Case], *, are_asked_for: bool) -> None:
        """As on a site, a failed case doesn't stop the others."""
        failures: list[str] = []
        for case in cases:
            try:
                self.inputs.require(case)
                if case.count > PROCESSES_PER_CPU * max(self.cpus, 2) and not are_asked_for:
                    raise Unavailable(f"name it with --case to start {case.count} processes here")
                given, answer = self.inputs.of(case, is_asked_for=are_asked_for)
            except Unavailable as reason:
                self._leave_out(case.name, reason, are_asked_for)
                continue
            if not self._judge(case.name, case, given, answer):
                saves = not (case.data or failures)
                failures.append(
                    f"{case.name} failed. {self._save(given, f'--case {case.name}') if saves else ''}"
                )
        if failures:
            raise CheckFailed("\n".join(line.strip() for line in failures))
        every = self.settings.cases
        if len(every) > 1 and cases == every and not self.left_out:
            seconds = self.scoring.combined([self.times[case.name] for case in every])
            self._say(
                "(all)", f"{self.scoring.method}: {self._figures(seconds, self.scoring.score(seconds))}"
            )

    def _leave_out(self, label: str, reason: Unavailable, is_asked_for: bool) -> None:
        if is_asked_for:
            raise CheckFailed(f"{label} can't be tried: {reason}.") from reason
        self._say(label, f"not tried: {reason}")
        self.left_out += 1

    def _judge(self, label: str, case: Case, given: Path, answer: Path | None) -> bool:
        """Say how it went, and return whether that was well."""
        dealt = self.inputs.dealt(given, case.count)
        made = running.run(self.settings, self.program, case, dealt, self.inputs.scratch / "run")
        failure = made.failure
        if answer and not failure and not self.inputs.is_right(given, answer, made.output):
            verb = "wrote" if self.settings.output_file else "printed"
            failure = f"wrong: {verb} {excerpt(made.output)}, and the answer is {excerpt(answer)}"
        if failure:
            self._say(label, failure)
            return False
        self.times[label], self.checked = made.seconds, self.checked + bool(answer)
        work = next((one.work for one in self.scoring.cases if case.name and one.name == case.name), None)
        figures = self._figures(made.seconds, work / made.seconds if work and self.scoring.unit else None)
        outcome = f"right, in {figures}" if answer else f"ran in {figures}; the kit has no answer to check"
        if (needed := max(case.cpus, case.count)) > self.cpus:
            outcome += f" (on {self.cpus} CPUs, where a site gives {needed})"
        self._say(label, outcome)
        return True

    def _figures(self, seconds: float, score: float | None) -> str:
        time = f"{seconds:.3f} s" if seconds >= 0.1 else f"{seconds:.3g} s"
        return f"{time}, {score:.4g} {self.scoring.unit}" if score else time

    def _say(self, label: str, outcome: str) -> None:
        print(f"{label:<{self.width}} {outcome}", flush=True)

    def _save(self, given: Path, option: str) -> str:
        kept, seed = f"failed-{given.name}", shlex.quote(self.inputs.seed)
        if given.is_dir():
            shutil.rmtree(kept, ignore_errors=True)
        (shutil.copytree if given.is_dir() else shutil.copy)(given, kept)
        return f"The input is saved as {kept}. To get it again, add: {option} --seed {seed}"


def excerpt(path: Path) -> str:
    with path.open(errors="replace") as file:
        text = file.read(61).strip()
    return repr(text[:57] + "..." if len(text) > 60 else text) if text else "nothing"


def check(settings: Settings, args: argparse.Namespace, scratch: Path) -> str:
    """Return the last line to print."""
    if not args.program.exists():
        raise CheckFailed(f"There is no file or folder called {args.program}.")
    if args.ranks != 1 and not (settings.pool and 1 <= args.ranks <= MAX_RANKS):
        raise CheckFailed(f"--ranks takes 1 to {MAX_RANKS}, and only for a problem with a pool.")
    settings = settings.with_ranks(args.ranks) if settings.pool else settings
    builder, data = Builder(settings, KIT, scratch), data_sets(settings, args.data)
    inputs = Inputs(builder, args.seed, data, deal(settings, args))
    trial = Trial(builder.entry(args.program.resolve()), inputs)
    is_whole = not (args.only or args.case)
    if is_whole:
        trial.sample()
    for kind in settings.kinds if is_whole else filter(None, [args.only]):
        trial.kind(kind, is_asked_for=not is_whole)
    cases = [case for case in settings.cases if is_whole or case.name in args.case]
    trial.cases(cases, are_asked_for=not is_whole)
    if not trial.times:
        raise CheckFailed("It builds, but this kit has no input to try it on.")
    if not trial.checked:
        return "It runs, but this kit can't tell whether it is right."
    return (
        "Right, as far as it could be checked."
        if trial.left_out or trial.checked < len(trial.times)
        else "All right."
    )


def data_sets(settings: Settings, options: list[str]) -> dict[str, Path]:
    public, found = [one.name for one in settings.data if one.public], {}
    for name, _, path in (option.partition("=") for option in options):
        if name not in public or not path:
            raise CheckFailed(
                f"--data takes NAME=PATH. The public data sets are: {', '.join(public) or 'none'}."
            )
        found[name] = Path(path).expanduser().resolve()
        if not found[name].exists():
            raise CheckFailed(f"There is no file or folder called {path}.")
    return found


def deal(settings: Settings, args: argparse.Namespace) -> dict[str, Any]:
    try:
        chosen = deal_words.read(args.deal, args.weights, args.pattern)
    except ValueError as error:
        raise CheckFailed(str(error)) from error
    if chosen and not (settings.pool and settings.fragments):
        raise CheckFailed("Only a problem with a pool and fragments lets you choose the deal.")
    if why := dealing.why_invalid(chosen, settings.untimed.count):
        raise CheckFailed(why)
    return chosen


def parser(settings: Settings) -> argparse.ArgumentParser:
    """The help leaves out the options that this problem has no use for."""

    def if_any(things: object, text: str) -> str:
        return text if things else argparse.SUPPRESS

    made = argparse.ArgumentParser(description=__doc__)
    made.add_argument(
        "program", type=Path, help="a source file, or an archive or folder, as you would submit it"
    )
    made.add_argument(
        "--only",
        # The generator knows the answer to whatever it makes, such as a smaller input that suits a laptop.
        choices=None if settings.fragments and settings.generator else settings.kinds,
        metavar="KIND",
        help=if_any(settings.kinds, f"try just this kind of input: {', '.join(settings.kinds)}"),
    )
    made.add_argument(
        "--ranks",
        type=int,
        default=1,
        metavar="N",
        help=if_any(settings.pool, "start N processes, as on N nodes"),
    )
    for name, text in deal_words.HELP.items():
        made.add_argument(f"--{name}", default="", help=if_any(settings.pool and settings.fragments, text))
    made.add_argument(
        "--case",
        action="append",
        default=[],
        choices=[case.name for case in settings.cases],
        metavar="NAME",
        help=if_any(settings.cases, "try just this case, of %(choices)s; repeat it for more"),
    )
    made.add_argument(
        "--data",
        action="append",
        default=[],
        metavar="NAME=PATH",
        help=if_any(any(one.public for one in settings.data), "where you keep a public data set"),
    )
    made.add_argument("--seed", default=secrets.token_hex(4), help="make the same inputs as before")
    return made


def main() -> int:
    running.raise_stack_limit()
    settings = Settings.read(KIT / "try.json")
    args = parser(settings).parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        try:
            print(check(settings, args, Path(scratch)))
        except (CheckFailed, ArchiveError, Unbuildable, OSError, subprocess.CalledProcessError) as error:
            print(error, file=sys.stderr)
            return 1
        except KeyboardInterrupt:
            return 130
    return 0


if __name__ == "__main__":
    sys.exit(main())
