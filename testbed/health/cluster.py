"""The batch system's part of a check. It is asked when its budget allows, and its answer stands meanwhile."""

import dataclasses

from testbed.connection import client, queries, untrusted
from testbed.connection.queries import Purpose
from testbed.health import checks, resources
from testbed.health.checks import Check
from testbed.models import Site
from testbed.models.monitoring import ClusterAnswer
from testbed.onsite.frontend import Answer
from testbed.schedulers.adapter import Adapter, Node, SchedulerError

MAX_NODES = 20_000


class Cluster:
    def __init__(self, site: Site, adapter: Adapter, *, probes_nodes: bool, is_thorough: bool) -> None:
        """Takes the turns that this check needs from the site's budget."""
        self.site, self.adapter, self.probes_nodes = site, adapter, probes_nodes
        self.last = last = ClusterAnswer.objects.filter(site=site).first() or ClusterAnswer(site=site)
        self.is_read = False
        costs, is_first = adapter.query_costs, last.pk is None
        is_doubted = last.is_news or bool(last.error)
        self.asks = queries.take(
            site, Purpose.CLUSTER, costs.cluster_state, early=is_doubted, urgent=is_thorough or is_first
        )
        if is_first and not self.asks:  # There is no answer to go by.
            queries.charge(site, costs.cluster_state)
            self.asks = True
        wants_daemons = is_thorough or probes_nodes or resources.lacks_addresses(site)
        self.asks_addresses = wants_daemons and queries.take(
            site, Purpose.DAEMONS, costs.daemons, urgent=is_thorough
        )

    @property
    def is_unconfirmed(self) -> bool:
        """Whether this check only repeats a change that the scheduler has shown once."""
        return self.is_read and self.last.is_news and not self.asks

    def steps(self, seconds: float) -> dict[str, client.Step]:
        site, steps = self.site, dict[str, client.Step]()
        for number, argv in enumerate(self.adapter.cluster_state_commands(site.queue) if self.asks else []):
            steps[f"cluster {number}"] = {"do": "command", "argv": argv, "seconds": seconds}
        daemons = self.adapter.daemons_command(site.queue)
        if self.asks_addresses:
            names = [node["name"] for node in self.last.nodes]
            steps["addresses"] = {"do": "addresses", "names": names, "argv": daemons}
        if self.probes_nodes and daemons:
            asleep = {node["name"] for node in self.last.nodes if node["state"] == "asleep"}
            places = {name: place for name, place in self.last.daemons.items() if name not in asleep}
            steps["knocks"] = {"do": "knock", "places": places}
        elif self.probes_nodes and len(site.node_names) > 1:
            steps["knocks"] = {"do": "knock", "places": {name: [name, 22] for name in site.node_names}}
        return steps

    def read(self, found: Answer) -> tuple[Check, list[Node]]:
        """The scheduler's check, and its nodes. There are none if it can't take jobs."""
        last, self.is_read = self.last, True
        if self.asks:
            self._read_state(found)
        if self.asks_addresses:
            listed = untrusted.part(untrusted.part(found, "addresses"), "daemons")
            last.daemons = _daemons(listed) or last.daemons
        if self.asks or self.asks_addresses:
            last.save()
        if last.error:
            return Check(
                "Scheduler", "down", last.error, last.advice, "The batch system isn't taking jobs."
            ), []
        return Check("Scheduler", "ok", f"{self.adapter.label} answers."), self._nodes()

    def _read_state(self, found: Answer) -> None:
        last, queue = self.last, self.site.queue
        before = self._verdict() if last.pk else "ok"
        count = len(self.adapter.cluster_state_commands(queue))
        outputs = [untrusted.output(untrusted.part(found, f"cluster {number}")) for number in range(count)]
        try:
            state = self.adapter.parse_cluster_state(outputs, queue)
        except SchedulerError as error:
            last.error, last.advice = untrusted.one_line(str(error), 500) or "It fails.", error.advice
        else:
            last.nodes = [dataclasses.asdict(node) for node in state.nodes[:MAX_NODES]] if state else []
            last.error = last.advice = ""
        last.is_news = self._verdict() != before

    def _verdict(self) -> str:
        return "failing" if self.last.error else checks.nodes(self._nodes()).state

    def _nodes(self) -> list[Node]:
        return [Node(**node) for node in self.last.nodes]


def _daemons(listed: Answer) -> dict[str, list[str | int]]:
    places: dict[str, list[str | int]] = {}
    for name in list(listed)[:MAX_NODES]:
        place = untrusted.part(listed, name)
        if (host := untrusted.text(place, "host")) and (port := untrusted.number(place, "port")):
            places[name[:100]] = [host, int(port)]
    return places
