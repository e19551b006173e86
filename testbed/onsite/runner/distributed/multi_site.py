"""Run a program on every node of a multi-site run.

Sites don't trust each other as the nodes of one site do. So each node makes its own part from its own files,
and only signals and figures cross the links: no command, path, input or output.
"""

from __future__ import annotations

import dataclasses

from ..faults import Fault
from ..sandbox.executor import Executor, Outcome, Sink
from . import worker
from .barrier import Peers
from .conductor import CALLED_OFF, Conductor
from .link import listen
from .worker import Part


class MultiSiteRun:
    def __init__(self, peers: Peers) -> None:
        self.peers = peers
        self.outcomes: dict[int, Outcome] = {}  # Of the latest run's parts that this node knows of, by rank.

    def run(self, part: Part, executor: Executor, live: Sink | None) -> Outcome:
        """Every node calls this together. The leader gets the whole outcome, and the others their own."""
        peers, part = self.peers, self._placed(part)
        if peers.rank:
            outcome = worker.run(part, peers.links[0], executor, live, outlives_leader=not peers.needs_all)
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

    def _placed(self, part: Part) -> Part:
        """Add what the part must know of the others."""
        members, rank = self.peers.members, self.peers.rank
        addresses = [f"{one['address']}:{port}" for one, port in zip(members, self._exchange_ports())]
        environment = {
            **part.environment,
            "GRIDCHALLENGE_RANK": str(rank),
            "GRIDCHALLENGE_SIZE": str(len(members)),
            "GRIDCHALLENGE_PEERS": ",".join(addresses),
            "GRIDCHALLENGE_SITES": ",".join(one["site"] for one in members),
        }
        me = members[rank]
        neighbours = [one["uid"] for one in members if one is not me and one["machine"] == me["machine"]]
        return dataclasses.replace(part, environment=environment, network=True, neighbours=neighbours)

    def _exchange_ports(self) -> list[int]:
        """Each run gets new ports, as the last run's connections keep theirs for a while."""
        peers = self.peers
        with listen(peers.address) as listener:  # Kept open meanwhile, so no neighbour picks the same port.
            ports: list[int] = [listener.getsockname()[1]]
            if peers.rank:
                peers.links[0].send("port", port=ports[0])
                ports = peers.links[0].receive().fields["ports"]
            else:
                ports += [reply["port"] for reply in peers.replies()]
                peers.broadcast("ports", ports=ports)
        return ports


def _out_of_time(outcome: Outcome) -> Outcome:
    """A practice run is called off only at its time limit."""
    return dataclasses.replace(outcome, stopped="time") if outcome.stopped == CALLED_OFF else outcome
