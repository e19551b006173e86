"""Carry one run's connections between the program on this node and its peers.

The program calls a port on its own loopback. The runner accepts, and has the peer's runner call the peer.
A peer that isn't listening yet is called until it is, since the caller has been told that it is connected.
"""

from __future__ import annotations

import asyncio
import socket
from collections.abc import Sequence
from contextlib import suppress

from ...clock.gate import FIRST_PORT
from ..link import tune
from . import streams
from .addresses import LOOPBACK
from .routes import Router
from .station import Place, cancel
from .streams import FAILURES

FIRST_PAUSE, LONGEST_PAUSE = 0.0005, 0.005  # Between calls to a program that isn't listening.
OWN_FILES, FILES_PER_PEER, LEAST_ROOM = 256, 3, 16
# Beyond one for each peer. What waits in the runners' and relays' sockets is not the program's memory.
MORE_CONNECTIONS = 256


class Forwarder:
    """Make it on the station's loop. Keep it until every rank has ended: data may outlive its sender."""

    def __init__(
        self, router: Router, members: Sequence[Place], rank: int, number: int, *, is_confined: bool
    ) -> None:
        """`number` counts the job's runs, so that no connection reaches the next entry."""
        self.router, self.station, self.number = router, router.station, number
        self.others = [*members[:rank], *members[rank + 1 :]]
        self.tasks: set[asyncio.Task[None]] = set()
        self.listeners: list[socket.socket] = []
        # A program must not use up the runner's descriptors. Each connection takes two, in or out.
        room = max((self.station.most_files - OWN_FILES - FILES_PER_PEER * len(members)) // 4, LEAST_ROOM)
        self.room_out = asyncio.Semaphore(min(room, len(self.others) + MORE_CONNECTIONS))
        self.room_in = asyncio.Semaphore(room)
        self.calling, self.is_open = asyncio.Lock(), asyncio.Event()
        self.gate, self.clocks_end = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self.gate.setblocking(False)
        self.is_confined, self.has_ended = is_confined, False
        if is_confined:
            self.ports = [FIRST_PORT + index for index in range(len(members))]
        else:  # The program has the node's own loopback, where any port may be taken.
            self.listeners = [socket.create_server((LOOPBACK, 0), backlog=1024) for _ in members]
            self.ports = [listener.getsockname()[1] for listener in self.listeners]
            self.listeners.pop(rank).close()
        self.own_port = self.ports[rank]
        self.station.services["peer"] = self._bring_in
        self._keep(self.station.spawn(self._open()))

    async def program_ended(self) -> None:
        self.has_ended = True
        self.clocks_end.close()

    async def close(self) -> None:
        del self.station.services["peer"]
        await cancel(self.tasks)
        for one in (self.gate, self.clocks_end, *self.listeners):
            one.close()

    def _keep(self, task: asyncio.Task[None] | None) -> None:
        assert task
        self.tasks.add(task)
        task.add_done_callback(self.tasks.discard)

    async def _open(self) -> None:
        with suppress(OSError):  # The clock never started, which the run reports.
            while len(self.listeners) < len(self.others):
                self.listeners.append(await self._from_clock())
            for listener, peer in zip(self.listeners, self.others):
                listener.setblocking(False)
                self._keep(self.station.spawn(self._listen(listener, peer)))
            self.is_open.set()

    async def _from_clock(self) -> socket.socket:
        await streams.until_ready(self.gate)
        if not (descriptors := socket.recv_fds(self.gate, 1, 1)[1]):
            raise ConnectionError("the program has ended")
        given = socket.socket(fileno=descriptors[0])
        given.set_inheritable(False)
        given.setblocking(False)
        return given

    async def _listen(self, listener: socket.socket, peer: Place) -> None:
        while True:
            await streams.until_ready(listener)
            await self.room_out.acquire()
            self._keep(self.station.spawn(self._take_out(await streams.accept(listener), peer)))

    async def _take_out(self, inside: socket.socket, peer: Place) -> None:
        with inside, suppress(*FAILURES), await self.router.open(peer, "peer", self.number) as outside:
            await streams.join(inside, outside)
        self.room_out.release()

    async def _bring_in(self, outside: socket.socket, number: int) -> None:
        if number == self.number and not self.room_in.locked():
            self._keep(asyncio.current_task())
            async with self.room_in:
                with await self._call_program() as inside:
                    await streams.join(inside, outside)

    async def _call_program(self) -> socket.socket:
        await self.is_open.wait()
        async with self.calling:
            pause = FIRST_PAUSE
            while not self.has_ended:
                inside = await self._start_call()
                with suppress(OSError), streams.closed_on_failure(inside):
                    await streams.until_ready(inside, to_write=True)
                    inside.getpeername()  # Fails if the call did.
                    tune(inside)
                    return inside
                await asyncio.sleep(pause)
                pause = min(2 * pause, LONGEST_PAUSE)
        raise ConnectionError("the program has ended")

    async def _start_call(self) -> socket.socket:
        if self.is_confined:
            self.gate.send(b"c")
            return await self._from_clock()
        inside = socket.socket()
        inside.setblocking(False)
        inside.connect_ex((LOOPBACK, self.own_port))
        return inside
