"""Each end of a new connection proves that it has the run's secret, without showing it.

The proofs cover fresh numbers from both ends, so neither can be replayed. They also cover the name and the
address that were called. Private addresses repeat between sites, so a call may reach a stranger, who could
otherwise pass it on to the real station and stay in the middle.
"""

from __future__ import annotations

import asyncio
import hmac
import os
import socket
from collections.abc import Collection
from typing import Any

from ..link import SIGNATURE_BYTES, tune
from . import streams

NONCE_BYTES = 16
CONNECT_SECONDS = 4  # A firewall may drop a call without a word. This allows for two lost packets.
ANSWER_SECONDS = 30


async def call(secret: str, caller: str, called: str, place: tuple[str, int], request: Any) -> socket.socket:
    async def introduce() -> None:
        challenge = await streams.read(connection, NONCE_BYTES)
        hello = streams.frame([caller, called, place[0], os.urandom(NONCE_BYTES).hex(), request])
        await streams.write(connection, hello + _proof(secret, b"call", challenge, hello))
        answer = await streams.read(connection, SIGNATURE_BYTES)
        if not hmac.compare_digest(answer, _proof(secret, b"answer", challenge, hello)):
            raise ConnectionError("the other end is not one of this run's")

    with streams.closed_on_failure(socket.socket()) as connection:
        connection.setblocking(False)
        tune(connection)
        await asyncio.wait_for(asyncio.get_running_loop().sock_connect(connection, place), CONNECT_SECONDS)
        await asyncio.wait_for(introduce(), ANSWER_SECONDS)
    return connection


async def answer(
    secret: str, name: str, aliases: Collection[str], connection: socket.socket
) -> tuple[str, Any]:
    """Return the caller's name and request. `aliases` are addresses that a router translates to this host."""
    challenge = os.urandom(NONCE_BYTES)
    await streams.write(connection, challenge)
    hello = await streams.read_frame(connection)
    proof = await streams.read(connection, SIGNATURE_BYTES)
    if not hmac.compare_digest(proof, _proof(secret, b"call", challenge, hello)):
        raise ConnectionError("the other end is not one of this run's")
    caller, called, address, _, request = streams.content(hello)
    if called != name or address not in (connection.getsockname()[0], *aliases):
        raise ConnectionError("the call was meant for another station")
    await streams.write(connection, _proof(secret, b"answer", challenge, hello))
    return caller, request


def _proof(secret: str, role: bytes, challenge: bytes, hello: bytes) -> bytes:
    return hmac.digest(secret.encode(), role + challenge + hello, "sha256")
