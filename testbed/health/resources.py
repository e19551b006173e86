"""What each site contributes, as its checks measured it. The site's settings are only compared with that."""

import contextlib
import dataclasses
import ipaddress
from collections.abc import Sequence
from typing import Any

from testbed.connection import untrusted
from testbed.models import Site
from testbed.onsite.frontend import Answer
from testbed.schedulers.adapter import Node

HEADINGS = ("site", "run_by", "addresses", "nodes", "cpus", "mismatches")
UNKNOWN = "unknown"
LAB_INTERNET = ipaddress.ip_network("198.18.0.0/16")  # The network between the lab's sites.


@dataclasses.dataclass(frozen=True)
class Contribution:
    site: Site
    nodes: int = 0  # 0 until it is measured.
    cpus: int | None = None
    node_cpus: Sequence[int] = ()  # The sizes that its nodes come in.
    addresses: str = UNKNOWN  # Or private, public or mixed.

    @property
    def mismatches(self) -> list[str]:
        site, found = self.site, []
        if self.nodes and (listed := len(set(site.node_names))) not in (0, self.nodes):
            found.append(f"Its record lists {listed:,} node{'' if listed == 1 else 's'}.")
        if self.node_cpus and site.cpus_per_node and site.cpus_per_node not in self.node_cpus:
            found.append(f"Its record gives {site.cpus_per_node:,} as the CPUs per node.")
        if site.private_nodes and self.addresses == "public":
            found.append("Its record says that the addresses are private.")
        return found

    @property
    def row(self) -> tuple[object, ...]:
        """The values for the columns in HEADINGS."""
        figures = (self.nodes or UNKNOWN, self.cpus or UNKNOWN)
        return (self.site.name, self.site.institution, self.addresses, *figures, " ".join(self.mismatches))


def contribution(site: Site) -> Contribution:
    return Contribution(site, **site.health.resources)


def lacks_addresses(site: Site) -> bool:
    return contribution(site).addresses == UNKNOWN


def measured(site: Site, nodes: Sequence[Node], found: Answer) -> dict[str, Any]:
    """For Health.resources. A fork site's `nodes` are its front end, and then those of its record."""
    sizes = [node.cpus for node in nodes]
    if site.is_fork:
        knocks = untrusted.part(untrusted.part(found, "knocks"), "places")
        sizes = [0 for error in knocks.values() if not error] or sizes[:1]
    earlier = contribution(site)
    kept = earlier.addresses if earlier.nodes in (0, len(sizes)) else UNKNOWN
    return {
        "nodes": len(sizes),
        "cpus": sum(sizes) if sizes and all(sizes) else None,
        "node_cpus": sorted(set(sizes) - {0}),
        "addresses": _kind(site, untrusted.part(untrusted.part(found, "addresses"), "names")) or kept,
    }


def _kind(site: Site, addresses: Answer) -> str:
    """A node is public if any of its addresses is."""
    kinds = set()
    for listed in addresses.values():
        with contextlib.suppress(ValueError):
            if parsed := [ipaddress.ip_address(word) for word in str(listed).split()]:
                is_public = any(one.is_global or (site.is_lab and one in LAB_INTERNET) for one in parsed)
                kinds.add("public" if is_public else "private")
    return "mixed" if len(kinds) > 1 else "".join(kinds)
