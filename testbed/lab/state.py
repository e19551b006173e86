"""The lab's folder: the names of its files, and the record from which the lab starts again."""

import json
import os
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Literal

from testbed.lab.model import LabError, SiteSpec

FORMAT = 1
RECORD = "lab.json"
CONTROL_SOCKET = "control.sock"
RUNNING_LOCK = "running.lock"
MACHINE_LOCK = "machine.lock"
LOG = "lab.log"
SITES = "sites"
HOSTS = "hosts"
AUTHORITY = "authority"
CONTENTS = (CONTROL_SOCKET, MACHINE_LOCK, LOG, SITES, AUTHORITY, RUNNING_LOCK, f"{RECORD}.new", RECORD)

# Names and paths inside a site.
JUDGE = "judge"
JUDGE_WORK_DIR = "/work/judge"
GRID_CLIENT = "gridclient"
SITE_MACHINE_LOCK = "/run/lab/machine.lock"
HOST_KEY = "etc/ssh/ssh_host_ed25519_key"
DOMAIN = "lab.test"
FRONT_END_ADDRESS = "10.77.0.1"

# The kernel counts a uid's processes across all sites, so no two sites share one.
FIRST_UID = 10_000
UIDS_PER_SITE = 4_000
UIDS_FOR_STAFF = 100

Privilege = Literal["root", "sudo", "rootless", "plain"]


@dataclass(frozen=True)
class SiteRecord:
    spec: SiteSpec
    index: int
    port: int
    host_key: str
    system: str = "/"  # The tree whose /usr and /etc the site has.
    # The rest is a campus's.
    software: str = ""
    own_ports: dict[str, int] = field(default_factory=dict)
    other_keys: dict[str, str] = field(default_factory=dict)  # The host key of each host but the first.

    @property
    def name(self) -> str:
        return self.spec.name

    @property
    def full_name(self) -> str:
        return f"{self.name}.{DOMAIN}"

    @property
    def judge_uid(self) -> int:
        return FIRST_UID + self.index * UIDS_PER_SITE

    @property
    def uid_range(self) -> tuple[int, int]:
        return self.judge_uid + UIDS_FOR_STAFF, self.judge_uid + UIDS_PER_SITE - 1

    @property
    def back_ends(self) -> dict[str, str]:
        """Each back-end node's name and private address."""
        count = self.spec.node_count if self.spec.scheduler != "fork" else 0
        return {f"{self.name}-n{number}": f"10.77.0.{10 + number}" for number in range(1, count + 1)}

    @property
    def login_nodes(self) -> list[str]:
        return [self.name, f"{self.name}-login2"] if self.spec.campus else [self.name]

    @property
    def controller(self) -> str:
        """The host that runs the site's servers, and has its shared folders on its own disk."""
        return f"{self.name}-admin" if self.spec.campus else self.name

    @property
    def addresses(self) -> dict[str, str]:
        """Every host's name and private address, the front end's first."""
        heads = dict.fromkeys([*self.login_nodes, self.controller])
        return {name: f"10.77.0.{number}" for number, name in enumerate(heads, start=1)} | self.back_ends

    @property
    def cpus_per_node(self) -> int:
        most = len(os.sched_getaffinity(0))
        return min(self.spec.cpus or most, most)

    def cpus_of(self, host: str) -> list[int]:
        """The CPUs that a node is kept to. Empty if the host may use them all."""
        nodes, cpus = list(self.back_ends) or [self.name], sorted(os.sched_getaffinity(0))
        if not (self.spec.cpus and host in nodes):
            return []
        first = (self.index + nodes.index(host)) * self.cpus_per_node
        return [cpus[(first + step) % len(cpus)] for step in range(self.cpus_per_node)]

    def key_of(self, host: str) -> str:
        return self.other_keys.get(host, self.host_key)

    @property
    def has_own_network(self) -> bool:
        """Schedulers and Globus listen on every address, so they never get the machine's network."""
        return self.spec.scheduler != "fork" or self.spec.gatekeeper or bool(self.spec.wan)

    @property
    def wan_addresses(self) -> dict[str, str]:
        """Of the hosts on the network between the sites. RFC 2544 keeps these addresses for tests."""
        hosts = {"": [], "private": [self.name], "public": list(self.addresses)}[self.spec.wan]
        return {host: f"198.18.{self.index + 1}.{self.addresses[host].rpartition('.')[2]}" for host in hosts}


@dataclass
class LabRecord:
    privilege: Privilege
    sites: dict[str, SiteRecord] = field(default_factory=dict)


def site_folder(folder: Path, name: str) -> Path:
    return folder / SITES / name


def seed_folder(folder: Path, name: str, host: str = "") -> Path:
    """Keys that were made for a site, or for one of its hosts, laid out as they go in its file system."""
    return site_folder(folder, name) / (f"seed-{host}" if host else "seed")


def public_key(path: Path) -> str:
    return " ".join(path.read_text(errors="replace").split()[:2])


def load(folder: Path) -> LabRecord | None:
    path = folder / RECORD
    try:
        data = json.loads(path.read_bytes())
        if data["format"] != FORMAT:
            raise LabError(f"{path} has format {data['format']}, and this release reads format {FORMAT}.")
        sites = [SiteRecord(**site | {"spec": SiteSpec(**site["spec"])}) for site in data["sites"]]
        return LabRecord(data["privilege"], {site.name: site for site in sites})
    except FileNotFoundError:
        return None
    except OSError as error:
        raise LabError(f"Can't read {path}: {error.strerror}.") from error
    except (ValueError, KeyError, TypeError) as error:
        raise LabError(f"{path} is damaged ({error}). Restore it, or delete the lab's folder.") from error


def save(folder: Path, record: LabRecord) -> None:
    sites = [asdict(site) for site in record.sites.values()]
    data = {"format": FORMAT, "privilege": record.privilege, "sites": sites}
    draft = folder / f"{RECORD}.new"
    draft.write_text(json.dumps(data, indent=2) + "\n")
    draft.replace(folder / RECORD)
