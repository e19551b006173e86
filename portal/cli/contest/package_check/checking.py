"""Validate a package, judge its samples, and tell its faults from what this machine lacks."""

import io
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from portal.cli.contest.package_check import fitting
from portal.cli.contest.package_check.findings import NOT_TRIED, CaseResult, Findings, ProgramResult, Status
from portal.cli.contest.package_check.machine import Machine
from portal.cli.contest.package_check.runner import LocalRunner
from portal.cli.output import say
from portal.contest.formats import ranking
from portal.contest.formats.entries.reader import ArchiveError, Entry, read_entry
from portal.contest.formats.problems.packages import Package
from portal.contest.formats.scoring import Scoring
from testbed.formats.job_results import EntryReport, Failure, Fault, Progress, Round, Verdict
from testbed.onsite.runner.host import files

STAGES = {
    "preparing": "building the problem's programs",
    "building": "building",
    "sample": "the kit's sample",
    "gates": "untimed input",
    "placing": "placing a data set",
    "rounds": "round",
}
NO_GPU = "This machine has no GPU"


def check(package: Package, data: Mapping[str, Path], *, rounds: int, nodes: int, sandbox: bool) -> Findings:
    fit = fitting.fit(package.manifest, Machine.here(package.job_shape), data, nodes)
    work = Path(tempfile.mkdtemp(prefix="gridchallenge-check-")).resolve()
    try:
        return _Check(package, fit, LocalRunner(work, package, fit)).run(rounds, sandbox)
    finally:
        files.remove(work)


