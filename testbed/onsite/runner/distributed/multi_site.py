"""Run a program on every node of a multi-site run.

Sites don't trust each other as the nodes of one site do. So each node makes its own part from its own files,
and only signals and figures cross the links: no command, path, input or output. The program has no network:
the runners carry its connections to its peers.
"""

from __future__ import annotations

import dataclasses

from ..faults import Fault
from ..sandbox.executor import Executor, Outcome, Sink
from . import worker
from .barrier import Peers
from .conductor import CALLED_OFF, Conductor
from .worker import Part


class MultiSiteRun:
    def __init__(self, peers: Peers) -> None:
        self.peers = peers
        self.outcomes: dict[int, Outcome] = {}  # Of the latest run's parts that this node knows of, by rank.

    def run(self, part: Part, executor: Executor, live: Sink | None) -> Outcome:
        """Every node calls this together. The leader gets the whole outcome, and the others their own."""
        peers = self.peers
        with peers.network.forwarding(peers.members, peers.rank, is_confined=peers.is_confined) as forwarder:
            return self._run(
                self._placed(part, forwarder.ports, forwarder.clocks_end.fileno()), executor, live
            )

    def _run(self, part: Part, executor: Executor, live: Sink | None) -> Outcome:
        peers = self.peers
        if peers.rank:
            outcome = worker.run(part, peers.links[0], executor, live, outlives_leader=not peers.needs_all)
            self._rule_out_the_network(outcome)
            peers.links[0].send("outcome", [b"", b""], **worker.figures(outcome))
            self.outcomes = {peers.rank: outcome}
            return outcome
        conductor = Conductor(
            stops_on_failure=not peers.job.is_practice,  # A team may want to see the others cope.
            optional=() if peers.needs_all else peers.links.values(),
        )
        with worker.local(executor, peers.plan.site) as here:
            conductor.prepare({here: part, **dict.fromkeys(peers.links.values())}, live)
            outcome = conductor.finish(conductor.go(), part.limits)
        self._rule_out_the_network(outcome)
        links = {0: here, **peers.links}
        self.outcomes = {
            rank: conductor.outcomes[link] for rank, link in links.items() if link in conductor.outcomes
        }
        return outcome

    def share(self, outcome: Outcome) -> Outcome:
        """After a practice run, tell every node the outcome of the whole and of each part.

        This also keeps each node until the end, as one that left early would be taken for lost.
        """
        if self.peers.rank == 0:
            parts = [[rank, worker.figures(one) | {"causes": []}] for rank, one in self.outcomes.items()]
            self.peers.broadcast("summary", whole=worker.figures(outcome) | {"causes": []}, parts=parts)
        else:
            try:
                summary = worker.next_request(self.peers.links[0]).fields
            except Fault as fault:
                if not self.peers.survives(fault):
                    raise
            else:
                outcome = Outcome(**summary["whole"])
                self.outcomes = {rank: Outcome(**fields) for rank, fields in summary["parts"]}
        self.outcomes = {rank: _out_of_time(one) for rank, one in self.outcomes.items()}
        return _out_of_time(outcome)

    def _rule_out_the_network(self, outcome: Outcome) -> None:
        """A program may take a cut connection for the end of its data, and succeed with a wrong answer."""
        if self.peers.needs_all and (not outcome.succeeded or self.peers.network.is_relayed):
            self.peers.network.require_routes()

    def _placed(self, part: Part, ports: list[int], gate: int) -> Part:
        """Add what the part must know of the others."""
        members, rank = self.peers.members, self.peers.rank
        environment = {
            **part.environment,
            "GRIDCHALLENGE_RANK": str(rank),
            "GRIDCHALLENGE_SIZE": str(len(members)),
            "GRIDCHALLENGE_PEERS": ",".join(f"127.0.0.1:{port}" for port in ports),
            "GRIDCHALLENGE_SITES": ",".join(one["site"] for one in members),
        }
        me = members[rank]
        neighbours = [one["uid"] for one in members if one is not me and one["machine"] == me["machine"]]
        part = dataclasses.replace(part, environment=environment, neighbours=neighbours)
        if self.peers.is_confined:
            return dataclasses.replace(part, network=False, gate=[gate, rank, len(members)])
        return dataclasses.replace(part, network=True)


def _out_of_time(outcome: Outcome) -> Outcome:
    """A practice run is called off only at its time limit."""
    return dataclasses.replace(outcome, stopped="time") if outcome.stopped == CALLED_OFF else outcome
