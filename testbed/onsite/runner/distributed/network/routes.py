"""Find the shortest route from a node to another by trying, and measure it."""

from __future__ import annotations

import asyncio
import socket
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from . import streams
from .handshake import ANSWER_SECONDS
from .station import Place, Station, name_of
from .streams import CHUNK_BYTES, FAILURES

Route = list[str]  # The names of the stations after this one.
RETRY_SECONDS = 0.25
PINGS = 5
SAMPLE_BYTES, SAMPLE_SECONDS = 32 << 20, 1  # A measurement of bandwidth ends at either.


class Router:
    def __init__(self, station: Station) -> None:
        self.station = station
        self.gateways: dict[str, str] = {}  # By site: its relay, or its first node if it has none.
        self.routes: dict[str, Route] = {}
        station.services.update(echo=_echo, sink=_sink)

    async def survey(self, nodes: Sequence[Place], relays: Sequence[Place]) -> None:
        self.gateways = {one["site"]: name_of(one) for one in [*nodes, *relays] if not one.get("node")}
        await self.station.survey([*nodes, *relays])

    async def find(self, targets: Sequence[Place], seconds: float) -> list[Place]:
        """Find routes to the targets, and return those that have none.

        A target that can't be called may yet call, as each site gets the order to start in its own time.
        """
        deadline = time.monotonic() + seconds

        async def keep_trying(target: Place) -> None:
            while not await self._first_that_works(target):
                if time.monotonic() > deadline:
                    return
                await asyncio.sleep(RETRY_SECONDS)
            # It has answered, so it has left all its spare connections. One may give a shorter route.
            if route := await self._first_that_works(target):
                self.routes[name_of(target)] = route

        await asyncio.gather(*map(keep_trying, targets))
        return [target for target in targets if name_of(target) not in self.routes]

    async def open(self, target: Place, *service: Any) -> socket.socket:
        if name_of(target) not in self.routes:
            raise ConnectionError(f"there is no route to {name_of(target)}")
        return await self.station.open(self.routes[name_of(target)], *service)

    async def broken(self) -> str:
        """A site to which a route no longer works, if there is one."""
        routes = {(*route[:-1], _site(route[-1])): route for route in self.routes.values()}
        works = await asyncio.gather(*map(self._works, routes.values()))
        return next((way[-1] for way, is_sound in zip(routes, works) if not is_sound), "")

    async def measure(self, target: Place) -> dict[str, Any]:
        route, trips = self.routes[name_of(target)], []
        with await self.open(target, "echo") as connection:
            for _ in range(PINGS):
                start = time.monotonic()
                await streams.write(connection, b"p")
                await streams.read(connection, 1)
                trips.append(time.monotonic() - start)
        with await self.open(target, "sink") as connection:
            start, sent, chunk = time.monotonic(), 0, bytes(CHUNK_BYTES)
            while sent < SAMPLE_BYTES and time.monotonic() < start + SAMPLE_SECONDS:
                await streams.write(connection, chunk)
                sent += len(chunk)
            connection.shutdown(socket.SHUT_WR)
            await streams.read(connection, 1)
            seconds = time.monotonic() - start
        return {
            "origin": _site(self.station.name),
            "target": target["site"],
            "kind": self._kind(target),
            "via": [_site(name) for name in route[:-1]],
            "round_trip_seconds": min(trips),
            "bytes_per_second": sent / seconds,
        }

    def why_unreachable(self, site: str) -> str:
        failures = self.station.failures
        return "; ".join(
            f"{self.station.name} could not call {name} at {failures[name]}"
            for name in dict.fromkeys([f"{site}/0", f"{site}/relay", f"{_site(self.station.name)}/relay"])
            if name in failures
        )

    def _kind(self, target: Place) -> str:
        if self.routes[name_of(target)][1:]:
            return "relayed"
        return "direct" if name_of(target) in self.station.callable else "reversed"

    async def _first_that_works(self, target: Place) -> Route | None:
        for route in self._candidates(target):
            if await self._works(route):
                return route
        return None

    async def _works(self, route: Route) -> bool:
        with suppress(*FAILURES), await asyncio.wait_for(self.station.open(route, "echo"), ANSWER_SECONDS):
            return True
        return False

    def _candidates(self, target: Place) -> Iterator[Route]:
        """A third site's gateway comes last, as that site may be lost while these two go on."""
        own, end = self.station.name, name_of(target)
        near, far = self.gateways[_site(own)], self.gateways[target["site"]]
        ways = [[], [far], [near], [near, far]]
        for third in self.gateways.values():
            if third not in (near, far):
                ways += [[third], [third, far], [near, third], [near, third, far]]
        for way in dict.fromkeys(tuple(name for name in way if name not in (own, end)) for way in ways):
            yield [*dict.fromkeys(way), end]


def _site(name: str) -> str:
    return name.rpartition("/")[0]


async def _echo(connection: socket.socket) -> None:
    while byte := await streams.read_some(connection, 1):
        await streams.write(connection, byte)


async def _sink(connection: socket.socket) -> None:
    while await streams.read_some(connection):
        await asyncio.sleep(0)
    await streams.write(connection, b"e")
