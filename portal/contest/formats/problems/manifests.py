"""The settings of `problem.toml`, the manifest of a problem package."""

import dataclasses
import functools
import re
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from portal.contest.formats import ranking
from testbed.schedulers import shapes

FILE_NAME = "problem.toml"
FORMAT = 1
WAIVERS = ("empty", "garbage", "other_answer", "sample", "seeds", "build")
WORD = r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}"
PROGRAM = r"([\w.-]+/)*\w[\w.-]*\.(c|cpp|cu|f90|py)"
A_PROGRAM = "the name of a .c, .cpp, .cu, .f90 or .py file, with no spaces"
PATH = r"(\w[\w.-]*/)*\w[\w.-]*"
LANGUAGES = ("c", "cpp", "cuda", "fortran", "java", "python", "rust")
MAX_CASES = 64
MAX_SITES, MAX_NODES = 16, 4096
MAX_MISTAKES = 100
A_WORD = "a word of letters, digits, dots, hyphens and underscores"


class PackageError(Exception):
    """A problem package can't be used. The message tells its author why."""

    def __init__(self, *mistakes: str) -> None:
        self.mistakes = list(mistakes[:MAX_MISTAKES])
        if len(mistakes) > MAX_MISTAKES:
            self.mistakes.append(f"Only the first {MAX_MISTAKES} mistakes are listed.")
        super().__init__("\n".join(self.mistakes))


# A field's description completes the sentence "It must be ..." in an error message.
def _text(pattern: str, description: str = "") -> Any:
    return Field(pattern=re.compile(rf"\A(?:{pattern})\Z"), description=description)


def _list_of(description: str) -> Any:
    return Field(max_length=100, description=f"a list of up to 100 {description}")


def _whole(low: int, high: int) -> Any:
    return Field(ge=low, le=high, description=f"a whole number from {low} to {high}")


def _seconds(high: int) -> Any:
    return Field(ge=0.1, le=high, description=f"a number from 0.1 to {high}")


def _weight(value: float) -> float:
    if not (value == 0 or 0.001 <= value <= 1000):
        raise ValueError
    return value


def _further_rounds(value: int) -> int:
    if not (value == 0 or 3 <= value <= 400):  # With under 3, no round can be told to be slow.
        raise ValueError
    return value


Program = Annotated[str, _text(PROGRAM, A_PROGRAM)]
Word = Annotated[str, _text(WORD, A_WORD)]
WordOrEmpty = Annotated[str, _text(f"({WORD})?", A_WORD)]
Switch = Annotated[bool, Field(description="true or false")]
Flags = Annotated[
    list[Annotated[str, _text(r"[!-~]{1,200}")]], _list_of('single arguments, such as ["-O2", "-fopenmp"]')
]


