"""What each site contributes."""

import dataclasses

from testbed.models import Site


@dataclasses.dataclass(frozen=True)
class Contribution:
    site: Site
    nodes: int
    cpus: int | None
    is_private: bool


def contribution(site: Site) -> Contribution:
    """The site's record says what is lent. Where it is silent, what the checks saw stands in."""
    seen = {node["name"]: node["cpus"] for node in site.health.nodes}
    names = set(site.node_names) or set(seen)
    nodes = max(len(names), 1)
    cpus = nodes * site.cpus_per_node if site.cpus_per_node else sum(seen.get(name, 0) for name in names)
    return Contribution(site, nodes, cpus or None, site.private_nodes or site.is_lab)
