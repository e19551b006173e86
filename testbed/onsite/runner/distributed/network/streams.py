"""Sockets on an event loop. Nothing is read ahead, so a socket can be handed on at any point."""

from __future__ import annotations

import asyncio
import json
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from ..link import tune

CHUNK_BYTES = 1 << 18
MAX_FRAME_BYTES = 1024
FAILURES = (OSError, asyncio.TimeoutError)


@contextmanager
def closed_on_failure(connection: socket.socket) -> Iterator[socket.socket]:
    try:
        yield connection
    except BaseException:
        connection.close()
        raise


async def accept(listener: socket.socket) -> socket.socket:
    while True:
        try:
            connection = (await asyncio.get_running_loop().sock_accept(listener))[0]
            with closed_on_failure(connection):
                tune(connection)
            return connection
        except OSError:  # The caller has gone, or this process has no descriptor to spare for now.
            await asyncio.sleep(0.05)


async def write(connection: socket.socket, data: bytes) -> None:
    await asyncio.get_running_loop().sock_sendall(connection, data)


async def read_some(connection: socket.socket, most: int = CHUNK_BYTES) -> bytes:
    return await asyncio.get_running_loop().sock_recv(connection, most)


async def read(connection: socket.socket, size: int) -> bytes:
    data = b""
    while len(data) < size:
        if not (chunk := await read_some(connection, size - len(data))):
            raise ConnectionError("the connection was closed")
        data += chunk
    return data


def frame(value: Any) -> bytes:
    text = json.dumps(value).encode()
    return len(text).to_bytes(2, "big") + text


async def read_frame(connection: socket.socket) -> bytes:
    """A whole frame, of which `content` gives the value."""
    header = await read(connection, 2)
    if (size := int.from_bytes(header, "big")) > MAX_FRAME_BYTES:
        raise ConnectionError("the other end is not one of this run's")
    return header + await read(connection, size)


def content(whole: bytes) -> Any:
    return json.loads(whole[2:])


async def until_ready(connection: socket.socket, *, to_write: bool = False) -> None:
    loop, ready = asyncio.get_running_loop(), asyncio.Event()
    (loop.add_writer if to_write else loop.add_reader)(connection.fileno(), ready.set)
    try:
        await ready.wait()
    finally:
        (loop.remove_writer if to_write else loop.remove_reader)(connection.fileno())


async def join(one: socket.socket, other: socket.socket) -> None:
    """Copy both ways until both have ended. One way may end long before the other."""
    await asyncio.gather(_copy(one, other), _copy(other, one), return_exceptions=True)


async def _copy(source: socket.socket, target: socket.socket) -> None:
    with suppress(OSError):
        while chunk := await read_some(source):
            await write(target, chunk)
            await asyncio.sleep(0)  # Neither call yields while data flows, and other connections wait.
    with suppress(OSError):
        target.shutdown(socket.SHUT_WR)