class Section(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid", frozen=True)


class Programs(Section):
    generator: Annotated[str, _text(f"({PROGRAM})?", A_PROGRAM)] = ""  # Only data sets need none.
    checker: Program
    reference: Program


class Build(Section):
    c: Flags = ["-O2"]
    cpp: Flags = ["-O2"]
    fortran: Flags = ["-O2"]
    cuda: Flags = ["-O2"]
    rust: Flags = ["-O"]
    libraries: Flags = ["-lm"]


class Limits(Section):
    seconds: Annotated[int | float, _seconds(86_400)] = 10  # An int is kept, so that pages show "10 s".
    memory_mb: Annotated[int, _whole(16, 16_777_216)] = 1024
    output_kb: Annotated[int, _whole(1, 1_048_576)] = 64
    processes: Annotated[int, _whole(1, 65_536)] = 128
    scratch_mb: Annotated[int, _whole(1, 1_048_576)] = 256
    build_seconds: Annotated[int | float, _seconds(3600)] = 60
    input_mb: Annotated[int, _whole(1, 16_777_216)] = 1024  # Of the fragments that one node is dealt.
    generate_seconds: Annotated[int | float, _seconds(86_400)] = 60  # For one node to make them.


class ShapeSettings(Section):
    type: Annotated[str, _text("|".join(shapes.TYPES), f"one of {', '.join(shapes.TYPES)}")] = "single"
    count: Annotated[int, _whole(1, 65_536)] = 1
    nodes: Annotated[int, _whole(1, MAX_NODES)] = 1
    cpus: Annotated[int, _whole(0, 65_536)] = 0
    gpus: Annotated[int, _whole(0, 64)] = 0
    network: Switch = False
    sites: Annotated[int, _whole(1, MAX_SITES)] = 1
    pool: Switch = False  # Each entry then takes up to `sites` sites, and up to `nodes` nodes at each.

    @model_validator(mode="before")
    @classmethod
    def _whole_pool(cls, given: Any) -> Any:
        is_pool = isinstance(given, dict) and given.get("pool") is True
        return {"sites": MAX_SITES, "nodes": MAX_NODES} | given if is_pool else given

    @property
    def has_peers(self) -> bool:
        """Whether a run is one process on each node, and the runners connect them."""
        return self.pool or self.sites > 1

    @property
    def at_each_site(self) -> shapes.Shape:
        """With a pool this is one node, the least that an entry takes."""
        if self.pool:
            return shapes.Shape(cpus=self.cpus, gpus=self.gpus)
        return shapes.Shape(self.type, self.count, self.nodes, self.cpus, self.gpus)


class Inputs(Section):
    ranked: Annotated[str, _text(WORD, A_WORD)] = "ranked"
    gate: Annotated[list[Annotated[str, _text(WORD)]], _list_of('words, such as ["empty", "huge"]')] = []
    sample: Annotated[str, _text(WORD, A_WORD)] = "sample"
    file_name: Annotated[str, _text(WORD, "a plain file name, such as input.txt")] = "input.txt"
    stdin: Switch = False
    output_file: Annotated[str, _text(f"({WORD})?", "a plain file name, such as output.bin")] = ""
    fragments: Switch = False


class CaseSettings(Section):
    """What is left out is the problem's."""

    name: Word
    input: WordOrEmpty = ""
    data: WordOrEmpty = ""
    count: Annotated[int | None, _whole(1, 65_536)] = None
    nodes: Annotated[int | None, _whole(1, MAX_NODES)] = None
    cpus: Annotated[int | None, _whole(0, 65_536)] = None
    gpus: Annotated[int | None, _whole(0, 64)] = None
    seconds: Annotated[int | float | None, _seconds(86_400)] = None
    memory_mb: Annotated[int | None, _whole(16, 16_777_216)] = None
    work: Annotated[int | float | None, Field(gt=0, le=1e24, description="a number above 0")] = None
    weight: Annotated[
        int | float, AfterValidator(_weight), Field(description="0, or a number from 0.001 to 1000")
    ] = 1


@dataclasses.dataclass(frozen=True)
class Case:
    """One timed case, with the problem's settings filled in."""

    name: str  # Empty for the one case of a problem that lists none.
    input: str  # A kind for the generator. Empty if the case has a data set.
    data: "DataSet | None"
    shape: shapes.Shape
    seconds: int | float
    memory_mb: int
    work: int | float | None
    weight: int | float

    @property
    def label(self) -> str:
        return self.name or self.input


class Score(Section):
    combine: Annotated[str, _text("geomean|sum", "geomean or sum")] = "geomean"
    unit: Annotated[str, _text(r"[^\x00-\x1f\x7f]{0,20}", "up to 20 characters, such as GFLOP/s")] = ""
    clock: Annotated[str, _text("process|harness", "process or harness")] = "process"


class Rounds(Section):
    """Of a promotion or final."""

    final: Annotated[int, _whole(3, 100)] = ranking.FINAL_ROUNDS
    further: Annotated[
        int, AfterValidator(_further_rounds), Field(description="0, or a whole number from 3 to 400")
    ] = ranking.FURTHER_ROUNDS


class Harness(Section):
    folder: Annotated[str, _text(PATH, "the name of a folder of the package")] = "harness"
    hand_in: Annotated[list[Annotated[str, _text(PATH)]], _list_of('file names, such as ["kernel.c"]')]
    build: Annotated[
        list[Annotated[str, _text(r"[^\x00]{1,2000}")]], _list_of('arguments, such as ["make"]')
    ] = ["make"]


class DataSet(Section):
    """With neither `path` nor `generate`, the organiser uploads it."""

    name: Word
    sha256: Annotated[
        str, _text("[0-9a-f]{64}", "the 64 characters that `gridchallenge data checksum` prints")
    ]
    size_mb: Annotated[int, _whole(1, 1_048_576)]
    public: Switch = False
    path: Annotated[str, _text(r"(/[^\x00-\x1f]{1,1000})?", "an absolute path on the site")] = ""
    generate: WordOrEmpty = ""
    seed: Annotated[str, _text(r"[ -~]{0,200}", "one line of up to 200 ASCII characters")] = ""
    answer: Annotated[str, _text(f"({PATH})?", "the name of a file of the package")] = ""

    @property
    def is_uploaded(self) -> bool:
        return not (self.path or self.generate)


class Validation(Section):
    waive: Annotated[
        list[Annotated[str, _text("|".join(WAIVERS))]], _list_of(f"of these words: {', '.join(WAIVERS)}")
    ] = []


class Kit(Section):
    include: Annotated[list[Annotated[str, _text(".+")]], _list_of("file names")] = []
    answers_from: Annotated[str, _text(f"({PROGRAM})?", A_PROGRAM)] = ""


class Manifest(Section):
    format: Annotated[int, Field(ge=FORMAT, le=FORMAT, description=str(FORMAT))]
    name: Annotated[
        str,
        _text("[a-z][a-z0-9-]{0,39}", "up to 40 small letters, digits and hyphens, starting with a letter"),
    ]
    title: Annotated[str, _text(r"(?=.*\S)[^\x00-\x1f\x7f]{1,100}", "one line of up to 100 characters")]
    statement: Annotated[str, _text(".+", "the name of a Markdown file")] = "statement.md"
    programs: Programs
    build: Build = Build()
    limits: Limits = Limits()
    shape: ShapeSettings = ShapeSettings()
    inputs: Inputs = Inputs()
    validation: Validation = Validation()
    kit: Kit = Kit()
    languages: Annotated[
        list[Annotated[str, _text("|".join(LANGUAGES))]], _list_of(f"of these words: {', '.join(LANGUAGES)}")
    ] = []  # Empty allows all.
    environment: Annotated[
        dict[
            Annotated[str, _text(r"[A-Za-z_][A-Za-z0-9_]{0,99}")], Annotated[str, _text(r"[^\x00]{0,1000}")]
        ],
        Field(max_length=100, description='a section of up to 100 variables, such as OMP_PROC_BIND = "true"'),
    ] = {}
    case: Annotated[list[CaseSettings], Field(max_length=MAX_CASES)] = []
    score: Score = Score()
    rounds: Rounds = Rounds()
    harness: Harness | None = None
    data: Annotated[list[DataSet], Field(max_length=MAX_CASES)] = []

    @functools.cached_property
    def cases(self) -> list[Case]:
        """The timed cases. There is always one."""
        data_sets, cases = {one.name: one for one in self.data}, []
        for given in self.case or [CaseSettings.model_construct(name="")]:
            own = given.model_dump(exclude_none=True)
            keys = ("cpus", "gpus") if self.shape.pool else ("count", "nodes", "cpus", "gpus")
            sizes = {key: own[key] for key in keys if key in own}
            cases.append(
                Case(
                    name=given.name,
                    input="" if given.data else given.input or self.inputs.ranked,
                    data=data_sets.get(given.data),
                    shape=dataclasses.replace(self.shape.at_each_site, **sizes),
                    seconds=given.seconds or self.limits.seconds,
                    memory_mb=given.memory_mb or self.limits.memory_mb,
                    work=given.work,
                    weight=given.weight,
                )
            )
        return cases

    @property
    def job_shape(self) -> shapes.Shape:
        """The least that one job needs for the gates, which have the problem's shape, and for every case."""
        every = [self.shape.at_each_site, *(case.shape for case in self.cases)]
        nodes = max(one.nodes for one in every)
        count = max(one.per_node for one in every) * nodes if self.case else every[0].count
        cpus, gpus = max(one.cpus for one in every), max(one.gpus for one in every)
        return shapes.Shape(every[0].type, count, nodes, cpus, gpus)

    @property
    def job_memory_mb(self) -> int:
        """A node keeps its fragments in memory, beside the run."""
        held = self.limits.input_mb if self.inputs.fragments else 0
        return held + max(self.limits.memory_mb, *(case.memory_mb for case in self.cases))
