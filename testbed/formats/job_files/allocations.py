"""What a batch script asks its scheduler for."""

import re
import shlex
from dataclasses import dataclass, field

from testbed.formats.job_files.records import JobFileError, quoted, whole_number

MAX_DIRECTIVE = 2000


@dataclass
class Allocation:
    tasks: int | None = None
    nodes: int | None = None
    per_node: int | None = None
    cpus_per_task: int | None = None
    copies: int = 1  # The size of a job array.
    mpi: str = ""  # srun's --mpi.
    is_scattered: bool = False  # PBS's place=scatter.
    seconds: int | None = None
    node_mb: int | None = None
    cpu_mb: int | None = None
    total_mb: int | None = None
    node_gpus: int = 0
    task_gpus: int = 0
    total_gpus: int = 0
    environment: dict[str, str] = field(default_factory=dict)
    variables: dict[str, object] = field(default_factory=dict)
    """What the scheduler would tell the script."""

    @property
    def count(self) -> int:
        return self.tasks or (self.nodes or 1) * (self.per_node or 1)

    @property
    def node_count(self) -> int | None:
        """None if the scheduler may choose."""
        return self.nodes or (-(-self.count // self.per_node) if self.per_node else None)

    @property
    def memory_mb(self) -> int | None:
        """The memory on each node."""
        nodes = self.node_count or 1
        if self.cpu_mb:
            return self.cpu_mb * (self.cpus_per_task or 1) * -(-self.count // nodes)
        return self.node_mb or (-(-self.total_mb // nodes) if self.total_mb else None)

    def gpus(self, count: int, nodes: int) -> int:
        """The GPUs on each node, for `count` processes on `nodes` nodes."""
        return max(self.node_gpus, self.task_gpus * -(-count // nodes), -(-self.total_gpus // nodes))

    def export(self, settings: list[str], source: str) -> None:
        for setting in settings:
            name, is_pair, value = setting.strip().partition("=")
            if "$" in value or not (is_pair or name.upper() in ("ALL", "NONE", "NIL")):
                lacking = quoted(value if is_pair else f"${name}")
                raise JobFileError(
                    f"{source} needs {lacking}, which the file doesn't set. Write the value out."
                )
            if is_pair:
                self.environment[name] = value


def directive_words(text: str, line: int) -> list[str]:
    if len(text) > MAX_DIRECTIVE:
        raise JobFileError(f"Line {line} is longer than the limit of {MAX_DIRECTIVE:,} characters.")
    try:
        return [plain_dashes(word) for word in shlex.split(text, comments=True)]
    except ValueError:
        raise JobFileError(f"A quotation mark on line {line} is never closed.") from None


def plain_dashes(option: str) -> str:
    """Word processors make a dash of an option's hyphens."""
    return re.sub("^[\u2010-\u2015\u2212]", "--" if re.match(r".[a-z][a-z-]{2}", option) else "-", option)


def array_size(indices: str, source: str) -> int:
    """The number of jobs in a list of indices such as `0-15:4,20%2`."""
    size = 0
    for part in indices.partition("%")[0].split(","):
        span = re.fullmatch(r"([0-9]{1,9})(?:-([0-9]{1,9})(?::([1-9][0-9]{0,8}))?)?", part)
        if not span:
            raise JobFileError(f"{source} is {quoted(indices)}. Give numbers or ranges, such as 0-3.")
        size += len(range(int(span[1]), int(span[2] or span[1]) + 1, int(span[3] or 1)))
    return whole_number(str(size), f"The number of jobs in {source}")
