"""Small tools for the processes that the lab starts."""

import contextlib
import os
import select
import signal
import socket
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

from testbed.lab.model import LabError

START_SECONDS = 180


def descendants(ancestor: int) -> list[int]:
    """Return the processes below `ancestor` that have not ended, parents first."""
    children: dict[int, list[int]] = {}
    ended = set()
    for entry in filter(str.isdecimal, os.listdir("/proc")):
        try:
            fields = Path("/proc", entry, "stat").read_bytes().rpartition(b")")[2].split()
        except OSError:
            continue
        status, parent, threads = fields[0], int(fields[1]), int(fields[17])
        children.setdefault(parent, []).append(int(entry))
        if status == b"Z" and threads <= 1:
            ended.add(int(entry))
    found = children.pop(ancestor, [])
    for pid in found:
        found.extend(children.pop(pid, []))
    return [pid for pid in found if pid not in ended]


def reap_children() -> None:
    with contextlib.suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass


def kill_descendants(ancestor: int) -> None:
    """End everything below `ancestor` but the caller. Repeats, because they may be forking."""
    spared = {os.getpid()}
    while victims := set(descendants(ancestor)) - spared:
        for pid in victims:
            try:
                os.kill(pid, signal.SIGKILL)
            except ProcessLookupError:
                pass
            except PermissionError:
                spared.add(pid)
        time.sleep(0.01)
        if ancestor == os.getpid():
            reap_children()  # A site's PID 1 can't finish until all of its processes are reaped.


def readable(*descriptors: int) -> set[int]:
    """Wait for input, a hang-up or, on a pidfd, the end of its process."""
    poll = select.poll()
    for descriptor in descriptors:
        poll.register(descriptor, select.POLLIN)
    return {descriptor for descriptor, _ in poll.poll()}


def wait_until(condition: Callable[[], bool], what: str, seconds: float = START_SECONDS) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise LabError(f"Gave up after {seconds:g} s of waiting for {what}.")
        time.sleep(0.02)


def listen_on_loopback(port: int) -> socket.socket:
    try:
        return socket.create_server(("127.0.0.1", port), backlog=128)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else error
        raise LabError(f"can't listen on its port, 127.0.0.1:{port}: {cause}") from error


def shut(connection: socket.socket, how: int = socket.SHUT_RDWR) -> None:
    with contextlib.suppress(OSError):
        connection.shutdown(how)


def check(command: list[str], label: str) -> None:
    try:
        result = subprocess.run(command, capture_output=True, timeout=START_SECONDS)
    except subprocess.TimeoutExpired as error:
        raise LabError(f"`{label}` took over {START_SECONDS} s") from error
    if result.returncode:
        raise LabError(f"`{label}` said: {(result.stdout + result.stderr).decode(errors='replace').strip()}")
