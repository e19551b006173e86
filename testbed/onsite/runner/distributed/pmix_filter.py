"""Stand between a node's ranks and Slurm's PMIx server, and pass on only what MPI needs to start and end.

The server runs outside the sandbox, as root. It deletes any of the judge's files that a client names in
PMIx_Job_control, and other requests may start commands or change the job. The sandbox closes the server's
port, so this is the only way to it. The wire format is that of OpenPMIx 3 to 6 (src/mca/ptl).
"""

from __future__ import annotations

import re
import socket
import struct
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress

from ..faults import SiteFault
from ..job import MB

LOOPBACK = "127.0.0.1"
ADDRESS = re.compile(r"(?<=;tcp4://127\.0\.0\.1:)\d+$")
GREETING_HEADER, HEADER = struct.Struct("=iII4x"), struct.Struct("!iII4x")  # A sender, a tag and a length.
# After the credential: a plain client, its namespace, rank and version, its format, and no type marks.
GREETING = re.compile(rb"\0[^\0]+\0.{4}[3-9]\.[^\0]*\0(v3|v[4-9]\d?)\0\x01", re.DOTALL)
FIRST_REQUEST_TAG = 100
# Job data, commit, fence, get, finalize, and hearing of events. Not abort: Slurm would end the step, which
# we take for the site's fault. A rank that aborts exits anyway.
ALLOWED = (0, 2, 3, 4, 5, 13, 14)
UNKNOWN_COMMAND = b"\xfe"  # The server answers it with "not supported".
# The server's memory is outside the run's limits.
BYTES_PER_RANK, BYTES_PER_REQUEST, CONNECTIONS_PER_RANK = 4 * MB, 256, 4


class Refused(ConnectionError):
    """The client is cut off."""


class Filter:
    def __init__(self, server_port: int, ranks: int) -> None:
        self.server_port = server_port
        self.bytes_left, self.connections_left = ranks * BYTES_PER_RANK, ranks * CONNECTIONS_PER_RANK
        self.format = b""
        self.lock = threading.Lock()

    def serve(self, listener: socket.socket) -> None:
        with suppress(OSError):  # The listener is shut down when the run ends.
            while True:
                client = listener.accept()[0]
                self.connections_left -= 1
                if self.connections_left < 0:
                    client.close()
                else:
                    threading.Thread(target=self._relay, args=[client], daemon=True).start()

    def _relay(self, client: socket.socket) -> None:
        """The server's end stays open until the step ends, as Slurm ends a step that loses a client."""
        with closing(client), suppress(OSError):
            greeting, before_command = self._greeting(client)
            with socket.create_connection((LOOPBACK, self.server_port)) as server:
                for end in (client, server):
                    end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                server.sendall(greeting)
                requests = (client, server, before_command)
                threading.Thread(target=self._pass_requests, args=requests, daemon=True).start()
                try:
                    while reply := server.recv(1 << 16):
                        with suppress(OSError):
                            client.sendall(reply)
                finally:
                    client.shutdown(socket.SHUT_RDWR)

    def _greeting(self, client: socket.socket) -> tuple[bytes, bytes]:
        """Return the client's first message, and what comes before the command in its requests."""
        sender, tag, size = GREETING_HEADER.unpack(self._read(client, GREETING_HEADER.size))
        body = self._read(client, size)
        method, _, rest = body.partition(b"\0")
        found = GREETING.match(rest[4 + int.from_bytes(rest[:4], "big") :])
        if method != b"native" or not found:
            raise Refused
        with self.lock:  # The server reads all the ranks' requests in the format that the last one named.
            self.format = self.format or found[1]
        if found[1] != self.format:
            raise Refused
        # The number of commands, which is one: in full, or from version 4 as a signed variable-length number.
        return GREETING_HEADER.pack(sender, tag, size) + body, b"\0\0\0\1" if found[1] == b"v3" else b"\2"

    def _pass_requests(self, client: socket.socket, server: socket.socket, before_command: bytes) -> None:
        at = len(before_command)
        with suppress(OSError):
            while True:
                sender, tag, size = HEADER.unpack(self._read(client, HEADER.size))
                body = self._read(client, size)
                if tag < FIRST_REQUEST_TAG or size <= at or not body.startswith(before_command):
                    raise Refused
                if body[at] not in ALLOWED:
                    body = before_command + UNKNOWN_COMMAND
                server.sendall(HEADER.pack(sender, tag, len(body)) + body)
        with suppress(OSError):
            client.shutdown(socket.SHUT_RDWR)

    def _read(self, client: socket.socket, size: int) -> bytes:
        with self.lock:
            self.bytes_left -= size + BYTES_PER_REQUEST
            if self.bytes_left < 0:
                raise Refused
        data = bytearray()
        while len(data) < size:
            if not (chunk := client.recv(size - len(data))):
                raise Refused
            data += chunk
        return bytes(data)


@contextmanager
def between(ranks: Sequence[Mapping[str, str]]) -> Iterator[tuple[list[dict[str, str]], int]]:
    """Yield the variables of `ranks`, changed to lead to a filter, and the server's port."""
    addresses = _addresses(ranks)
    ports = {found[0] if (found := ADDRESS.search(address)) else "" for address in addresses}
    if len(ports) != 1 or "" in ports:
        given = ", ".join(sorted(addresses)) or "none"
        raise SiteFault(f"Slurm's PMIx server must have one port on {LOOPBACK}. Its addresses are: {given}.")
    server_port = int(ports.pop())
    with socket.create_server((LOOPBACK, 0), backlog=len(ranks) + 16) as listener:
        threading.Thread(target=Filter(server_port, len(ranks)).serve, args=[listener], daemon=True).start()
        port = str(listener.getsockname()[1])
        changed = [{name: ADDRESS.sub(port, value) for name, value in own.items()} for own in ranks]
        try:
            yield changed, server_port
        finally:
            listener.shutdown(socket.SHUT_RDWR)


def ports_in(ranks: Sequence[Mapping[str, str]]) -> list[int]:
    """The ports on loopback to which these variables lead."""
    return sorted({int(port) for address in _addresses(ranks) for port in ADDRESS.findall(address)})


def _addresses(ranks: Sequence[Mapping[str, str]]) -> set[str]:
    return {value for own in ranks for name, value in own.items() if name.startswith("PMIX_SERVER_URI")}
