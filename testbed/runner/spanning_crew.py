"""The nodes of a run across sites: they wait at the portal's barrier, then find one another."""

from __future__ import annotations

import json
import os
import signal
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from . import files, hosting, node
from . import spanning_links as links
from .faults import Fault, SiteFault, Stopped
from .job import Job
from .spanning_links import Link, Lost, Message

READY, GO = "ready.json", "go.json"
POLL_SECONDS = 0.1
ROLL_CALL_SECONDS = 90  # Each site hears from the portal at its own next poll.
WATCH_SECONDS = 0.5


class Crew:
    """This node's view of the run. The first node of the first site leads, and has a link to every other."""

    def __init__(self, task: Job, plan: Message, stack: ExitStack) -> None:
        self.task, self.plan, self.stack = task, plan, stack
        self.index = hosting.position()[0]
        self.address = links.own_address(loopback=plan["loopback"])
        self.members: list[Message] = []  # In the order of their ranks.
        self.me: Message = {}
        self.links: dict[int, Link] = {}  # By the rank at the other end.
        self.lock = ExitStack()
        stack.enter_context(self.lock)

    @property
    def rank(self) -> int:
        return self.members.index(self.me)

    @property
    def is_all_or_nothing(self) -> bool:
        return self.plan["minimum"] is None

    def take_machine(self) -> None:
        deadline = time.monotonic() + self.plan["wait_seconds"]

        def check() -> None:
            if time.monotonic() > deadline:
                raise SiteFault(f"Another job kept the machine of {self.plan['site']} for too long.")

        with _every_moment(check):
            self.lock.enter_context(node.held(self.task.machine_lock))

    def assemble(self) -> None:
        """Returns once every node has the same list of members, and the run has its machines to itself."""
        self.lock.close()  # Another site of this run may need the same machine for its build.
        with links.listen(self.address) as listener:
            self.me = {
                "site": self.plan["site"],
                "node": self.index,
                "address": self.address,
                "port": listener.getsockname()[1],
                "machine": _machine(self.task.machine_lock),
            }
            self.members = self._barrier()
            if self.rank == 0:
                self._call_roll(listener)
            else:
                self._answer_roll()
        self._take_machines()

    def tell(self, fault: Fault) -> None:
        for link in self.links.values():
            link.tell(fault)

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Stop at once if a node is lost: the program would only wait for it until its time limit."""

        def check() -> None:
            for link in self.links.values():
                while self.is_all_or_nothing and link.has_hung_up():
                    link.receive(1)

        with _every_moment(check):
            yield

    def _barrier(self) -> list[Message]:
        folder, deadline = self.task.folder, time.monotonic() + self.plan["wait_seconds"]
        files.write_json(folder / f"node-{self.index}.json", self.me)
        if self.index == 0:
            nodes = [_await(folder / f"node-{index}.json", deadline) for index in range(self.plan["nodes"])]
            with (folder / READY).open("a") as file:
                print(json.dumps(nodes), file=file)
        members: list[Message] = _await(folder / GO, deadline)["members"]
        return members

    def _call_roll(self, listener: socket.socket) -> None:
        joined: dict[int, Link] = {}
        expected = set(range(1, len(self.members)))
        for rank, member in enumerate(self.members):
            if member["node"] == 0 and member["site"] != self.me["site"]:
                try:
                    links.connect(self.me, member).close()
                except SiteFault as fault:
                    if self.is_all_or_nothing or isinstance(fault, Stopped):
                        raise
                    expected -= set(range(rank, rank + self.plan["nodes"]))
        deadline = time.monotonic() + ROLL_CALL_SECONDS
        while expected - set(joined) and (left := deadline - time.monotonic()) > 0:
            listener.settimeout(left)
            with suppress(socket.timeout, Lost):
                link = self._link(listener.accept()[0], "a node", leads=True)
                rank = link.receive(links.CONNECT_SECONDS)["rank"]
                link.peer = self.members[rank]["site"]
                joined[rank] = self.links[rank] = link
        absent = {one["site"] for rank, one in enumerate(self.members) if rank and rank not in joined}
        kept = [rank for rank, one in enumerate(self.members) if one["site"] not in absent]
        if absent and (
            self.is_all_or_nothing
            or self.me["site"] in absent
            or len(kept) < self.plan["minimum"] * self.plan["nodes"]
        ):
            raise SiteFault(
                f"The nodes of {', '.join(sorted(absent))} can't reach those of {self.me['site']}."
            )
        for rank in set(joined) - set(kept):
            joined[rank].close()
        self.members = [self.members[rank] for rank in kept]
        self.links = {new: joined[old] for new, old in enumerate(kept) if old}
        for link in self.links.values():
            link.send(members=self.members)

    def _answer_roll(self) -> None:
        leader = self.members[0]
        link = self.links[0] = self._link(links.connect(self.me, leader), leader["site"], leads=False)
        if self.is_all_or_nothing:
            for member in self.members[1:]:
                if member["node"] == 0 and member["site"] != self.me["site"]:
                    links.connect(self.me, member).close()
        link.send(rank=self.rank)
        self.members = link.receive(2 * ROLL_CALL_SECONDS)["members"]

    def _take_machines(self) -> None:
        """One node takes each machine's lock. All runs take them in the same order, so none deadlock."""
        if self.rank:
            if self.links[0].receive()["lock"]:
                self.take_machine()
            self.links[0].send()
            return
        holders = {one["machine"]: rank for rank, one in reversed(list(enumerate(self.members)))}
        for rank in sorted(range(len(self.members)), key=lambda rank: self.members[rank]["machine"]):
            holds = holders[self.members[rank]["machine"]] == rank
            if rank:
                self.links[rank].send(lock=holds)
                self.links[rank].receive()
            else:
                self.take_machine()

    def _link(self, connection: socket.socket, peer: str, *, leads: bool) -> Link:
        link = Link(connection, self.plan["secret"], peer, leads=leads)
        self.stack.callback(link.close)
        return link


def _await(path: Path, deadline: float) -> Any:
    while time.monotonic() < deadline:
        with suppress(OSError, ValueError):
            os.listdir(path.parent)  # Makes NFS forget that the file was missing.
            return json.loads(path.read_bytes())
        time.sleep(POLL_SECONDS)
    raise SiteFault("The order to start never came, so the nodes were given back.")


def _machine(lock: Path | None) -> str:
    """Equal for two nodes that take the same lock."""
    boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    return f"{boot} {lock.stat().st_dev} {lock.stat().st_ino}" if lock else boot


@contextmanager
def _every_moment(check: Callable[[], None]) -> Iterator[None]:
    """Have `check` interrupt whatever this process waits for. What it raises ends the wait."""

    def handle(*_: object) -> None:
        check()
        signal.setitimer(signal.ITIMER_REAL, WATCH_SECONDS)

    signal.signal(signal.SIGALRM, handle)
    signal.setitimer(signal.ITIMER_REAL, WATCH_SECONDS)
    try:
        yield
    finally:
        signal.signal(signal.SIGALRM, signal.SIG_IGN)
        signal.setitimer(signal.ITIMER_REAL, 0)
