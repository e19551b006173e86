"""Finds the program in a command line, behind srun, mpirun, an interpreter and the like."""

import re
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from testbed.formats.job_files import records, slurm
from testbed.formats.job_files.allocations import Allocation, plain_dashes
from testbed.formats.job_files.records import Findings, JobFileError, whole_number
from testbed.formats.job_files.shell import ASSIGNMENT, Word

MPI = re.compile(r"mpi(?:run|exec)(?:[._][\w.]+)?|orterun|prterun|ibrun|aprun")
_INTERPRETER = re.compile(r"python[0-9.]*|pypy3?|(?:ba|z|k|t?c)?sh|perl|Rscript|julia|java")
_COUNTS = ("n", "np", "c")
_COUNTS_ON_A_NODE = ("ppn", "npernode", "perhost", "N")
# How many values each option of MPICH's, Open MPI's and Intel's launchers takes.
_MPI_OPTIONS = {
    name: count
    for count, names in {
        0: "oversubscribe nooversubscribe use-hwthread-cpus allow-run-as-root report-bindings display-map "
        "tag-output display-allocation timestamp-output bind-to-core bind-to-socket bind-to-none bynode "
        "byslot bycore bysocket genvall envall prepend-rank print-rank-map l v verbose q quiet rr trace",
        1: "n np c ppn npernode perhost N f hostfile machinefile host hosts H rankfile rf bind-to map-by "
        "rank-by binding cpu-bind cpus-per-proc cpus-per-rank npersocket wdir wd path prefix iface launcher "
        "bootstrap rmk output-filename genvlist envlist timeout depth d x",
        2: "mca gmca env genv",
    }.items()
    for name in names.split()
}
# Commands that run the rest of their line: their options that take a value, and the words before the program.
_WRAPPERS = {
    "time": ("-f -o --format --output", 0),
    "env": ("-u", 0),
    "exec": ("", 0),
    "nohup": ("", 0),
    "nice": ("-n", 0),
    "stdbuf": ("-i -o -e", 0),
    "numactl": ("-C -N -m -i -p", 0),
    "omplace": ("-nt -c -tm", 0),
    "taskset": ("", 1),
    "timeout": ("-k -s", 1),
}
_CONTAINERS = ("singularity", "apptainer", "docker", "podman", "shifter")


@dataclass
class Launch:
    words: list[Word]
    """The program, then its arguments."""
    launcher: str = ""
    """`srun`, `mpirun` or nothing."""
    interpreter: str = ""
    wanted: Allocation = field(default_factory=Allocation)
    environment: dict[str, Word] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return PurePosixPath(self.words[0].text).name if self.words else ""

    @property
    def tool(self) -> str:
        """The name, unless the path shows it to be the user's own, as in `./test`."""
        return self.name if self.words and re.match(r"[/$~]|[^/]*$", self.words[0].text) else ""


def read(words: list[Word], where: str, found: Findings) -> Launch:
    launch = Launch(words)
    while not launch.interpreter:
        name, rest = launch.tool, launch.words[1:]
        if launch.words and (assignment := ASSIGNMENT.match(launch.words[0].text)):
            launch.environment[assignment[1]] = Word(assignment[3], launch.words[0].unknown)
            launch.words = rest
        elif name == "srun":
            launch.launcher = "srun"
            launch.words = slurm.read_options(rest, f"of srun {where}", launch.wanted, found)
        elif MPI.fullmatch(name):
            launch.launcher = "mpirun"
            launch.words = _mpi_options(rest, f"of {name} {where}", launch, found)
        elif name in _WRAPPERS:
            with_values, skipped = _WRAPPERS[name]
            launch.words = _after_options(rest, with_values.split())[skipped:]
            found.pass_over(f"{name} {where}", "the portal starts and times the program itself")
        elif name in _CONTAINERS:
            found.refuse(records.refusal(f"{name} {where}", records.NO_IMAGE))
            break
        elif _INTERPRETER.fullmatch(name):
            launch.interpreter = name
            launch.words = _interpreted(name, launch.words, where, found)
        else:
            break
    if launch.launcher and Word(":") in launch.words:
        found.refuse(records.refusal(f"The colon {where}", records.ONE_PROGRAM))
    return launch


def _after_options(words: list[Word], with_values: list[str]) -> list[Word]:
    index = 0
    while index < len(words) and words[index].text.startswith("-"):
        index += 2 if words[index].text in with_values else 1
    return words[index:]


def _interpreted(name: str, words: list[Word], where: str, found: Findings) -> list[Word]:
    rest = _after_options(words[1:], ["-cp", "-classpath", "--class-path", "-W", "-X"])
    options = [word.text for word in words[1 : len(words) - len(rest)]]
    if "-c" in options or ("-e" in options and not name.endswith("sh")):
        found.refuse(JobFileError(f"{name} {where} is given its code as text. Name the program's file."))
    elif options:
        found.pass_over(f"{records.quoted(' '.join(options))} {where}", f"the portal starts {name} itself")
    if options[-1:] == ["-m"] and rest[:1] == [Word("mpi4py")]:
        rest = rest[1:]
    return rest or words[:1]


def _mpi_options(words: list[Word], where: str, launch: Launch, found: Findings) -> list[Word]:
    words = words[::-1]
    while words and (
        option := re.fullmatch(r"(--?([^=]+))(=?)(.*)", plain_dashes(words[-1].text), re.DOTALL)
    ):
        name, source, word = option[2], f"{option[1][:60]} {where}", words.pop()
        values = [Word(option[4], word.unknown)] if option[3] else []
        if name not in _MPI_OPTIONS and not values:
            # Whether the next word is its value or the program can't be known.
            found.refuse(records.not_honoured(source, name, ()))
            continue
        while len(values) < _MPI_OPTIONS.get(name, 0):
            values.append(words.pop() if words else Word(""))
        with found.attempt():
            _record(name, values, source, launch, found)
    return words[::-1]


def _record(name: str, values: list[Word], source: str, launch: Launch, found: Findings) -> None:
    if name in (*_COUNTS, *_COUNTS_ON_A_NODE):
        if values[0].unknown:
            raise records.not_expanded(source, [values[0].unknown])
        setattr(
            launch.wanted, "tasks" if name in _COUNTS else "per_node", whole_number(values[0].text, source)
        )
    elif name in ("env", "genv"):
        launch.environment[values[0].text] = values[1]
    elif name == "x" and (assignment := ASSIGNMENT.match(values[0].text)):
        launch.environment[assignment[1]] = Word(assignment[3], values[0].unknown)
    elif name == "map-by" and (pattern := re.match("ppr:([^:]*):node", values[0].text)):
        _record(
            "ppn", [Word(pattern[1], values[0].unknown if "$" in pattern[1] else "")], source, launch, found
        )
    elif name != "x":  # Every process gets the exported variables anyway.
        found.pass_over(source, "the portal places and starts the processes itself")
