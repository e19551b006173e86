"""How many processes a run has, and how they are started."""

import dataclasses

TYPES = ("single", "multiple", "mpi", "java")


@dataclasses.dataclass(frozen=True)
class Shape:
    type: str = "single"
    count: int = 1  # Processes, over all the nodes.
    nodes: int = 1
