"""What a team asks of a practice run, read from what it typed and from a job description."""

import dataclasses
import re
import shlex
from collections.abc import Sequence

from accounts.errors import Refused
from portal.contest.formats import entry_shapes
from portal.contest.formats.problems.manifests import Case, DataSet
from portal.contest.formats.problems.packages import Package
from portal.contest.models.practice import PracticeRules, PracticeRun
from testbed.formats import job_files
from testbed.jobs.runs import MAX_SITES, WAIT_SECONDS
from testbed.schedulers.shapes import MAX_PER_NODE, Shape

MAX_CHARACTERS = 8000  # Of the arguments and the environment together.
SAMPLE = "sample"
DATA = "data:"  # With a data set's name, this is a kind of input.


@dataclasses.dataclass(frozen=True)
class Request:
    """What is left empty comes from the problem, or else from the event's rules."""

    sites: Sequence[str] = ()
    site_nodes: Sequence[int | None] = ()  # For each of `sites`, if any has a number of its own.
    wish: entry_shapes.Wish = dataclasses.field(default_factory=entry_shapes.Wish)  # Only its deal is read.
    minimum: int | None = None
    wait_seconds: int | None = None
    input_kind: str = ""
    case: str = ""
    check: bool = False
    instrument: str = ""
    type: str = ""
    count: int | None = None
    nodes: int | None = None
    gpus: int = 0  # How many the job description needs on each node. A run gets the problem's.
    arguments: Sequence[str] = ()
    environment: dict[str, str] = dataclasses.field(default_factory=dict)
    seconds: float | None = None
    memory_mb: int | None = None
    untimed: bool = False
    notes: Sequence[str] = ()  # Which parts of a job description are not used.

    def over_job_file(self, content: bytes, encoding: str | None, rules: PracticeRules) -> "Request":
        """Fill in from a job description whatever this request leaves empty."""
        try:
            job = job_files.read_job(content, encoding)
        except job_files.JobFileError as error:
            raise Refused(f"The job description can't be used. {error}") from error
        job = job.within(
            rules.max_seconds if self.seconds is None else None,
            rules.max_memory_mb if self.memory_mb is None else None,
        )
        unused = ["The executable that it names is not used: your code is built and run."]
        numbers = {
            "number of processes": (self.count, job.shape.count if job.shape.count > 1 else None),
            "number of nodes": (self.nodes, job.shape.nodes if job.sets_nodes else None),
            "time limit in seconds": (self.seconds, job.wall_seconds),
            "memory in MB": (self.memory_mb, job.memory_mb),
        }
        overruled = [
            f"Its {what}, {described:.10g}, is not used: you gave {str(given).removesuffix('.0')}."
            for what, (given, described) in numbers.items()
            if given is not None and described not in (None, given)
        ]
        return dataclasses.replace(
            self,
            type=self.type or job.shape.type,
            count=job.shape.count if self.count is None else self.count,
            nodes=job.shape.nodes if self.nodes is None and job.sets_nodes else self.nodes,
            gpus=max(self.gpus, job.shape.gpus),
            arguments=self.arguments or job.arguments,
            environment=job.environment | self.environment,
            seconds=job.wall_seconds if self.seconds is None else self.seconds,
            memory_mb=job.memory_mb if self.memory_mb is None else self.memory_mb,
            notes=[*job.notes, *overruled, *(unused if job.executable else [])],
        )

    def shape(self, usual: Shape) -> Shape:
        kind = self.type.strip().lower() or usual.type
        if any(number is not None and not 1 <= number <= 1_000_000 for number in (self.count, self.nodes)):
            raise Refused("The count and the number of nodes are whole numbers from 1 to 1,000,000.")
        if kind != usual.type:
            usual = Shape(kind)
        count = self.count or max(usual.count, self.nodes or 1)
        nodes = self.nodes or max(min(usual.nodes, count), -(-count // MAX_PER_NODE))
        shape = Shape(kind, count, nodes)
        if shape.why_invalid:
            raise Refused(shape.why_invalid)
        return shape

    def shape_at_each_site(self, usual_nodes: int) -> Shape:
        """For a run across sites, which has one process on each node."""
        nodes = usual_nodes if self.nodes is None else self.nodes
        if self.type.lower() not in ("", "single", "multiple") or self.count not in (None, nodes):
            raise Refused(
                "A run across sites, or of a pool, has one plain process on each node. "
                "Give the number of nodes at each site, and leave out the type and the count."
            )
        kind = "multiple" if nodes > 1 else "single"
        return dataclasses.replace(self, type=kind, count=nodes, nodes=nodes).shape(Shape())

    def has_peers(self, package: Package | None) -> bool:
        return len(self.sites) > 1 or bool(self.site_nodes or (package and package.manifest.shape.pool))

    def deal(self, nodes: Sequence[int], package: Package | None) -> entry_shapes.Json:
        try:
            deal = entry_shapes.read_deal(self.wish, nodes, package.manifest if package else None)
        except entry_shapes.ShapeError as error:
            raise Refused(str(error)) from error
        if self.minimum not in (None, len(nodes)) and deal.keys() & {"weights", "pattern"}:
            raise Refused("Weights and patterns are for all the ranks, so such a run can't have a minimum.")
        return deal

    def check_sites(self) -> None:
        count = len(self.sites)
        if count < 2 and (self.minimum, self.wait_seconds) != (None, None):
            raise Refused("A minimum and a wait are for a run across sites. Name two sites or more.")
        if len({name.lower() for name in self.sites}) < count or count > MAX_SITES:
            raise Refused(f"Name each site once, and at most {MAX_SITES} of them.")
        if self.minimum is not None and not 1 <= self.minimum <= count:
            raise Refused(f"The minimum is from 1 to the {count} sites that you named.")
        if self.wait_seconds is not None and not 1 <= self.wait_seconds <= WAIT_SECONDS:
            raise Refused(f"The wait for the sites is from 1 to {WAIT_SECONDS} s.")

    def check_gpus(self, usual: Shape) -> None:
        if self.gpus > usual.gpus:
            raise Refused(
                f"The job description asks for {self.gpus} GPU{'' if self.gpus == 1 else 's'} on each node. "
                f"A run gets those of its problem or case, which here is {usual.gpus or 'none'}."
            )

    def check_instrument(self) -> None:
        if self.instrument not in ("", *PracticeRun.Instrument.values):
            names = ", ".join(PracticeRun.Instrument.values)
            raise Refused(f"{self.instrument[:40]!r} is not an instrument. Choose from: {names}.")

    def check_arguments(self) -> None:
        for name in self.environment:
            if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
                raise Refused(f"{name[:40]!r} can't name a variable.")
            if name.startswith("GRIDCHALLENGE_"):
                raise Refused(f"{name[:40]} can't be set: GRIDCHALLENGE_ variables are the portal's own.")
        text = " ".join([*self.arguments, *self.environment, *self.environment.values()])
        if len(text) > MAX_CHARACTERS:
            raise Refused(f"The arguments and the environment pass the limit of {MAX_CHARACTERS} characters.")
        if re.search("[\0\ud800-\udfff]", text):
            raise Refused("The arguments and the environment must be text, with no NUL character.")


def read_sites(text: str) -> tuple[list[str], list[int | None]]:
    """A request's `sites` and `site_nodes`."""
    try:
        named = entry_shapes.read_sites(text)
    except entry_shapes.ShapeError as error:
        raise Refused(str(error)) from error
    nodes = [count for _, count in named]
    return [name for name, _ in named], nodes if any(nodes) else []


def with_hardware(shape: Shape, usual: Shape) -> Shape:
    """A run gets the CPUs and GPUs that an entry would, and more CPUs only for more processes than those."""
    cpus = max(usual.cpus, shape.per_node) if usual.cpus else 0
    return dataclasses.replace(shape, cpus=cpus, gpus=usual.gpus)


def usual_shape(package: Package | None, case_name: str) -> Shape:
    if package is None:
        return Shape()
    return case.shape if (case := case_named(package, case_name)) else package.shape


def case_named(package: Package, name: str) -> Case | None:
    cases = {case.name: case for case in package.manifest.cases if case.name}
    if name and name not in cases:
        raise Refused(f"{package.title} has no case {name[:64]!r}. It has: {', '.join(cases) or 'none'}.")
    return cases.get(name)


def read_words(text: str, what: str) -> list[str]:
    """Split as a shell would, with nothing expanded."""
    if len(text) > 4 * MAX_CHARACTERS:
        raise Refused(f"The {what} can have {MAX_CHARACTERS} characters at most.")
    try:
        return shlex.split(text)
    except ValueError as error:
        raise Refused(f"The {what} can't be read: {str(error).lower()}.") from error


def read_environment(text: str) -> dict[str, str]:
    settings = [word.partition("=") for word in read_words(text, "environment")]
    for name, equals, _ in settings:
        if not equals:
            raise Refused(f"Write each variable as NAME=VALUE. {name[:40]!r} has no value.")
    return {name: value for name, _, value in settings}


def public_generator(package: Package) -> str:
    """The generator's name in the starter kit, or nothing if it is private."""
    return package.public_name(package.manifest.programs.generator) or ""


def public_inputs(package: Package) -> list[str]:
    """The kinds of input that the starter kit holds or can make, and the public data sets."""
    manifest = package.manifest
    stored = [SAMPLE] if package.sample_files() else []
    kinds = [*(case.input for case in manifest.cases if case.input), *manifest.inputs.gate]
    data_sets = [DATA + data.name for data in manifest.data if data.public]
    return list(dict.fromkeys([*stored, *(kinds if public_generator(package) else []), *data_sets]))


def require_public(package: Package, kind: str) -> None:
    if kind not in (kinds := public_inputs(package)):
        listed = ", ".join(kinds) or "none"
        raise Refused(f"{package.title} has no public input {kind[:70]!r}. It has: {listed}.")


def input_of(case: Case) -> str:
    return DATA + case.data.name if case.data else case.input


def public_data(package: Package, kind: str) -> DataSet | None:
    return next((data for data in package.manifest.data if data.public and DATA + data.name == kind), None)
