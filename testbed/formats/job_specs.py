"""What the portal asks of the runner: job.json, less the settings that each site's record supplies."""

from collections import Counter
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from testbed.formats.job_results import Failure, Report, Verdict
from testbed.onsite.runner.job import GATHER_SECONDS
from testbed.schedulers.shapes import Shape

_RESULT: TypeAdapter[Report | Failure] = TypeAdapter(
    Annotated[Report | Failure, Field(discriminator="status")]
)


class DamagedResult(Exception):
    """A site's result is not what the runner writes. The message says where."""


class MultiSitePlan(BaseModel):
    """One site's place in a multi-site run."""

    site: str
    leads: bool
    nodes: int
    minimum: int | None
    wait_seconds: int
    secret: str
    loopback: bool
    host: str = ""
    has_relay: bool = False
    measures: bool = False
    gather_seconds: float = GATHER_SECONDS


class ShapeSpec(BaseModel):
    type: str
    count: int
    nodes: int
    cpus: int = 0
    gpus: int = 0
    network: bool = False

    @classmethod
    def of(cls, shape: Shape) -> Self:
        return cls(**vars(shape), network=shape.could_use_fabric)


class JobSpec(BaseModel):
    """What all kinds of job have. The spec of an erased job has no more than this."""

    kind: str = ""
    follow: list[str] = []  # Files in the job's folder that the portal fetches as they grow.
    spanning: MultiSitePlan | None = None

    def stored(self) -> dict[str, Any]:
        return {"kind": self.kind} | self.model_dump(mode="json", exclude_defaults=True)

    def read_result(self, data: object) -> Report | Failure:
        """Raises DamagedResult unless `data` is a whole answer to this spec."""
        try:
            result = _RESULT.validate_python(data)
        except ValidationError as error:
            first = error.errors()[0]
            place = ".".join(map(str, first["loc"][1:])) or "result.json"
            raise DamagedResult(f"{place}: {first['msg']}") from error
        if isinstance(result, Report) and (why := self.why_incomplete(result)):
            raise DamagedResult(why)
        return result

    def why_incomplete(self, report: Report) -> str:
        return ""


class EntrySpec(BaseModel):
    label: str  # Its files are in entries/LABEL.
    deal: dict[str, Any] = {}  # Of an input in fragments: see the runner's `dealing`.


class JudgeSpec(JobSpec):
    """With no entries, this validates the problem, unless it `prepares`."""

    kind: Literal["judge"] = "judge"
    problem: dict[str, Any]  # The package's manifest.
    problem_hash: str
    entries: list[EntrySpec]
    seeds: list[str]  # One for each round.
    gate_seed: str
    order_seed: str = ""
    remeasure: int = 0  # How many disturbed rounds of an entry may be measured again.
    gives_feedback: bool = False  # Whether entries first run on the starter kit's sample.
    prepares: bool = False  # It leaves inputs and answers on the site, for a job with the same seeds.
    patience: float = 0  # An entry whose further rounds would keep the others for longer is postponed.
    rounds_before: int = 0  # How many rounds of the same measurement other jobs have, before this one's.
    yardstick_seed: str = ""  # Of an input on which all those jobs time the reference.

    @property
    def labels(self) -> list[str]:
        return [entry.label for entry in self.entries]

    def why_incomplete(self, report: Report) -> str:
        if self.prepares or (self.spanning and not self.spanning.leads):  # Only a leader has verdicts.
            return ""
        labels = [label for label in self.labels if not (self.patience and label in report.postponed)]
        if missing := [label for label in labels if label not in report.entries]:
            return f"entry {missing[0]} has no verdict"
        has_answer = self._stored_answers()
        timed = {
            f"entry {label}": (report.entries[label].rounds, list(has_answer))
            for label in labels
            if report.entries[label].verdict == Verdict.ACCEPTED
        }
        if timed or not self.entries:
            # Only validation runs the reference on a data set whose answer is stored.
            cases = [case for case, is_stored in has_answer.items() if not (is_stored and self.entries)]
            has_fragments = self.problem.get("inputs", {}).get("fragments")  # Their generator has the answer.
            timed["the reference"] = (report.reference.rounds, [] if has_fragments else cases)
            if self.yardstick_seed and not all(map(report.reference.yardstick.get, cases)):
                return "the reference lacks a time on the yardstick"
        for name, (rounds, cases) in timed.items():
            expected = Counter(dict.fromkeys(cases, len(self.seeds)))
            if Counter(one.case for one in rounds) != expected or not all(one.seconds for one in rounds):
                return f"{name} lacks a time for some round"
        return ""

    def _stored_answers(self) -> dict[str, bool]:
        """For each case, whether the package has its answer. The only case of a plain problem has no name."""
        answered = {data["name"] for data in self.problem.get("data", []) if data.get("answer")}
        cases = self.problem.get("case") or [{"name": ""}]
        return {case["name"]: case.get("data") in answered for case in cases}


class PracticeLimits(BaseModel):
    seconds: float
    memory_mb: int
    processes: int
    scratch_mb: int
    build_seconds: float


class PracticeProgram(BaseModel):
    """How to build and run the sources in entries/program."""

    arguments: list[str]
    environment: dict[str, str]
    build: dict[str, list[str]]  # Flags, by language.
    limits: PracticeLimits
    # Its `name`, and a `file` in kit/, the `kind` that a `generator` there makes, or a public set's `data`.
    input: dict[str, str] | None
    check: bool = False  # Whether the problem's checker judges the output.
    instrument: str = ""  # A sanitizer's name, or "profile".
    deal: dict[str, Any] = {}  # As an entry's.


class PracticeSpec(JobSpec):
    kind: Literal["practice"] = "practice"
    practice: PracticeProgram
    shape: ShapeSpec
    problem: dict[str, Any] | None = None  # The package's manifest, with one case and no other's data set.
    problem_hash: str = ""  # Only if the job has the whole package.

    def why_incomplete(self, report: Report) -> str:
        return "" if report.practice else "it doesn't say how the program ended"


class ProbeSpec(JobSpec):
    """Builds and runs a small program, to show that a site works."""

    kind: Literal["probe"] = "probe"
    shape: ShapeSpec | None = None
    types: list[str] = []  # The job types to try.
    software: dict[str, list[str]] = {}  # Commands whose answers to report, by name.
    settings: str = ""  # A digest of the site's settings when the job was made.
    finds_needs: bool = False  # Whether to report what the node's toolchain needs, even after a fault.
    chooses_launcher: bool = False  # Whether to try the MPI launcher that suits the node, not the site's.


_KINDS: dict[str, type[JobSpec]] = {"judge": JudgeSpec, "practice": PracticeSpec, "probe": ProbeSpec}


def read(stored: dict[str, Any]) -> JobSpec:
    return _KINDS.get(stored.get("kind", ""), JobSpec).model_validate(stored)
