"""The specification of a lab site, and the description of one that exists."""

import re
from dataclasses import dataclass, field
from typing import Literal, get_args

NAMES = "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu".split()  # noqa: SIM905
MAX_SITES = len(NAMES)  # Their uid ranges have to fit in one allotment of 65,536 subuids.
MAX_NODES = MAX_GPUS = 8
SCHEDULERS = ("fork", "slurm", "sge", "condor")
Scheduler = Literal["fork", "slurm", "sge", "condor"]
Wan = Literal["", "public", "private"]
MAX_DELAY_MS = 1000
GRID_SITES, GRID_PUBLIC_SITES = 9, 4
SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


class LabError(Exception):
    """The lab can't do what was asked. The message is for the user."""


@dataclass(frozen=True)
class SiteSpec:
    name: str
    scheduler: Scheduler = "fork"
    gatekeeper: bool = False
    work_tmpfs_mb: int | None = None
    accounting: bool = False
    """Run slurmdbd, and refuse the jobs of users who have no association."""
    node_count: int = 1
    """Back-end nodes of a site with a batch system. A fork site is its own only node."""
    gpus: int = 0
    """Stand-in GPUs on each node. They are listed and given out like real ones, and compute nothing."""
    campus: bool = False
    """A university's cluster. It implies Slurm with accounting, and at least two nodes."""
    wan: Wan = ""
    """Join the network between the sites: with every host, or if private with only the front end."""
    wan_delay_ms: int = 0
    """Added to all that the site sends there, if the kernel has netem."""
    cpus: int = 0
    """Keep each node to so many of this machine's CPUs, which the lab's nodes take in turn. 0 is all."""

    def __post_init__(self) -> None:
        self._check_wan()
        if self.campus:
            if self.scheduler not in ("fork", "slurm") or self.gatekeeper:
                raise LabError("A campus runs Slurm, and has no gatekeeper.")
            object.__setattr__(self, "scheduler", "slurm")
            object.__setattr__(self, "accounting", True)
            object.__setattr__(self, "node_count", 2 if self.node_count == 1 else self.node_count)
        if not re.fullmatch(r"[a-z]([a-z0-9-]{0,28}[a-z0-9])?", self.name):
            raise LabError(
                f"{self.name!r} can't name a lab site: use up to 30 lower-case letters, digits and inner "
                "hyphens, starting with a letter."
            )
        if self.scheduler not in SCHEDULERS:
            raise LabError(f"The lab has no scheduler {self.scheduler!r}: use {', '.join(SCHEDULERS)}.")
        if self.scheduler != "slurm" and self.accounting:
            raise LabError("Only a Slurm site has accounting.")
        if self.scheduler == "fork" and self.node_count != 1:
            raise LabError("Only a Slurm, Grid Engine or HTCondor site has back-end nodes.")
        if self.scheduler == "condor" and self.gatekeeper:
            raise LabError("An HTCondor site can't have a gatekeeper: its tree has no Globus.")
        if not 1 <= self.node_count <= MAX_NODES:
            raise LabError(f"A lab site has 1 to {MAX_NODES} nodes, not {self.node_count}.")
        if self.scheduler == "condor" and self.gpus:
            raise LabError("An HTCondor site can't have stand-in GPUs.")
        if not 0 <= self.gpus <= MAX_GPUS:
            raise LabError(f"A lab node has 0 to {MAX_GPUS} stand-in GPUs, not {self.gpus}.")
        if self.cpus < 0:
            raise LabError(f"A lab node has 1 or more CPUs, or 0 for all of this machine's, not {self.cpus}.")
        if self.cpus and self.campus:
            raise LabError("A campus's nodes have all of this machine's CPUs.")
        if self.work_tmpfs_mb is not None and self.work_tmpfs_mb < 1:
            raise LabError(f"A work disk needs at least 1 MB, not {self.work_tmpfs_mb}.")

    def _check_wan(self) -> None:
        if self.wan not in get_args(Wan):
            raise LabError(f"A site is public or private on the lab's network, not {self.wan!r}.")
        if self.wan and self.campus:
            raise LabError("A campus can't join the network between the sites.")
        if self.wan == "private" and self.scheduler == "fork":
            raise LabError("A private site needs back-end nodes: use Slurm, Grid Engine or HTCondor.")
        if not 0 <= self.wan_delay_ms <= (MAX_DELAY_MS if self.wan else 0):
            raise LabError(f"Only a public or private site has a delay, of 0 to {MAX_DELAY_MS} ms.")


@dataclass(frozen=True)
class LabSite:
    name: str
    host: str
    port: int
    host_key: str
    """One line for each login node."""
    judge_user: str
    work_dir: str
    python: str
    scheduler: str
    nodes: list[str]
    cpus_per_node: int
    uid_range: tuple[int, int]
    """First and last uid that are free for participants' accounts."""
    machine_lock: str
    isolated: bool
    running: bool
    gatekeeper: str | None
    campus: bool = False
    own_ports: dict[str, int] = field(default_factory=dict)
    """On a campus, `port` leads to each login node in turn. Each of these leads to one host."""
    wan: str = ""
    wan_address: str = ""
    """The front end's, on the network between the sites."""


def grid_specs() -> list[SiteSpec]:
    """The shape of the 2005 testbed: nine clusters, five with private nodes. The delays are made up."""
    return [
        SiteSpec(
            name,
            "slurm",
            wan="public" if index < GRID_PUBLIC_SITES else "private",
            wan_delay_ms=1 + index % 4,
        )
        for index, name in enumerate(site_names(GRID_SITES))
    ]


def site_names(count: int) -> list[str]:
    if not 0 <= count <= MAX_SITES:
        raise LabError(f"A lab has up to {MAX_SITES} sites, not {count}.")
    return NAMES[:count]
