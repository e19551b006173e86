"""A node's or a relay's end of a run's network: one port, and connections to the stations next to it.

Every station tries to call every other. Where only one of two can call, it leaves a spare connection with the
other, and replaces it when it is used. So either can open a connection, and can pass one on to a third.
"""

from __future__ import annotations

import asyncio
import resource
import socket
import threading
from collections.abc import Awaitable, Callable, Coroutine, Mapping, Sequence
from contextlib import suppress
from typing import Any, TypeVar

from ..link import listen
from . import addresses, handshake, streams
from .handshake import ANSWER_SECONDS
from .streams import FAILURES

T = TypeVar("T")
Place = Mapping[str, Any]  # A station's `site`, `addresses` and `port`, and its `node` unless it is a relay.
Service = Callable[..., Awaitable[None]]  # Takes a connection, which is closed afterwards, and arguments.
OPENED = b"o"
RELAY_SPARES = 8  # Many nodes' connections may cross between two relays at once.
MAX_FILES = 1 << 16


def name_of(place: Place) -> str:
    return f"{place['site']}/{place.get('node', 'relay')}"


class Station:
    """Works in a thread of its own. Other threads use `do` and `close`, and nothing else."""

    def __init__(self, own: Place, secret: str, address: str, public_name: str = "") -> None:
        self.name, self.secret, self.is_relay = name_of(own), secret, "node" not in own
        hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        self.most_files = min(hard, MAX_FILES)
        resource.setrlimit(resource.RLIMIT_NOFILE, (self.most_files, hard))
        offered, self.aliases = addresses.offered(address, public_name)
        self.listener = listen(address)
        self.listener.setblocking(False)
        self.place = {**own, "addresses": offered, "port": self.listener.getsockname()[1]}
        self.services: dict[str, Service] = {}
        self.callable: dict[str, tuple[str, int]] = {}
        self.spares: dict[str, asyncio.Queue[socket.socket]] = {}  # From the stations that can call this one.
        self.failures: dict[str, str] = {}  # Why each of the others can't be called.
        self.carried = 0  # How many connections it is passing on.
        self.tasks: set[asyncio.Task[None]] = set()
        self.loop = asyncio.new_event_loop()
        self.thread = threading.Thread(target=self.loop.run_forever, daemon=True)
        self.thread.start()
        self.do(self._start())

    def do(self, work: Coroutine[Any, Any, T]) -> T:
        return asyncio.run_coroutine_threadsafe(work, self.loop).result()

    def close(self) -> None:
        self.do(self._stop())
        self.loop.call_soon_threadsafe(self.loop.stop)
        self.thread.join()
        self.loop.close()

    def spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = self.loop.create_task(work)
        self.tasks.add(task)
        task.add_done_callback(self.tasks.discard)
        return task

    async def survey(self, places: Sequence[Place]) -> None:
        """Find out which of the others this station can call. It serves no request before that."""
        await asyncio.gather(*(self._try(place) for place in places if name_of(place) != self.name))
        for name in self.callable:
            self._drop_spares(name)
        self.surveyed.set()

    async def open(self, route: Sequence[str], *service: Any) -> socket.socket:
        """Connect to a service of the last station in `route`, by way of the others."""
        name, request = route[0], [route[1:], service]
        if name in self.callable:
            connection = await handshake.call(self.secret, self.name, name, self.callable[name], request)
        elif name in self.spares:
            connection = await asyncio.wait_for(self.spares[name].get(), ANSWER_SECONDS)
        else:
            raise ConnectionError(f"neither {self.name} nor {name} can call the other")
        with streams.closed_on_failure(connection):
            if name not in self.callable:
                await streams.write(connection, streams.frame(request))
            await streams.read(connection, len(OPENED))
        return connection

    async def _start(self) -> None:
        self.surveyed = asyncio.Event()  # Python 3.9 ties it to the thread that makes it.
        self.spawn(self._listen())

    async def _stop(self) -> None:
        while others := asyncio.all_tasks() - {asyncio.current_task()}:
            await cancel(others)
        for name in list(self.spares):
            self._drop_spares(name)
        self.listener.close()

    def _drop_spares(self, name: str) -> None:
        spares = self.spares.pop(name, None)
        while spares and not spares.empty():
            _decline(spares.get_nowait())

    async def _try(self, place: Place) -> None:
        name, failures = name_of(place), []
        targets = [(address, place["port"]) for address in place["addresses"]]
        calls = [handshake.call(self.secret, self.name, name, target, None) for target in targets]
        for target, result in zip(targets, await asyncio.gather(*calls, return_exceptions=True)):
            if isinstance(result, BaseException):
                failures.append(f"{target[0]}:{target[1]} ({str(result) or 'no answer'})")
            else:
                self.callable.setdefault(name, target)
                self.spawn(self._stand_by(name, result))
        if name not in self.callable:
            self.failures[name] = ", ".join(failures) or "any address on the loopback"
        elif self.is_relay and "node" not in place:
            for _ in range(RELAY_SPARES - 1):
                self.spawn(self._stand_by(name, None))

    async def _stand_by(self, name: str, spare: socket.socket | None) -> None:
        """Keep a spare connection with a station, until it declines one or has gone."""
        with suppress(*FAILURES):
            while True:
                spare = spare or await handshake.call(self.secret, self.name, name, self.callable[name], None)
                with suppress(ConnectionError), streams.closed_on_failure(spare):
                    if not (request := streams.content(await streams.read_frame(spare))):
                        spare.close()
                        return
                    self.spawn(self._serve(spare, request))
                spare = None

    async def _listen(self) -> None:
        while True:
            self.spawn(self._admit(await streams.accept(self.listener)))

    async def _admit(self, connection: socket.socket) -> None:
        with suppress(*FAILURES), streams.closed_on_failure(connection):
            answering = handshake.answer(self.secret, self.name, self.aliases, connection)
            caller, request = await asyncio.wait_for(answering, ANSWER_SECONDS)
            if request:
                await self._serve(connection, request)
            elif caller in self.callable:
                _decline(connection)
            else:
                self.spares.setdefault(caller, asyncio.Queue()).put_nowait(connection)

    async def _serve(self, connection: socket.socket, request: Any) -> None:
        route, service = request
        with connection, suppress(*FAILURES):
            await self.surveyed.wait()
            if route:
                await self._pass_on(connection, await self.open(route, *service))
            elif serve := self.services.get(service[0]):
                await streams.write(connection, OPENED)
                await serve(connection, *service[1:])

    async def _pass_on(self, connection: socket.socket, onward: socket.socket) -> None:
        self.carried += 1
        try:
            await streams.write(connection, OPENED)
            await streams.join(connection, onward)
        finally:
            self.carried -= 1
            onward.close()


def _decline(spare: socket.socket) -> None:
    with spare, suppress(OSError):
        spare.send(streams.frame(None))


async def cancel(tasks: set[Any]) -> None:
    """Before Python 3.12, `wait_for` can swallow a cancellation, so it is repeated."""
    while running := [task for task in tasks if not task.done()]:
        for task in running:
            task.cancel()
        await asyncio.wait(running, timeout=0.1)
