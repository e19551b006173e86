"""The queues, accounts and QOS that a scheduler lists for the judge. A trial then shows which work."""

import dataclasses
import itertools
import re
from collections.abc import Iterable, Sequence

MOST = 50  # Of each kind of name, so that a damaged listing can't make millions of combinations.
ROOMY_MINUTES = 120


@dataclasses.dataclass(frozen=True)
class Placement:
    """Where a job goes, and who pays. An empty name leaves the choice to the scheduler."""

    queue: str = ""
    project: str = ""
    qos: str = ""
    has_gpus: bool = dataclasses.field(default=False, compare=False)
    nodes: int = dataclasses.field(default=0, compare=False)  # The most for a job. 0 if no limit is known.
    minutes: int = dataclasses.field(default=0, compare=False)  # Likewise.

    @property
    def is_roomy(self) -> bool:
        """Whether it takes jobs across nodes, and a final. A default queue is often only for debugging."""
        return self.nodes != 1 and not 0 < self.minutes < ROOMY_MINUTES

    @property
    def key(self) -> str:
        return f"{self.queue}/{self.project}/{self.qos}"

    @property
    def label(self) -> str:
        parts = {"queue": self.queue, "account": self.project, "QOS": self.qos}
        return ", ".join(f"{kind} {name}" for kind, name in parts.items() if name) or "the defaults"

    @property
    def description(self) -> str:
        nodes = f"{self.nodes:,} node{'' if self.nodes == 1 else 's'}" if self.nodes else ""
        has = [nodes, f"{self.minutes:,} min" if self.minutes else "", "GPUs" if self.has_gpus else ""]
        return f"{self.label} ({', '.join(filter(None, has))})" if any(has) else self.label


SLURM_COMMANDS = (
    ("scontrol", "--oneliner", "show", "partition"),
    ("sh", "-c", 'exec sacctmgr -nP show associations user="$(id -un)" format=account,partition,qos'),
    ("sinfo", "--noheader", "--format=%R|%G"),
    ("sacctmgr", "-nP", "show", "qos", "format=name,maxwall,maxtres"),
)
PBS_COMMANDS = (("qstat", "-Q", "-f"),)
GRID_ENGINE_COMMANDS = (("qconf", "-sql"), ("qconf", "-sprjl"))


def of_slurm(listings: Sequence[str]) -> list[Placement]:
    """A partition's own rules are applied here, since Slurm by default accepts a job that breaks them."""
    records = [dict(re.findall(r"(\w+)=(\S*)", line)) for line in listings[0].splitlines()]
    partitions = [each for each in records if each.get("PartitionName") and _takes_whole_nodes(each)]
    rows = [line.split("|") for line in listings[1].splitlines()[:MOST]]
    associations = [row for row in rows if len(row) == 3] or [["", "", ""]]
    with_gpus = {line.partition("|")[0] for line in listings[2].splitlines() if re.search(r"\|.*gpu", line)}
    limits = {row[0]: row[1:] for line in listings[3].splitlines() if len(row := line.split("|")) == 3}

    def placement(partition: dict[str, str], queue: str, account: str, qos: str) -> Placement:
        rules = [limits[name] for name in (qos, partition.get("QoS")) if name in limits]
        times = [partition.get("MaxTime", ""), *(time for time, _ in rules)]
        sizes = [partition.get(name, "") for name in ("MaxNodes", "TotalNodes")]
        sizes += [size for _, most in rules for size in re.findall(r"\bnode=([0-9]+)", most)]
        has_gpus = partition["PartitionName"] in with_gpus
        nodes, minutes = _least(map(_number, sizes)), _least(map(_minutes, times))
        return Placement(queue, account, qos, has_gpus, nodes, minutes)

    partitions.sort(key=lambda each: (each.get("Default") != "YES", each["PartitionName"] in with_gpus))
    sure = [placement(each, "", "", "") for each in partitions[:1] if _is_open_default(each)]
    unsure: list[Placement] = []  # AllowAccounts may name only an account's parent.
    for partition, (account, only_in, levels) in itertools.product(partitions[:MOST], associations):
        name, allowed = partition["PartitionName"], partition.get("AllowAccounts", "ALL")
        if only_in in ("", name) and not _lists(partition.get("DenyAccounts", ""), account):
            (sure if _lists(allowed, account, "ALL") else unsure).extend(
                placement(partition, name, account, qos)
                for qos in sorted(levels.split(",")[:MOST], key=lambda qos: qos != "normal")
                if not qos or _allows_qos(partition, qos)
            )
    return sure or unsure


def of_pbs(listings: Sequence[str]) -> list[Placement]:
    """Routing queues come before the others, since a site that has one means it to be used."""
    queues = re.findall(r"(?m)^Queue: (\S+)\n((?:[ \t].*\n?)*)", listings[0])
    closed = r"(?im)^\s*(from_route_only = True|enabled = False|started = False)"
    usable = [(name, about) for name, about in queues[:MOST] if not re.search(closed, about)]
    usable.sort(key=lambda queue: "queue_type = route" not in queue[1].lower())
    return [Placement()] + [
        Placement(
            name,
            nodes=_least(map(_number, re.findall(r"resources_max.nodect = (\S+)", about))),
            minutes=_least(map(_minutes, re.findall(r"resources_max.walltime = (\S+)", about))),
        )
        for name, about in usable
        if not re.fullmatch(r"[RSM][0-9]+", name)  # A reservation's own queue.
    ]


def of_grid_engine(listings: Sequence[str]) -> list[Placement]:
    queues, projects = (["", *listing.split()[:MOST]] for listing in listings)
    return [Placement(queue, project) for queue in queues for project in projects]


def _is_open_default(partition: dict[str, str]) -> bool:
    rules = [
        partition.get(f"{verb}{kind}", "ALL") for verb in ("Allow", "Deny") for kind in ("Accounts", "Qos")
    ]
    return partition.get("Default") == "YES" and set(rules) == {"ALL"}


def _minutes(time: str) -> int:
    """Of [DAYS-]HH:MM:SS, or 0 for anything else, such as UNLIMITED."""
    found = re.fullmatch(r"(?:([0-9]{1,4})-)?([0-9]{1,5}):([0-9]{2}):[0-9]{2}", time)
    return (int(found[1] or 0) * 24 + int(found[2])) * 60 + int(found[3]) if found else 0


def _least(limits: Iterable[int]) -> int:
    return min(filter(None, limits), default=0)


def _takes_whole_nodes(partition: dict[str, str]) -> bool:
    sharing = partition.get("OverSubscribe", "NO")
    is_shared = sharing.startswith("FORCE") and sharing != "FORCE:1"
    return partition.get("State", "UP") == "UP" and partition.get("RootOnly") != "YES" and not is_shared


def _allows_qos(partition: dict[str, str], qos: str) -> bool:
    return _lists(partition.get("AllowQos", "ALL"), qos, "ALL") and not _lists(
        partition.get("DenyQos", ""), qos
    )


def _lists(listing: str, *names: str) -> bool:
    return any(name and name in listing.split(",") for name in names)


def _number(text: str) -> int:
    return int(text) if re.fullmatch("[0-9]{1,9}", text) else 0
