"""How the runners of a multi-site run find each other: they wait at the portal's barrier, then connect."""

from __future__ import annotations

import json
import os
import platform
import time
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from ..faults import Fault, Stopped
from ..host import files, machine, quiet
from ..job import GATHER_SECONDS, GO, READY, Job, Plan
from .link import Link, accept

# A node's `site`, its number there (`node`), `addresses`, `port` and `machine`.
# The leader adds `name`, `uid` and `is_confined`.
Member = dict[str, Any]


class Peers:
    """The nodes of a multi-site run, as one of them sees them. Rank 0 leads, with a link to every other."""

    def __init__(self, job: Job, plan: Plan, index: int, stack: ExitStack) -> None:
        """`index` is this node's number on its site. Links and locks are kept until `stack` is closed."""
        from .network.node import Network

        self.job, self.plan, self.index, self.stack = job, plan, index, stack
        self.network = stack.enter_context(closing(Network(plan, index)))
        self.is_confined = False  # Whether programs on this node can reach only their peers.
        self.routes: list[dict[str, Any]] = []  # Between the sites, if this node leads and they are measured.
        self.members: list[Member] = []  # In the order of their ranks.
        self.rank = 0
        self.links: dict[int, Link] = {}  # By the rank at the other end.
        self.lock = stack.enter_context(ExitStack())

    @property
    def needs_all(self) -> bool:
        return self.plan.minimum is None

    def lock_machine(self) -> None:
        self.lock.enter_context(machine.locked(self.job.machine_lock, seconds=self.plan.wait_seconds))

    def gather(self) -> None:
        """Return once every node has the same list of members, and the run has its machines to itself."""
        self.lock.close()  # Another site of this run may need the same machine for its build.
        order = self._await_barrier()
        self._set_members(order["members"])
        self.network.survey(self.members, order.get("relays", []))
        if self.rank == 0:
            self._accept_workers()
        else:
            self._join_leader()
        # Entries connect any node to any other, so a missing route is found now.
        others = [one for rank, one in enumerate(self.members) if rank != self.rank]
        self.network.find_routes(others, needs_all=self.needs_all)
        self._lock_machines()
        if self.job.problem and not self.job.is_trial:
            self.stack.enter_context(quiet.pause_requested())
        if self.plan.measures:
            self._measure_routes()

    def broadcast(self, kind: str, /, **fields: Any) -> None:
        for link in self.links.values():
            link.send(kind, **fields)

    def replies(self) -> list[dict[str, Any]]:
        return [link.receive().fields for link in self.links.values()]

    def survives(self, fault: Fault) -> bool:
        """Whether the run can go on without the peer that caused this fault."""
        return not (self.needs_all or isinstance(fault, Stopped))

    def _set_members(self, members: list[Member]) -> None:
        self.members = members
        self.rank = [(one["site"], one["node"]) for one in members].index((self.plan.site, self.index))

    def _await_barrier(self) -> dict[str, list[Member]]:
        folder, deadline = self.job.folder, time.monotonic() + self.plan.wait_seconds
        place = {**self.network.place, "machine": _machine(self.job.machine_lock)}
        files.write_json(folder / f"node-{self.index}.json", place)
        if self.index == 0:
            nodes = [_await(folder / f"node-{index}.json", deadline) for index in range(self.plan.nodes)]
            with (folder / READY).open("a") as file:
                print(json.dumps(nodes), file=file)
        order: dict[str, list[Member]] = _await(folder / GO, deadline)
        return order

    def _accept_workers(self) -> None:
        members, plan = self.members, self.plan
        members[0].update(self._identity())
        for link, hello in accept(
            self.network.next_caller, plan.secret, range(1, len(members)), plan.gather_seconds
        ):
            rank = hello.pop("rank")
            members[rank].update(hello)
            link.name = members[rank]["site"]
            self.links[rank] = self.stack.enter_context(closing(link))
        absent = {one["site"] for rank, one in enumerate(members) if rank and rank not in self.links}
        kept = [rank for rank, one in enumerate(members) if one["site"] not in absent]
        left = {members[rank]["site"] for rank in kept}
        if absent and (plan.minimum is None or plan.site in absent or len(left) < plan.minimum):
            raise self.network.unreachable(list(absent))
        for rank in set(self.links) - set(kept):
            self.links[rank].close()
        self.members = [members[rank] for rank in kept]
        self.links = {new: self.links[old] for new, old in enumerate(kept) if old}
        self.broadcast("members", members=self.members)

    def _join_leader(self) -> None:
        leader = self.members[0]
        link = Link(self.network.call(leader), self.plan.secret, leader["site"], leads=False)
        self.links[0] = self.stack.enter_context(closing(link))
        link.send("hello", rank=self.rank, **self._identity())
        self._set_members(link.receive(self.plan.gather_seconds + GATHER_SECONDS).fields["members"])

    def _identity(self) -> dict[str, Any]:
        return {"name": platform.node(), "uid": os.getuid(), "is_confined": self.is_confined}

    def _measure_routes(self) -> None:
        """Each site's first node measures its routes to the later sites. They take turns, and all wait."""
        firsts = [rank for rank, one in enumerate(self.members) if not one["node"]]
        later = [self.members[rank] for rank in firsts if rank > self.rank]
        if self.rank == 0:
            self.routes = self.network.measure(later)
            for rank in firsts[1:-1]:
                self.links[rank].send("measure")
                self.routes += self.links[rank].receive().fields["routes"]
            self.broadcast("measured")
        else:
            while self.links[0].receive().kind == "measure":
                self.links[0].send("routes", routes=self.network.measure(later))

    def _lock_machines(self) -> None:
        """Each machine's lowest rank takes its lock. All runs lock in the same order, so none deadlock."""
        if self.rank:
            if self.links[0].receive().fields["is_yours"]:
                self.lock_machine()
            self.links[0].send("locked")
            return
        machines = [one["machine"] for one in self.members]
        for rank in sorted(range(len(machines)), key=machines.__getitem__):
            if rank:
                self.links[rank].send("lock", is_yours=machines.index(machines[rank]) == rank)
                self.links[rank].receive()
            else:
                self.lock_machine()


def _await(path: Path, deadline: float) -> Any:
    message = "The order to start never came, so the nodes were given back."
    return files.await_json(path, lambda: time.monotonic() > deadline, message)


def _machine(lock: Path | None) -> str:
    """A name that is equal for two nodes if they take the same lock."""
    boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    return f"{boot} {lock.stat().st_dev} {lock.stat().st_ino}" if lock else boot
