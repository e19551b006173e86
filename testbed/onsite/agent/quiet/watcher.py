"""Keeps one machine quiet whenever the judge asks, until the portal stops renewing its terms.

The runner connects to SOCKET before it measures. The pause lasts until that connection closes, so it ends
with the job. Each renewal starts a new watcher, and the old one leaves once its pause is over. This
module and `pausing` also run on compute nodes, without the rest of the agent.
"""

from __future__ import annotations

import ctypes
import fcntl
import json
import os
import select
import signal
import socket
import sys
import syslog
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, NoReturn

from . import pausing

FOLDER = "/run/gridchallenge-agent"
# Sites that share a machine, as the lab's do, can share this folder, and give it a group of their judges.
SOCKETS = f"{FOLDER}/quiet"
SOCKET, TERMS = f"{SOCKETS}/{os.uname().nodename}", f"{FOLDER}/terms.json"
PAUSED = f"{FOLDER}/paused"  # Its modification time is when a pause was last in force.
LEASE_SECONDS = 600
CHECK_SECONDS = 0.5
READY = "watching"
SET_PARENT_DEATH_SIGNAL, SET_DUMPABLE = 1, 4


def main() -> int:
    """Read the terms from standard input, start a detached watcher, and print READY."""
    terms = json.load(sys.stdin)
    try:
        _require_ptrace()
        watcher = Watcher(terms)
    except OSError as error:
        print(error, file=sys.stderr)
        return 1
    if os.fork() == 0:
        os.setsid()
        for descriptor in range(3):
            os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)
        with suppress(OSError):
            os.nice(-20)  # It has to get a turn among the very processes that it is to pause.
        watcher.serve()
    else:
        print(READY)
    return 0


class Watcher:
    def __init__(self, terms: dict[str, Any]) -> None:
        self.site_files: list[str] = terms["site_files"]
        self.site_files_at_start = [_identity(path) for path in self.site_files]
        self.connections: list[socket.socket] = []
        self.pause = 0  # The pid of the pausing process, while there is a connection.
        self.listener = socket.socket(socket.AF_UNIX)
        os.umask(0o022)
        os.makedirs(SOCKETS, exist_ok=True)
        os.umask(0o077)
        draft = f"{SOCKETS}/.{os.uname().nodename}"
        with _locked():
            with open(f"{TERMS}.new", "w") as file:
                json.dump(terms, file)
            os.rename(file.name, TERMS)
            with suppress(FileNotFoundError):
                os.unlink(draft)
            self.listener.bind(draft)
            self.listener.listen()
            os.chown(draft, terms["judge"], -1)
            os.chmod(draft, 0o660)
            os.rename(draft, SOCKET)
            self.own_socket = _identity(SOCKET)

    def serve(self) -> None:
        syslog.openlog("gridchallenge-agent", syslog.LOG_PID, syslog.LOG_AUTH)
        while self._is_allowed():
            is_replaced = _identity(SOCKET) != self.own_socket
            for ready in select.select([self.listener, *self.connections], [], [], CHECK_SECONDS)[0]:
                if ready is self.listener:
                    self._add_connection(self.listener.accept()[0])
                else:
                    self._drop_connection(ready)
            if is_replaced and not self.connections:
                return
        for connection in list(self.connections):
            self._drop_connection(connection)
        with suppress(OSError), _locked():
            if _identity(SOCKET) == self.own_socket:
                os.unlink(SOCKET)
                os.unlink(TERMS)

    def _is_allowed(self) -> bool:
        """Whether the lease is still valid. Any change to the site's policy, or to the agent, ends it."""
        try:
            is_renewed = abs(time.time() - os.stat(TERMS).st_mtime) < LEASE_SECONDS
        except FileNotFoundError:
            return False
        return is_renewed and [_identity(path) for path in self.site_files] == self.site_files_at_start

    def _add_connection(self, connection: socket.socket) -> None:
        self.connections.append(connection)
        if len(self.connections) > 1:
            with suppress(OSError):
                connection.sendall(b"\n")
            return
        parent, self.pause = os.getpid(), os.fork()
        if self.pause == 0:
            _keep_quiet(connection, parent)
        syslog.syslog(syslog.LOG_NOTICE, "a timed run has begun: participants' busy processes are paused")

    def _drop_connection(self, connection: socket.socket) -> None:
        self.connections.remove(connection)
        connection.close()
        if not self.connections:
            os.kill(self.pause, signal.SIGKILL)
            os.waitpid(self.pause, 0)
            syslog.syslog(syslog.LOG_NOTICE, "the pause is over: participants' processes go on")


def has_paused_since(moment: float) -> bool:
    return os.path.exists(PAUSED) and os.stat(PAUSED).st_mtime >= moment


def _keep_quiet(connection: socket.socket, parent: int) -> NoReturn:
    """Runs in a child, so that killing it ends the pause even while it waits for a stuck process."""
    try:
        pausing.libc.prctl(SET_PARENT_DEATH_SIGNAL, ctypes.c_ulong(signal.SIGKILL))
        terms = _identity(TERMS)
        pause = pausing.Pause(_accounts())
        connection.sendall(b"\n")
        marker = os.open(PAUSED, os.O_WRONLY | os.O_CREAT, 0o600)
        while os.getppid() == parent:
            os.utime(marker)
            time.sleep(pausing.POLL_SECONDS)
            if (latest := _identity(TERMS)) != terms:
                terms, pause.accounts = latest, _accounts()
            pause.poll()
    except Exception as error:
        syslog.syslog(syslog.LOG_NOTICE, f"a pause has failed: {error!a}")
    finally:
        os._exit(0)


def _accounts() -> dict[int, str]:
    with open(TERMS) as file:
        return {uid: name for name, uid in json.load(file)["accounts"].items()}


def _require_ptrace() -> None:
    """Try it on a child that is marked, like a process of another user's, as closed to debuggers."""
    ours, theirs = socket.socketpair()
    if (child := os.fork()) == 0:
        ours.close()
        pausing.libc.prctl(SET_DUMPABLE, ctypes.c_ulong(0))
        theirs.sendall(b"\n")
        theirs.recv(1)
        os._exit(0)
    with ours, theirs:
        ours.recv(1)
        is_seized, cause = pausing.seize(child), os.strerror(ctypes.get_errno())
        os.kill(child, signal.SIGKILL)
    while os.WIFSTOPPED(os.waitpid(child, 0)[1]):
        pass
    if not is_seized:
        raise OSError(
            f"root may not use ptrace ({cause}). Look for kernel.yama.ptrace_scope = 3, SELinux's "
            "deny_ptrace, or a container without CAP_SYS_PTRACE."
        )


def _identity(path: str) -> tuple[int, int] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_ino, status.st_mtime_ns


@contextmanager
def _locked() -> Iterator[None]:
    with open(f"{FOLDER}/lock", "w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield
