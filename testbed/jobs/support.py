"""The job types and sizes that a site can run, from its test jobs and its scheduler's list of nodes."""

import dataclasses
from collections.abc import Iterable

from accounts.errors import Refused
from testbed.models import Site
from testbed.schedulers.shapes import TYPES, Shape

WORKS, FAILS, UNTESTED, IMPOSSIBLE = "works", "fails", "untested", "impossible"


@dataclasses.dataclass(frozen=True)
class Finding:
    state: str
    detail: str = ""  # What the test job saw. For the site's managers: it may name paths.


@dataclasses.dataclass(frozen=True)
class Support:
    one_node: dict[str, Finding]
    across_nodes: dict[str, Finding]
    node_cpus: list[int]  # The CPUs of each node that a job could get, or 0 where that is unknown.
    node_gpus: list[int]  # The GPUs of the same nodes. Empty until a check has listed them.

    @property
    def types(self) -> list[str]:
        """The types that a test job has shown to work."""
        return [name for name, found in self.one_node.items() if found.state == WORKS]

    @property
    def types_across_nodes(self) -> list[str]:
        return [name for name, found in self.across_nodes.items() if found.state == WORKS]

    @property
    def rows(self) -> list[tuple[str, Finding, Finding]]:
        """Each type, on one node and across nodes."""
        return [(name, self.one_node[name], self.finding(Shape(name, 2, 2))) for name in TYPES]

    @property
    def nodes(self) -> int:
        return len(self.node_cpus)

    @property
    def cpus(self) -> int:
        """The CPUs of the largest node."""
        return max(self.node_cpus, default=0)

    @property
    def gpus(self) -> int:
        """The most GPUs that a node has."""
        return max(self.node_gpus, default=0)

    @property
    def size(self) -> str:
        if not self.nodes:
            return ""
        nodes = "1 node" if self.nodes == 1 else f"up to {self.nodes} nodes"
        size = f"{nodes} of {self.cpus} CPU{'' if self.cpus == 1 else 's'}" if self.cpus else nodes
        if not self.gpus:
            return size
        having = sum(gpus == self.gpus for gpus in self.node_gpus)
        return f"{size}, {'' if having == self.nodes else f'{having} '}with {_gpus(self.gpus)}"

    @property
    def summary(self) -> str:
        """In words for anyone."""
        if not self.types:
            return ""
        facts = {
            "Job types": ", ".join(self.types),
            "Across nodes": ", ".join(self.types_across_nodes),
            "Size": self.size,
        }
        return " ".join(f"{name}: {fact}." for name, fact in facts.items() if fact)

    def finding(self, shape: Shape) -> Finding:
        alone, across = self.one_node[shape.type], self.across_nodes[shape.type]
        if shape.nodes > 1 and across.state == IMPOSSIBLE:
            return across
        return alone if shape.nodes == 1 or alone.state in (FAILS, IMPOSSIBLE) else across

    def why_unable(self, shape: Shape) -> str:
        """Why the site can't run the shape, in words for anyone. An untested shape is allowed."""
        if self.nodes and shape.nodes > self.nodes:
            return f"it has {self.nodes} node{'' if self.nodes == 1 else 's'} for jobs"
        needed = max(shape.per_node, shape.cpus)
        large_enough = sum(not cpus or cpus >= needed for cpus in self.node_cpus)
        if self.nodes and large_enough < shape.nodes:
            few = f"only {large_enough} of its nodes can" if large_enough else "none of its nodes can"
            if needed > shape.per_node:
                return f"{few} give {needed} CPUs"
            return f"{few} give {needed} processes a CPU each"
        if shape.gpus and (why := self._why_too_few_gpus(shape, needed)):
            return why
        if shape.type == "single":  # Whether the site works at all is a matter for its health.
            return ""
        found = self.finding(shape)
        where = " across nodes" if found is not self.one_node[shape.type] else ""
        return {
            FAILS: f"its test job of type {shape.type}{where} failed",
            IMPOSSIBLE: f"its batch system can't start jobs of type {shape.type}{where}",
        }.get(found.state, "")

    def _why_too_few_gpus(self, shape: Shape, cpus_needed: int) -> str:
        """Unlike CPUs, GPUs count only once a check has found them."""
        if not self.node_gpus:
            return "it has not been checked for GPUs yet"
        if self.gpus < shape.gpus:
            return f"its nodes have at most {_gpus(self.gpus)}" if self.gpus else "it has no GPU for jobs"
        sizes = [
            cpus for cpus, gpus in zip(self.node_cpus, self.node_gpus, strict=True) if gpus >= shape.gpus
        ]
        able = sum(not cpus or cpus >= cpus_needed for cpus in sizes)
        if able >= shape.nodes:
            return ""
        cpus = f"{cpus_needed} CPUs and " if able < len(sizes) else ""
        return f"{f'only {able}' if able else 'none'} of its nodes can give {cpus}{_gpus(shape.gpus)}"


def _gpus(count: int) -> str:
    return f"{count} GPU{'' if count == 1 else 's'}"


def of(site: Site) -> Support:
    """Makes no query if the site was fetched with its health."""
    health, adapter = site.health, site.adapter
    # A node that is down counts: a job waits for it.
    cpus = [node["cpus"] for node in health.nodes] or [site.cpus_per_node or 0] * len(site.node_names)
    if not adapter or adapter.shares_front_end:
        cpus = cpus[:1] or [site.cpus_per_node or 0]

    def finding(name: str, tested: dict[str, str], *, is_possible: bool) -> Finding:
        if not (adapter and is_possible):
            return Finding(IMPOSSIBLE)
        if name in tested:
            return Finding(FAILS if tested[name] else WORKS, tested[name])
        return Finding(WORKS if name == "single" and health.takes_runs else UNTESTED)

    return Support(
        {name: finding(name, health.types_on_one_node, is_possible=True) for name in TYPES},
        {
            name: finding(name, health.types_across_nodes, is_possible=name != "single" and len(cpus) != 1)
            for name in TYPES
        },
        cpus,
        [node.get("gpus", 0) for node in health.nodes][: len(cpus)],
    )


def can_run(site: Site, shape: Shape) -> bool:
    return not (shape.why_invalid or of(site).why_unable(shape))


def require(site: Site, shape: Shape, among: Iterable[Site] = ()) -> None:
    """Refuse a shape that the site can't run, and say which of the sites in `among` can."""
    if shape.why_invalid:
        raise Refused(shape.why_invalid)
    if why := of(site).why_unable(shape):
        raise Refused(f"{site} can't run {shape}: {why}. {alternatives(shape, among)}")


def alternatives(shape: Shape, among: Iterable[Site]) -> str:
    able = {site.name: of(site).finding(shape).state for site in among if can_run(site, shape)}
    if verified := [name for name, state in able.items() if state == WORKS]:
        return f"Sites that can: {', '.join(verified)}."
    if able:
        return f"Sites that may, though no test job has shown it yet: {', '.join(able)}."
    return "No other site can."
