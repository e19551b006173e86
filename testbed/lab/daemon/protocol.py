"""The lab's control protocol: one JSON request with file descriptors, then one JSON reply."""

import contextlib
import json
import os
import socket
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from testbed.lab import state

Message = dict[str, Any]
MAX_DESCRIPTORS = 3


@contextlib.contextmanager
def address(folder: Path) -> Iterator[str]:
    """A socket's path is limited to 107 bytes, so reach it through a descriptor of its folder."""
    descriptor = os.open(folder, os.O_PATH | os.O_DIRECTORY)
    try:
        yield f"/proc/self/fd/{descriptor}/{state.CONTROL_SOCKET}"
    finally:
        os.close(descriptor)


def send(connection: socket.socket, message: Message, descriptors: Sequence[int] = ()) -> None:
    line = json.dumps(message).encode() + b"\n"
    sent = socket.send_fds(connection, [line], descriptors)
    if sent < len(line):
        connection.sendall(line[sent:])


def receive(connection: socket.socket) -> tuple[Message, list[int]]:
    line, descriptors, _, _ = socket.recv_fds(connection, 65536, MAX_DESCRIPTORS)
    while not line.endswith(b"\n"):
        more = connection.recv(65536)
        if not more:
            for descriptor in descriptors:
                os.close(descriptor)
            raise ConnectionResetError("the other end has gone")
        line += more
    return json.loads(line), descriptors
