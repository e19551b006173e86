"""The TCP connections between the runners of one run, whether on one site's nodes or across sites."""

from __future__ import annotations

import hashlib
import hmac
import json
import os
import random
import re
import socket
import struct
import threading
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from ..faults import PEER_LOST, PUBLIC_CODES, ClockLost, Disturbed, Fault, ProblemFault, SiteFault

CONNECT_SECONDS = 10
HEADER = struct.Struct("!Q32s")  # A frame's length and its SHA-256.
SIGNATURE_BYTES = 32
FAULTS = {kind.kind: kind for kind in (SiteFault, Disturbed, ProblemFault, ClockLost)}
# A machine that vanishes sends nothing, so keepalive probes give it up after about a minute.
TCP_OPTIONS = {"TCP_NODELAY": 1, "TCP_KEEPIDLE": 30, "TCP_KEEPINTVL": 10, "TCP_KEEPCNT": 3}


class Lost(SiteFault):
    """The other end has gone, or is not one of this run's runners."""


@dataclass(frozen=True)
class Message:
    kind: str
    fields: dict[str, Any]
    blobs: list[bytes]


class Link:
    """Carries signed, numbered messages, since entries and strangers can reach the same ports.

    A message is a frame of JSON, then a frame for each blob. A frame's header is signed, so nothing large is
    read from a stranger. Nothing is read ahead, so `select` can tell whether a message is waiting.
    """

    def __init__(self, connection: socket.socket, secret: str, name: str, *, leads: bool) -> None:
        """`name` is the node or site at the other end, and `leads` says whether this end is the leader's."""
        self.connection, self.secret, self.name, self.leads = connection, secret.encode(), name, leads
        self.slurm_name = ""  # Of the node at the other end. It need not be its host name.
        self.sending = threading.Lock()
        self.sent = self.received = 0
        connection.settimeout(None)
        tune(connection)

    def fileno(self) -> int:
        return self.connection.fileno()

    def close(self) -> None:
        self.connection.close()

    def send(self, kind: str, blobs: Sequence[bytes] = (), /, **fields: Any) -> None:
        """A failure is left to the next `receive`, as the other end may have sent a fault to explain it."""
        with self.sending, suppress(OSError):
            for frame in (json.dumps([kind, fields, len(blobs)]).encode(), *blobs):
                self.sent += 1
                header = HEADER.pack(len(frame), hashlib.sha256(frame).digest())
                self.connection.sendall(header + self._signature(self.leads, self.sent, header))
                self.connection.sendall(frame)

    def send_fault(self, error: Fault | OSError) -> None:
        fault = error if isinstance(error, Fault) else SiteFault(str(error))
        self.send("fault", kind=fault.kind, code=fault.code, message=str(fault), log=fault.log)

    def receive(self, seconds: float | None = None) -> Message:
        """Wait for the next message. A fault that the other end sent is raised here."""
        try:
            self.connection.settimeout(seconds)
            kind, fields, count = json.loads(self._frame())
            blobs = [self._frame() for _ in range(count)]
            self.connection.settimeout(None)
        except OSError as error:
            raise Lost(f"The run lost contact with {self.name}.", code=PEER_LOST) from error
        if kind == "fault":
            where = "" if fields["code"] in PUBLIC_CODES else f"On {self.name}: "  # These name their sites.
            raise FAULTS[fields["kind"]](where + fields["message"], code=fields["code"], log=fields["log"])
        return Message(kind, fields, blobs)

    def _frame(self) -> bytes:
        self.received += 1
        header = self._read(HEADER.size)
        expected = self._signature(not self.leads, self.received, header)
        if hmac.compare_digest(self._read(SIGNATURE_BYTES), expected):
            size, digest = HEADER.unpack(header)
            frame = self._read(size)
            if hashlib.sha256(frame).digest() == digest:
                return frame
        raise ConnectionError("a frame is not signed with the run's secret")

    def _read(self, size: int) -> bytes:
        data = bytearray()
        while len(data) < size:
            chunk = self.connection.recv(min(size - len(data), 1 << 20))
            if not chunk:
                raise ConnectionError("the connection was closed")
            data += chunk
        return bytes(data)

    def _signature(self, from_leader: bool, number: int, header: bytes) -> bytes:
        return hmac.digest(self.secret, b"%d %d %s" % (from_leader, number, header), "sha256")


def tune(connection: socket.socket) -> None:
    if connection.family != socket.AF_UNIX:
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        for option, value in TCP_OPTIONS.items():
            connection.setsockopt(socket.IPPROTO_TCP, getattr(socket, option), value)


def listen(address: str = "") -> socket.socket:
    """Listen on a free port, within the range that the site's firewall lets through if it names one."""
    ports, reason = [0], ""
    if allowed := os.environ.get("GRIDCHALLENGE_PORTS", "").strip():
        ends = re.fullmatch(r"([0-9]{1,5}) *- *([0-9]{1,5})", allowed)
        if not ends or not 1024 <= int(ends[1]) < int(ends[2]) <= 65535:
            raise SiteFault(f"GRIDCHALLENGE_PORTS must be a range such as 40000-40999, not {allowed!r}.")
        ports = list(range(int(ends[1]), int(ends[2]) + 1))
        random.shuffle(ports)
    is_dual_stack = not address and socket.has_dualstack_ipv6()
    for port in ports:
        listener = socket.socket(socket.AF_INET6 if is_dual_stack else socket.AF_INET)
        try:
            if is_dual_stack:
                listener.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 0)
            listener.bind((address, port))
            listener.listen(1024)
        except OSError as error:
            listener.close()
            reason = error.strerror or ""
        else:
            return listener
    raise SiteFault(f"The node can't listen on {address or 'any address'}: {reason}.")


def accept(
    source: socket.socket | Callable[[float], socket.socket],
    secret: str,
    ranks: Collection[int],
    seconds: float,
) -> Iterator[tuple[Link, dict[str, Any]]]:
    """Yield each caller's link and its "hello", until all of `ranks` have called or the time is up.

    `source` is a listener, or a function that waits so many seconds for a caller.
    """
    missing, deadline = set(ranks), time.monotonic() + seconds
    while missing and (left := deadline - time.monotonic()) > 0:
        try:
            connection = source(left) if callable(source) else _next_caller(source, left)
            link = Link(connection, secret, "another node", leads=True)
            hello = link.receive(CONNECT_SECONDS).fields
        except (socket.timeout, ConnectionError):
            continue
        except Lost:
            link.close()
            continue
        missing.discard(hello["rank"])
        yield link, hello


def _next_caller(listener: socket.socket, seconds: float) -> socket.socket:
    listener.settimeout(seconds)
    return listener.accept()[0]