class _Check:
    def __init__(self, package: Package, fit: fitting.Fit, runner: LocalRunner) -> None:
        self.package, self.fit, self.runner = package, fit, runner
        self.scoring = Scoring.of(package.manifest)
        self.found = Findings(
            name=package.name,
            digest=package.digest,
            unit=package.manifest.score.unit,
            warnings=package.unreadable_formulas(),
            not_tried=fit.not_tried,
        )

    def run(self, rounds: int, sandbox: bool) -> Findings:
        found = self.found
        if not self.fit.cases:
            self._end("unchecked", "Every case needs a data set that is not on this machine.")
        elif self.fit.lacks_mpi and self.package.manifest.harness:
            self._end("unchecked", f"{fitting.NO_MPI}, which the harness needs.")
        else:
            if why := self.runner.use_sandbox() if sandbox else "--no-sandbox was given.":
                say("The programs run without the sandbox.")
                found.not_tried.append(f"The sandbox: {why}")
            found.sandbox = self.runner.sandbox
            if self._validate():
                self._judge_samples(rounds)
        return found

    def _end(self, status: Status, message: str, log: str = "") -> None:
        self.found.status, self.found.message, self.found.log = status, message, log

    def _end_with(self, fault: Fault) -> None:
        """The runner calls it the site's fault when this machine lacks something, such as a compiler."""
        has_built = self.runner.progress.stage not in ("waiting", "preparing")
        if fault.kind == "problem" and self.fit.lacks_gpu and has_built:
            self._end("unchecked", f"The programs build. {NO_GPU}, which may explain this: {fault.message}")
        else:
            self._end("failed" if fault.kind == "problem" else "unchecked", fault.message)
        self.found.log = fault.log

    def _validate(self) -> bool:
        result = self.runner.run({}, ranking.LIVE_ROUNDS, _reporter("Validating"))
        if isinstance(result, Failure):
            self._end_with(result.fault)
            return False
        name = self.package.manifest.programs.reference
        self.found.reference = self._timed(name, Verdict.ACCEPTED, result.reference.rounds)
        if result.reference.has_one_answer:
            self.found.warnings.append(
                "Every ranked input had the same answer. Check that an entry can't win by just printing it."
            )
        return True

    def _judge_samples(self, rounds: int) -> None:
        entries, samples = self._read_samples(), self.found.samples
        while entries:
            result = self.runner.run(entries, rounds, _reporter("Judging the samples"))
            if not isinstance(result, Failure):
                samples += [self._judged(name, result.entries[name]) for name in entries]
                break
            if result.fault.kind == "problem" or result.fault.entry not in entries:
                self._end_with(result.fault)
                return
            del entries[result.fault.entry]  # As when its compiler is missing. The others may do.
            samples.append(
                ProgramResult(name=result.fault.entry, verdict=NOT_TRIED, detail=result.fault.message)
            )
        samples.sort(key=lambda sample: sample.name)
        if failed := [one.name for one in samples if one.verdict not in (Verdict.ACCEPTED, NOT_TRIED)]:
            self._end(
                "failed", f"The problem is valid, but not every sample is accepted: {', '.join(failed)}."
            )

    def _read_samples(self) -> dict[str, Entry]:
        entries, manifest = {}, self.package.manifest
        for name, content in self.package.samples().items():
            try:
                entry = read_entry(
                    name,
                    io.BytesIO(content),
                    hand_in=manifest.harness.hand_in if manifest.harness else [],
                    languages=manifest.languages,
                    reads_stdin=manifest.inputs.stdin,
                )
            except ArchiveError as error:
                self.found.samples.append(ProgramResult(name=name, verdict="refused", detail=str(error)))
                continue
            if self.fit.lacks_mpi:
                self.found.samples.append(
                    ProgramResult(name=name, verdict=NOT_TRIED, detail=f"{fitting.NO_MPI}.")
                )
            else:
                entries[name] = entry
        if not self.package.samples():
            self.found.not_tried.append("An entry: the package has none in samples/.")
        return entries

    def _judged(self, name: str, report: EntryReport) -> ProgramResult:
        result, stored, feedback = (
            self._timed(name, report.verdict, report.rounds),
            report.stored(),
            report.feedback,
        )
        result.detail = stored["detail"]
        if report.verdict == Verdict.BUILD_FAILED:
            result.log = stored["build"]["log"]
        elif feedback and feedback.verdict != Verdict.ACCEPTED:
            result.log = "\n".join(filter(None, (feedback.stderr, feedback.checker, feedback.backtrace)))
        if self.fit.lacks_gpu and report.verdict in (Verdict.CRASHED, Verdict.WRONG_ANSWER):
            result.verdict = NOT_TRIED
            result.detail = f"It builds. {NO_GPU}, which may explain this: {result.detail}"
        return result

    def _timed(self, name: str, verdict: str, rounds: Sequence[Round]) -> ProgramResult:
        result, stored = ProgramResult(name=name, verdict=verdict), [one.stored() for one in rounds]
        outcomes = self.scoring.results(stored, {})
        for case, outcome in zip(self.package.manifest.cases, outcomes, strict=True):
            if not outcome.verdict:
                continue
            result.cases.append(
                CaseResult(
                    name=case.label,
                    shape=str(self.fit.shapes[case.name]),
                    verdict=outcome.verdict,
                    seconds=outcome.seconds,
                    score=outcome.score,
                )
            )
            longest = max(one.get("process_seconds", one["seconds"]) for one in outcome.rounds)
            if outcome.seconds and longest > case.seconds:
                self.found.warnings.append(
                    f"On {case.label}, {name} ran for {longest:.3g} s here. The limit is {case.seconds} s."
                )
        if all(outcome.seconds for outcome in outcomes):
            result.seconds = self.scoring.seconds(stored)
            result.score = self.scoring.score(result.seconds)
        return result


def _reporter(activity: str) -> Callable[[Progress], None]:
    def report(progress: Progress) -> None:
        if not (stage := STAGES.get(progress.stage)):
            return
        if progress.stage == "placing":
            stage += f", {progress.done} of {progress.total} MB"
        elif progress.total > 1:
            stage += f" {progress.done + 1} of {progress.total}"
        say(f"{activity}: {stage}")

    return report
