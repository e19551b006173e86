"""The connections between the runners of one run across sites."""

from __future__ import annotations

import hashlib
import hmac
import json
import os
import random
import re
import select
import socket
from contextlib import suppress
from typing import Any

from .faults import ClockLost, Fault, ProblemFault, SiteFault

CONNECT_SECONDS = 10
MAX_MESSAGE = 16 * 1024 * 1024
FAULTS = {kind.kind: kind for kind in (SiteFault, ProblemFault, ClockLost)}
# A machine that vanishes sends nothing, and is given up after about a minute.
KEEPALIVE = {"TCP_NODELAY": 1, "TCP_KEEPIDLE": 30, "TCP_KEEPINTVL": 10, "TCP_KEEPCNT": 3}
Message = dict[str, Any]


class Lost(SiteFault):
    """The other end has gone, or is not one of this run's runners."""


class Link:
    """Lines of JSON, signed and numbered, since entries and strangers can reach the same ports."""

    def __init__(self, connection: socket.socket, secret: str, peer: str, *, leads: bool) -> None:
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        for name, value in KEEPALIVE.items():
            connection.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)
        self.connection, self.secret, self.peer, self.leads = connection, secret, peer, leads
        self.reader = connection.makefile("rb")
        self.sent = self.received = 0

    def send(self, **message: Any) -> None:
        body = json.dumps(message).encode()
        self.sent += 1
        with suppress(OSError):  # The next `receive` reports it, with the other end's last words.
            self.connection.sendall(self._signature(self.leads, self.sent, body) + b" " + body + b"\n")

    def receive(self, seconds: float | None = None) -> Message:
        """The next message. A fault at the other end is raised here too."""
        try:
            self.connection.settimeout(seconds)
            signature, _, body = self.reader.readline(MAX_MESSAGE).rstrip(b"\n").partition(b" ")
        except OSError:
            signature = body = b""
        self.received += 1
        if not hmac.compare_digest(signature, self._signature(not self.leads, self.received, body)):
            raise Lost(f"The run lost contact with {self.peer}.")
        message: Message = json.loads(body)
        if "fault" in message:
            raise FAULTS[message["fault"]](message["message"], log=message["log"])
        return message

    def tell(self, fault: Fault) -> None:
        self.send(fault=fault.kind, message=str(fault), log=fault.log)

    def has_hung_up(self) -> bool:
        poll = select.poll()
        poll.register(self.connection, select.POLLRDHUP)
        return bool(poll.poll(0))

    def close(self) -> None:
        self.reader.close()
        self.connection.close()

    def _signature(self, from_leader: bool, number: int, body: bytes) -> bytes:
        signed = b"%d %d %s" % (from_leader, number, body)
        return hmac.new(self.secret.encode(), signed, hashlib.sha256).hexdigest().encode()


def own_address(*, loopback: bool) -> str:
    name = os.environ.get("GRIDCHALLENGE_ADDRESS") or ("127.0.0.1" if loopback else socket.gethostname())
    try:
        return socket.gethostbyname(name)
    except (OSError, UnicodeError) as error:
        raise SiteFault(
            f"{name} has no IPv4 address. Set GRIDCHALLENGE_ADDRESS in the site's preamble."
        ) from error


def listen(address: str) -> socket.socket:
    """On a free port, among those that the site's firewall lets through if its preamble names them."""
    ports, reason = [0], ""
    if allowed := os.environ.get("GRIDCHALLENGE_PORTS", "").strip():
        ends = re.fullmatch(r"([0-9]{1,5}) *- *([0-9]{1,5})", allowed)
        if not ends or not 1024 <= int(ends[1]) < int(ends[2]) <= 65535:
            raise SiteFault(f"GRIDCHALLENGE_PORTS must be a range such as 40000-40999, not {allowed!r}.")
        ports = list(range(int(ends[1]), int(ends[2]) + 1))
        random.shuffle(ports)
    for port in ports:
        listener = socket.socket()
        try:
            listener.bind((address, port))  # Without SO_REUSEADDR, which a program may not set either.
            listener.listen(1024)
        except OSError as error:
            listener.close()
            reason = error.strerror or ""
        else:
            return listener
    raise SiteFault(f"The node can't listen on {address}: {reason}.")


def connect(origin: Message, target: Message) -> socket.socket:
    try:
        return socket.create_connection((target["address"], target["port"]), CONNECT_SECONDS)
    except OSError as error:
        raise SiteFault(
            f"The nodes of {origin['site']} can't reach those of {target['site']}.",
            log=f"{origin['address']} to {target['address']}:{target['port']}: {error.strerror or error}."
            " A run across sites needs TCP between the nodes: see GRIDCHALLENGE_ADDRESS and"
            " GRIDCHALLENGE_PORTS in the guide to runs across sites.",
        ) from error
