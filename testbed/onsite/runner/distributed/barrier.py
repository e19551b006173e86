"""How the runners of a multi-site run find each other: they wait at the portal's barrier, then connect."""

from __future__ import annotations

import json
import os
import platform
import socket
import time
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from ..faults import SITES_UNREACHABLE, Fault, SiteFault, Stopped
from ..host import files, machine, quiet
from ..job import GO, READY, Job, Plan
from .link import CONNECT_SECONDS, Link, accept, listen

GATHER_SECONDS = 90  # Each site hears from the portal at its own next poll.
# A node's site, its number there (`node`), `address`, `port` and `machine`. The leader adds `name` and `uid`.
Member = dict[str, Any]


class Peers:
    """The nodes of a multi-site run, as one of them sees them. Rank 0 leads, with a link to every other."""

    def __init__(self, job: Job, plan: Plan, index: int, stack: ExitStack) -> None:
        """`index` is this node's number on its site. Links and locks are kept until `stack` is closed."""
        self.job, self.plan, self.index, self.stack = job, plan, index, stack
        self.address = _own_address(loopback=plan.loopback)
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
        with listen(self.address) as listener:
            self._set_members(self._await_barrier(listener.getsockname()[1]))
            if self.rank == 0:
                self._accept_workers(listener)
            else:
                self._join_leader()
        self._lock_machines()
        if self.job.problem and not self.job.is_trial:
            self.stack.enter_context(quiet.pause_requested())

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

    def _await_barrier(self, port: int) -> list[Member]:
        folder, deadline = self.job.folder, time.monotonic() + self.plan.wait_seconds
        place = {"address": self.address, "port": port, "machine": _machine(self.job.machine_lock)}
        files.write_json(
            folder / f"node-{self.index}.json", {"site": self.plan.site, "node": self.index, **place}
        )
        if self.index == 0:
            nodes = [_await(folder / f"node-{index}.json", deadline) for index in range(self.plan.nodes)]
            with (folder / READY).open("a") as file:
                print(json.dumps(nodes), file=file)
        members: list[Member] = _await(folder / GO, deadline)["members"]
        return members

    def _accept_workers(self, listener: socket.socket) -> None:
        members, expected = self.members, set(range(1, len(self.members)))
        for rank in self._first_ranks_of_other_sites():
            try:
                self._connect(members[rank]).close()
            except SiteFault as fault:
                if not self.survives(fault):
                    raise
                expected -= set(range(rank, rank + self.plan.nodes))
        members[0].update(_identity())
        for link, hello in accept(listener, self.plan.secret, expected, GATHER_SECONDS):
            rank = hello.pop("rank")
            members[rank].update(hello)
            link.name = members[rank]["site"]
            self.links[rank] = self.stack.enter_context(closing(link))
        absent = {one["site"] for rank, one in enumerate(members) if rank and rank not in self.links}
        kept = [rank for rank, one in enumerate(members) if one["site"] not in absent]
        least = len(members) if self.plan.minimum is None else self.plan.minimum * self.plan.nodes
        if absent and (self.plan.site in absent or len(kept) < least):
            raise _unreachable(", ".join(sorted(absent)), self.plan.site)
        for rank in set(self.links) - set(kept):
            self.links[rank].close()
        self.members = [members[rank] for rank in kept]
        self.links = {new: self.links[old] for new, old in enumerate(kept) if old}
        self.broadcast("members", members=self.members)

    def _join_leader(self) -> None:
        leader = self.members[0]
        link = Link(self._connect(leader), self.plan.secret, leader["site"], leads=False)
        self.links[0] = self.stack.enter_context(closing(link))
        if self.needs_all:  # Entries connect any site to any other, so a missing route is found now.
            for rank in filter(None, self._first_ranks_of_other_sites()):
                self._connect(self.members[rank]).close()
        link.send("hello", rank=self.rank, **_identity())
        self._set_members(link.receive(2 * GATHER_SECONDS).fields["members"])

    def _first_ranks_of_other_sites(self) -> list[int]:
        return [
            rank for rank, one in enumerate(self.members) if not one["node"] and one["site"] != self.plan.site
        ]

    def _connect(self, target: Member) -> socket.socket:
        try:
            return socket.create_connection((target["address"], target["port"]), CONNECT_SECONDS)
        except OSError as error:
            log = (
                f"{self.address} to {target['address']}:{target['port']}: {error.strerror or error}."
                " A run across sites needs TCP between the nodes: see GRIDCHALLENGE_ADDRESS and"
                " GRIDCHALLENGE_PORTS in the guide to runs across sites."
            )
            raise _unreachable(self.plan.site, target["site"], log) from error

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


def _identity() -> dict[str, Any]:
    return {"name": platform.node(), "uid": os.getuid()}


def _unreachable(origin: str, target: str, log: str = "") -> SiteFault:
    return SiteFault(f"The nodes of {origin} can't reach those of {target}.", code=SITES_UNREACHABLE, log=log)


def _own_address(*, loopback: bool) -> str:
    name = os.environ.get("GRIDCHALLENGE_ADDRESS") or ("127.0.0.1" if loopback else socket.gethostname())
    try:
        return socket.gethostbyname(name)
    except (OSError, UnicodeError) as error:
        raise SiteFault(
            f"{name} has no IPv4 address. Set GRIDCHALLENGE_ADDRESS in the site's preamble."
        ) from error


def _await(path: Path, deadline: float) -> Any:
    message = "The order to start never came, so the nodes were given back."
    return files.await_json(path, lambda: time.monotonic() > deadline, message)


def _machine(lock: Path | None) -> str:
    """A name that is equal for two nodes if they take the same lock."""
    boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    return f"{boot} {lock.stat().st_dev} {lock.stat().st_ino}" if lock else boot
