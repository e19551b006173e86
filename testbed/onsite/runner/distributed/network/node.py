"""A node's network, for the runner's own thread. Each method waits for its result."""

from __future__ import annotations

import asyncio
import queue
import socket
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from ...faults import PEER_LOST, SITES_UNREACHABLE, SiteFault
from ...job import Plan
from . import addresses
from .forwarding import Forwarder
from .handshake import ANSWER_SECONDS
from .routes import Router
from .station import Place, Station
from .streams import FAILURES

ADVICE = (
    "Of two sites, one must accept TCP from the other, at its nodes or at its front end: see"
    " GRIDCHALLENGE_PORTS in the guide to runs across sites."
)


class Network:
    def __init__(self, plan: Plan, index: int) -> None:
        self.plan, address = plan, addresses.of_node(loopback=plan.loopback)
        own = {"site": plan.site, "node": index}
        self.station = Station(own, plan.secret, address, "" if plan.has_relay else plan.host)
        self.place, self.router = self.station.place, Router(self.station)
        self.callers: queue.Queue[socket.socket] = queue.Queue()
        self.station.services["link"] = self._take_link
        self.forwarder: Forwarder | None = None
        self.runs = 0

    @property
    def is_relayed(self) -> bool:
        return any(route[1:] for route in self.router.routes.values())

    def close(self) -> None:
        self.station.do(self._end_forwarding())
        self.station.close()

    def survey(self, nodes: Sequence[Place], relays: Sequence[Place]) -> None:
        if self.plan.loopback and self.place["addresses"] == [addresses.LOOPBACK]:
            # A lab's addresses would lead to strangers on this machine's network.
            nodes, relays = ([*map(addresses.on_loopback, places)] for places in (nodes, relays))
        self.station.do(self.router.survey(nodes, relays))

    def find_routes(self, targets: Sequence[Place], *, needs_all: bool = True) -> None:
        missing = self.station.do(self.router.find(targets, self.plan.gather_seconds))
        if missing and needs_all:
            raise self.unreachable([one["site"] for one in missing])

    def unreachable(self, sites: Sequence[str]) -> SiteFault:
        names = sorted(set(sites))
        log = ". ".join(filter(None, [*map(self.router.why_unreachable, names), ADVICE]))
        message = f"The nodes of {self.plan.site} can't reach those of {', '.join(names)}."
        return SiteFault(message, code=SITES_UNREACHABLE, log=log)

    def call(self, target: Place) -> socket.socket:
        """A connection for a link between runners, which the target gets from `next_caller`."""
        self.find_routes([target])
        try:
            return self.station.do(self.router.open(target, "link"))
        except FAILURES as error:
            raise self.unreachable([target["site"]]) from error

    def next_caller(self, seconds: float) -> socket.socket:
        try:
            return self.callers.get(timeout=seconds)
        except queue.Empty:
            raise socket.timeout from None

    def measure(self, targets: Sequence[Place]) -> list[dict[str, Any]]:
        """A route that can't be measured is left out. The run finds out for itself whether it works."""
        found = []
        for target in targets:
            with suppress(KeyError, *FAILURES):
                found.append(self.station.do(self._measure(target)))
        return found

    def require_routes(self) -> None:
        """A relay that dies cuts the program's connections, and that must not count against the program."""
        if site := self.station.do(self.router.broken()):
            raise SiteFault(f"The run lost its route from {self.plan.site} to {site}.", code=PEER_LOST)

    @contextmanager
    def forwarding(self, members: Sequence[Place], rank: int, *, is_confined: bool) -> Iterator[Forwarder]:
        """For one run of a program. What it has sent is still carried afterwards, until the next run."""

        async def begin() -> Forwarder:
            await self._end_forwarding()
            self.runs += 1
            self.forwarder = Forwarder(self.router, members, rank, self.runs, is_confined=is_confined)
            return self.forwarder

        forwarder = self.station.do(begin())
        try:
            yield forwarder
        finally:
            self.station.do(forwarder.program_ended())

    async def _measure(self, target: Place) -> dict[str, Any]:
        return await asyncio.wait_for(self.router.measure(target), ANSWER_SECONDS)

    async def _end_forwarding(self) -> None:
        if self.forwarder:
            await self.forwarder.close()
            self.forwarder = None

    async def _take_link(self, connection: socket.socket) -> None:
        self.callers.put(connection.dup())
