"""The only way out of a sandbox in a run across sites: sockets on its loopback, which the runner holds.

Each rank has a port there. The clock listens on the other ranks' ports and hands those sockets to the runner,
which carries what arrives to the peer. On request it also calls this rank's port, for a peer that is calling.
The runner never looks up a name in the sandbox, where the program could have put a link.
"""

import _socket
import os

from . import buffers
from .loopback import AF_INET, AF_UNIX, FOLDER, INET, LOCALHOST, MAX_BACKLOG, PORT, STREAM, UNIX
from .procfs import libc
from .supervisor import Supervisor, checked

FIRST_PORT = 20000  # Rank 0's. The system gives out ports from 32768.


class Gate:
    def __init__(self, descriptor: int, rank: int, size: int, *, is_unix: bool) -> None:
        """Call this before any filter is loaded. `is_unix` says that the loopback is the clock's own."""
        self.descriptor, self.runner = descriptor, _socket.socket(fileno=descriptor)
        self.rank, self.family = rank, AF_UNIX if is_unix else AF_INET
        self.supervisor: Supervisor | None = None
        if is_unix:
            os.mkdir(FOLDER)
        for other in range(size):
            if other != rank:
                listener, address = self._socket(), self._address(other)
                self._call("bind", listener, address, len(address))
                self._call("listen", listener, MAX_BACKLOG)
                self._hand_over(listener)
        buffers.runners_sockets = size - 1

    def answer(self) -> bool:
        """Start a call to the program, whose outcome the runner finds out. False if the runner has gone."""
        if not self.runner.recv(1):
            return False
        caller, address = self._socket(), self._address(self.rank)
        try:  # noqa: SIM105
            self._call("connect", caller, address, len(address))
        except OSError:
            pass
        self._hand_over(caller)
        return True

    def _socket(self) -> int:
        return self._call("socket", self.family, STREAM | os.O_NONBLOCK | os.O_CLOEXEC)

    def _address(self, rank: int) -> bytes:
        if self.family == AF_UNIX:
            return b"%s%s%d" % (UNIX, PORT, FIRST_PORT + rank)
        return INET + (FIRST_PORT + rank).to_bytes(2, "big") + LOCALHOST + bytes(8)

    def _call(self, name: str, first: int, second: object, third: object = 0) -> int:
        if self.supervisor and self.family == AF_UNIX:  # Otherwise the clock would wait for itself.
            return self.supervisor.call(name, first, second, third)
        return checked(getattr(libc, name)(first, second, third))

    def _hand_over(self, socket: int) -> None:
        self.runner.sendmsg([b"s"], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, socket.to_bytes(4, "little"))])
        os.close(socket)
