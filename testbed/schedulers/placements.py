"""The queues, accounts and QOS that a scheduler lists for the judge. A trial then shows which work."""

import dataclasses
import itertools
import re
from collections.abc import Sequence

MOST = 50  # Of each kind of name, so that a damaged listing can't make millions of combinations.


@dataclasses.dataclass(frozen=True)
class Placement:
    """Where a job goes, and who pays. An empty name leaves the choice to the scheduler."""

    queue: str = ""
    project: str = ""
    qos: str = ""
    has_gpus: bool | None = None  # None if the listing doesn't say.


SLURM_COMMANDS = (
    ("scontrol", "--oneliner", "show", "partition"),
    ("sh", "-c", 'exec sacctmgr -nP show associations user="$(id -un)" format=account,partition,qos'),
    ("sinfo", "--noheader", "--format=%R|%G"),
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
    found = []
    partitions.sort(key=lambda each: (each.get("Default") != "YES", each["PartitionName"] in with_gpus))
    for partition, (account, only_in, levels) in itertools.product(partitions[:MOST], associations):
        name = partition["PartitionName"]
        if only_in in ("", name) and not _lists(partition.get("DenyAccounts", ""), account):
            found += [
                Placement(name, account, qos, name in with_gpus)
                for qos in sorted(levels.split(",")[:MOST], key=lambda qos: qos != "normal")
                if not qos or _allows_qos(partition, qos)
            ]
    # AllowAccounts may name only an account's parent, so the others are tried if there is nothing else.
    allowed = {each["PartitionName"]: each.get("AllowAccounts", "ALL") for each in partitions}
    sure = [one for one in found if not one.project or _lists(allowed[one.queue], one.project, "ALL")]
    return sure or found


def of_pbs(listings: Sequence[str]) -> list[Placement]:
    """Routing queues come first, since a site that has one means it to be used."""
    queues = re.findall(r"(?m)^Queue: (\S+)\n((?:[ \t].*\n?)*)", listings[0])
    closed = r"(?im)^\s*(from_route_only = True|enabled = False|started = False)"
    usable = [(name, about) for name, about in queues[:MOST] if not re.search(closed, about)]
    usable.sort(key=lambda queue: "queue_type = route" not in queue[1].lower())
    return [Placement(name) for name, _ in usable if not re.fullmatch(r"[RSM][0-9]+", name)]  # Reservations.


def of_grid_engine(listings: Sequence[str]) -> list[Placement]:
    queues, projects = (listing.split()[:MOST] for listing in listings)
    return [Placement(queue, project) for project in ["", *projects] for queue in queues]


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
