"""How many processes a run has, and how they are started."""

import dataclasses

TYPES = ("single", "multiple", "mpi", "java")
MAX_PER_NODE = 256  # As in the runner.


@dataclasses.dataclass(frozen=True)
class Shape:
    type: str = "single"
    count: int = 1  # Processes, over all the nodes.
    nodes: int = 1
    cpus: int = 0  # The CPUs that the processes on one node share. 0 means the whole node.
    gpus: int = 0  # On each node.

    def __str__(self) -> str:
        kind = {"mpi": "MPI ", "java": "Java "}.get(self.type, "")
        processes = f"{self.count} {kind}process{'' if self.count == 1 else 'es'}"
        counts = {"CPU": self.cpus, "GPU": self.gpus}
        parts = [f"{count} {unit}{'' if count == 1 else 's'}" for unit, count in counts.items() if count]
        size = f" with {' and '.join(parts)}" if parts else ""
        each = " each" if size and self.nodes > 1 else ""
        return f"{processes} on {self.nodes} node{'' if self.nodes == 1 else 's'}{size}{each}"

    @property
    def per_node(self) -> int:
        """The most processes that one node gets."""
        return -(-self.count // self.nodes)

    @property
    def could_use_fabric(self) -> bool:
        return self.type == "mpi" and self.nodes > 1

    @property
    def why_invalid(self) -> str:
        """Why no site could run this shape, or an empty string."""
        if self.type not in TYPES:
            return f"{self.type[:40]!r} is not a job type. The types are {', '.join(TYPES)}."
        if min(self.count, self.nodes) < 1:
            return "A job has at least one process and one node."
        if self.type == "single" and self.count > 1:
            return f"A job of type single is one process, not {self.count}. Use multiple or mpi."
        if self.nodes > self.count:
            return f"A job of {self} would leave a node empty."
        if self.per_node > MAX_PER_NODE:
            return f"A job has at most {MAX_PER_NODE} processes on a node, not {self.per_node}."
        return ""
