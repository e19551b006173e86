"""Send requests to a lab's server."""

import os
import selectors
import socket
import subprocess
import time
from collections.abc import Sequence
from pathlib import Path

from testbed.lab.daemon import protocol
from testbed.lab.daemon.protocol import Message
from testbed.lab.model import LabError


class NotUp(LabError):
    def __init__(self, folder: Path) -> None:
        super().__init__(f"The lab in {folder} is not up.")


def ask(folder: Path, request: Message, descriptors: Sequence[int] = ()) -> Message:
    with _send(folder, request, descriptors) as connection:
        return _reply(folder, connection)


def capture(
    folder: Path, request: Message, stdin: bytes, timeout: float | None
) -> subprocess.CompletedProcess[bytes]:
    """Run a command. Returns when it ends, even if it leaves a daemon that holds its output open."""
    (out, out_end), (err, err_end) = os.pipe(), os.pipe()
    with open(out, "rb", 0) as stdout, open(err, "rb", 0) as stderr, selectors.DefaultSelector() as selector:
        with open(os.memfd_create("stdin"), "w+b") as source, open(out_end, "wb"), open(err_end, "wb"):
            source.write(stdin)
            source.seek(0)
            for end in (out_end, err_end):
                os.fchmod(end, 0o666)  # So that any user of the site can open /dev/stdout.
            connection = _send(folder, request, [source.fileno(), out_end, err_end])
        received = {stdout: bytearray(), stderr: bytearray()}
        for stream in received:
            os.set_blocking(stream.fileno(), False)
            selector.register(stream, selectors.EVENT_READ)
        with connection:
            selector.register(connection, selectors.EVENT_READ)
            deadline = None if timeout is None else time.monotonic() + timeout
            while True:
                left = None if deadline is None else deadline - time.monotonic()
                ready = [key.fileobj for key, _ in selector.select(left)]
                for stream, data in received.items():
                    chunk = stream.read(1 << 20)  # All that a pipe can hold.
                    data += chunk or b""
                    if chunk == b"" and stream in ready:
                        selector.unregister(stream)
                outputs = received.values()
                if connection in ready:
                    status = _reply(folder, connection)["status"]
                    return subprocess.CompletedProcess(request["argv"], status, *map(bytes, outputs))
                if timeout is not None and left is not None and left <= 0:
                    raise subprocess.TimeoutExpired(request["argv"], timeout, *map(bytes, outputs))


def _send(folder: Path, request: Message, descriptors: Sequence[int]) -> socket.socket:
    connection = socket.socket(socket.AF_UNIX)
    try:
        with protocol.address(folder) as address:
            connection.connect(address)
        protocol.send(connection, request, descriptors)
    except OSError as error:
        connection.close()
        if isinstance(error, FileNotFoundError | ConnectionError):
            raise NotUp(folder) from error
        raise LabError(f"Can't reach the lab in {folder}: {error.strerror}.") from error
    return connection


def _reply(folder: Path, connection: socket.socket) -> Message:
    try:
        reply, _ = protocol.receive(connection)
    except ConnectionError as error:
        raise NotUp(folder) from error
    if "error" in reply:
        raise LabError(reply["error"])
    return reply
