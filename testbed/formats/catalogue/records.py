"""What a catalogue says about a site."""

from dataclasses import dataclass, field

# A site's field, and the keys in the "globus" namespace that set it. The first is the one that is written.
PROFILE_KEYS = {
    "queue": ("queue",),
    "project": ("project",),
    "slots": ("slots",),
    "workers_per_node": ("jobsPerNode", "workersPerNode", "coastersPerNode"),
    "max_nodes": ("maxNodes",),
    "node_granularity": ("nodeGranularity",),
    "max_time_seconds": ("maxTime",),
    "max_walltime_seconds": ("maxWalltime",),
}
_FIELDS = {key.lower(): name for name, keys in PROFILE_KEYS.items() for key in keys}


class CatalogueError(ValueError):
    """The file can't be read as a catalogue. The message says why, and on which line."""


@dataclass
class CatalogueSite:
    """One pool. None means that the catalogue doesn't say, or has a placeholder there.

    `dataclasses.asdict` gives plain JSON, from which `CatalogueSite(**stored)` makes the site again.
    """

    name: str
    host: str | None = None
    scheduler: str | None = None
    """In lower case: fork, slurm, pbs, sge, condor, or another that the catalogue names."""
    ssh_port: int | None = None
    work_folder: str | None = None
    queue: str | None = None
    project: str | None = None
    slots: int | None = None
    """How many batch jobs (coaster blocks) may be queued or running at once."""
    workers_per_node: int | None = None
    max_nodes: int | None = None
    """The most nodes in one batch job."""
    node_granularity: int | None = None
    max_time_seconds: int | None = None
    """The longest batch job."""
    max_walltime_seconds: int | None = None
    """The longest task within a batch job."""
    profiles: dict[str, dict[str, str]] = field(default_factory=dict)
    """Every other setting as it was written, by namespace and key."""
    elements: dict[str, dict[str, str]] = field(default_factory=dict)
    """The attributes of execution, gridftp and the like, and any text under the key "". Kept for export."""


@dataclass
class Catalogue:
    sites: list[CatalogueSite]
    warnings: list[str]
    """What was repaired or is left to fill in, each with its line."""


def field_of(namespace: str, key: str) -> str | None:
    return _FIELDS.get(key.lower()) if namespace == "globus" else None
