"""How the runners on a job's nodes find each other and talk.

They meet through the job's folder, where node 0 leaves its port and two passwords, and then use TCP: a
shared file system can take a minute to show a change, which is no use for starting a clock.
"""

from __future__ import annotations

import hmac
import json
import os
import platform
import socket
import struct
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from . import files
from .faults import SiteFault, Stopped

MEETING_FILE = "meeting.json"
MEETING_SECONDS = 100
GREETING_SECONDS = 10
LENGTH = struct.Struct("!Q")


class Gone(Stopped):
    """The other end has closed the link."""


@dataclass(frozen=True)
class Message:
    kind: str
    fields: dict[str, Any]
    blobs: list[bytes]


class Link:
    """Carries messages. It reads no further than it must, so `select` can tell whether one is waiting."""

    def __init__(self, connection: socket.socket, name: str) -> None:
        self.connection, self.name = connection, name
        self.sending = threading.Lock()
        if connection.family != socket.AF_UNIX:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)

    def fileno(self) -> int:
        return self.connection.fileno()

    def close(self) -> None:
        self.connection.close()

    def send(self, kind: str, blobs: Sequence[bytes] = (), /, **fields: Any) -> None:
        heading = json.dumps([kind, fields, [len(blob) for blob in blobs]]).encode()
        try:
            with self.sending:
                for piece in (LENGTH.pack(len(heading)) + heading, *filter(None, blobs)):
                    self.connection.sendall(piece)
        except OSError as error:
            raise self._gone() from error

    def receive(self) -> Message:
        kind, fields, sizes = json.loads(self.read(LENGTH.unpack(self.read(LENGTH.size))[0]))
        return Message(kind, fields, [self.read(size) for size in sizes])

    def read(self, size: int) -> bytes:
        data = bytearray()
        while len(data) < size:
            try:
                chunk = self.connection.recv(min(size - len(data), 1 << 20))
            except OSError as error:
                raise self._gone() from error
            if not chunk:
                raise self._gone()
            data += chunk
        return bytes(data)

    def _gone(self) -> Gone:
        return Gone(f"The runner on {self.name} has gone.")


@contextmanager
def gathered(folder: Path, count: int) -> Iterator[list[Link]]:
    """Node 0's links to the others, in order. The port is closed again before any entry runs."""
    links: dict[int, Link] = {}
    with ExitStack() as stack:
        if count > 1:
            with _listener() as listener:
                call, answer = os.urandom(16).hex(), os.urandom(16).hex()
                place = [platform.node(), listener.getsockname()[1]]
                meeting = {"place": place, "call": call, "answer": answer}
                files.write_json(folder / MEETING_FILE, meeting, durable=True)
                deadline = time.monotonic() + MEETING_SECONDS
                while len(links) < count - 1:
                    if time.monotonic() > deadline:
                        raise SiteFault(
                            f"Only {len(links) + 1} of the job's {count} nodes met in {MEETING_SECONDS} s."
                            f" They must share the work folder, and reach {place[0]} by TCP on any port."
                        )
                    if admitted := _admit(listener, call, answer):
                        links[admitted[0]] = stack.enter_context(closing(admitted[1]))
        yield [links[index] for index in sorted(links)]


@contextmanager
def joined(folder: Path, index: int) -> Iterator[Link]:
    """Another node's link to node 0."""
    deadline = time.monotonic() + MEETING_SECONDS
    while MEETING_FILE not in os.listdir(folder):  # Listing makes NFS look again.
        if time.monotonic() > deadline or (folder / "result.json").exists():
            raise SiteFault("Node 0 left no address in the job's folder.")
        time.sleep(0.05)
    meeting = json.loads((folder / MEETING_FILE).read_text())
    host, port = meeting["place"]
    with socket.create_connection((host, port), MEETING_SECONDS) as connection:
        link = Link(connection, host)
        connection.sendall(meeting["call"].encode())
        if not _hears(link, meeting["answer"]):
            raise SiteFault(f"What answers on {host}, port {port}, is not this job's runner.")
        link.send("here", index=index, name=platform.node())
        connection.settimeout(None)
        yield link


def _listener() -> socket.socket:
    if socket.has_dualstack_ipv6():
        return socket.create_server(("", 0), family=socket.AF_INET6, dualstack_ipv6=True, backlog=1024)
    return socket.create_server(("", 0), backlog=1024)


def _admit(listener: socket.socket, call: str, answer: str) -> tuple[int, Link] | None:
    """The next caller, if it knows the password. Nothing else that it sends is read until then."""
    listener.settimeout(1)
    try:
        connection, _ = listener.accept()
    except OSError:
        return None
    with suppress(OSError, Gone):
        connection.settimeout(GREETING_SECONDS)
        link = Link(connection, "another node")
        if _hears(link, call):
            connection.sendall(answer.encode())
            greeting = link.receive().fields
            link.name = greeting["name"]
            connection.settimeout(None)
            return greeting["index"], link
    connection.close()
    return None


def _hears(link: Link, password: str) -> bool:
    return hmac.compare_digest(link.read(len(password)), password.encode())
