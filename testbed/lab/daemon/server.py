"""The process that owns a lab's sites and serves its socket, so that any process can control them."""

import contextlib
import os
import signal
import socket
import subprocess
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from testbed.lab import state
from testbed.lab.campus.cluster import Campus
from testbed.lab.daemon import protocol
from testbed.lab.daemon.protocol import Message
from testbed.lab.model import LabError
from testbed.lab.processes import kill_descendants, readable
from testbed.lab.sites.cluster import Cluster
from testbed.lab.sites.single_sshd import SingleSshd
from testbed.lab.sites.wan import Wan


class Server:
    def __init__(self, folder: Path, listener: socket.socket, launcher: int) -> None:
        self._folder = folder
        self._listener = listener
        self._launcher = launcher
        self._owners = {launcher}  # pidfds. The lab ends when any of these processes does.
        self._sites: dict[str, Cluster | SingleSshd] = {}
        self._locks: dict[str, threading.Lock] = {}
        self._wan = Wan()

    def serve(self) -> None:
        signal.signal(signal.SIGTERM, self._end)
        while True:
            if self._owners & readable(self._listener.fileno(), *self._owners):
                return
            self._accept()

    def _end(self, *_: object) -> None:
        kill_descendants(os.getpid())  # The supervisor would do this, but it may have been killed.
        os._exit(0)

    def _accept(self) -> None:
        connection, _ = self._listener.accept()
        try:
            connection.settimeout(30)
            request, descriptors = protocol.receive(connection)
            connection.settimeout(None)
        except (OSError, ValueError):
            connection.close()
            return
        # These requests change what `serve` waits for, so they can't be left to a thread.
        match request.get("verb"):
            case "down":
                os._exit(0)
            case "detach":
                self._owners.discard(self._launcher)
            case "adopt":
                self._owners.add(descriptors.pop())
        threading.Thread(target=self._answer, args=(connection, request, descriptors), daemon=True).start()

    def _answer(self, connection: socket.socket, request: Message, descriptors: list[int]) -> None:
        try:
            reply = self._perform(connection, request, descriptors)
        except LabError as error:
            reply = {"error": str(error)}
        except Exception as error:
            traceback.print_exc()
            reply = {"error": f"The lab failed ({error}). See {self._folder / state.LOG}."}
        for descriptor in descriptors:
            os.close(descriptor)
        with connection, contextlib.suppress(OSError):
            protocol.send(connection, reply)

    def _perform(self, connection: socket.socket, request: Message, descriptors: list[int]) -> Message:
        match request:
            case {"verb": "status" | "detach" | "adopt"}:
                return {
                    "running": {name: s.host_key() for name, s in self._sites.copy().items() if s.running}
                }
            case {"verb": "start", "names": names}:
                with ThreadPoolExecutor(len(names) or 1) as pool:
                    list(pool.map(self._start, names))
                return {}
            case {"verb": "stop", "name": name}:
                with self._locks.setdefault(name, threading.Lock()):
                    self._site(name).stop()
                return {}
            case {"verb": "run", "name": name, "node": node, "user": user, "argv": argv}:
                command = self._site(name).command(argv, user=user, node=node)
                return {"status": _run(command, descriptors, connection)}
        raise LabError("The running lab is from another release: take it down and bring it up again.")

    def _start(self, name: str) -> None:
        with self._locks.setdefault(name, threading.Lock()):
            site = self._site(name)
            if site.running:
                return
            site.stop()  # Clears what is left if the site has died.
            try:
                site.start()
            except Exception as error:
                site.stop()
                if isinstance(error, LabError | OSError):
                    raise LabError(f"Lab site {name} did not start: {error}") from error
                raise

    def _site(self, name: str) -> Cluster | SingleSshd:
        if name not in self._sites:
            record = state.load(self._folder)
            if record is None or name not in record.sites:
                raise LabError(f"The lab has no site {name!r}.")
            site = record.sites[name]
            if record.privilege == "plain":
                self._sites.setdefault(name, SingleSshd(self._folder, site))
            else:
                kind = Campus if site.spec.campus else Cluster
                self._sites.setdefault(name, kind(self._folder, site, self._wan))
        return self._sites[name]


def _run(command: list[str], streams: list[int], connection: socket.socket) -> int:
    """Run on the caller's own streams, and end the command if the caller hangs up."""
    stdin, stdout, stderr = streams
    process = subprocess.Popen(command, stdin=stdin, stdout=stdout, stderr=stderr, start_new_session=True)
    exited = os.pidfd_open(process.pid)
    try:
        if exited not in readable(exited, connection.fileno()):
            os.killpg(process.pid, signal.SIGKILL)
        return process.wait()
    finally:
        os.close(exited)
