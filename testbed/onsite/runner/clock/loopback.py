"""A private loopback for a sandbox that has to share the node's network namespace.

Every socket that the program can use is a Unix socket with a path inside the sandbox. A TCP port and an
abstract name each become a file in FOLDER. So nothing reaches the node's network or its abstract sockets,
no other program can connect, and no port outlives the run.
"""

import ctypes
import errno
import os

from . import buffers
from .procfs import libc
from .supervisor import MAX_ADDRESS, Call, Supervisor, checked

FOLDER = b"/dev/shm/.loopback"
PORT, ABSTRACT = FOLDER + b"/port-", FOLDER + b"/name-"
AF_UNIX, AF_INET = 1, 2
UNIX, INET = (family.to_bytes(2, "little") for family in (AF_UNIX, AF_INET))
STREAM, DATAGRAM, PACKETS, TYPE_BITS = 1, 2, 5, 0xF
SOL_SOCKET, SO_TYPE, SO_DOMAIN, TCP, SHUT_WR = 1, 3, 39, 6, 1
LOCALHOST, ANY = bytes([127, 0, 0, 1]), bytes(4)
FREE_PORTS = range(32768, 61000)
MAX_BACKLOG, MAX_DATAGRAM = 4096, 64


class Loopback:
    """Takes over the supervisor's socket calls."""

    def __init__(self, supervisor: Supervisor) -> None:
        self.call, self.connect, self.names = supervisor.call, supervisor.connect, supervisor.names
        self.ports_given = 0
        os.makedirs(FOLDER, exist_ok=True)
        supervisor.handlers |= dict.fromkeys({*self.names.values()} - {"sched_setaffinity"}, self._handle)

    def _handle(self, call: Call) -> "int | None":
        return self._create(call) if self.names[call.number] == "socket" else self._use(call)

    def _create(self, call: Call) -> "int | None":
        family, kind, protocol = map(call.integer, range(3))
        form, flags = kind & TYPE_BITS, kind & ~TYPE_BITS
        if family == AF_UNIX and form in (STREAM, PACKETS):
            return None
        if (family, form) in ((AF_INET, STREAM), (AF_UNIX, DATAGRAM)) and protocol in (0, TCP):
            made = self.call("socket", AF_UNIX, kind)
        elif family == AF_INET and form == DATAGRAM:
            # MPI asks one of these for the interfaces. This one answers, and can't be bound or connected.
            made = self.call("socket", AF_INET, STREAM | flags)
        else:
            raise OSError(errno.EAFNOSUPPORT, "")
        try:
            if family == AF_UNIX:  # It could send to any address, and would take an abstract one itself.
                checked(libc.shutdown(made, SHUT_WR))
                self._bind(made, ABSTRACT)
            return call.give(made, flags & os.O_CLOEXEC)
        finally:
            os.close(made)

    def _use(self, call: Call) -> "int | None":
        name, socket = self.names[call.number], call.descriptor()
        try:
            if option(socket, SO_DOMAIN) != AF_UNIX:
                return self._use_other(name, call, socket)
            if name in ("getsockname", "getpeername"):
                return self._tell_address(call, socket, name)
            is_datagram = option(socket, SO_TYPE) == DATAGRAM
            if name == "sendto":  # No other socket heeds the address.
                return self._send(call) if is_datagram else None
            if name == "listen":
                return self._listen(socket)
            path = _path(call.address())
            if is_datagram and (name, path) == ("bind", ABSTRACT):
                return 0
            return self._bind(socket, path) if name == "bind" else self._connect(socket, path)
        finally:
            os.close(socket)

    def _use_other(self, name: str, call: Call, socket: int) -> "int | None":
        """Answer a call on a socket that is not a Unix one."""
        if name in ("bind", "connect", "listen"):
            raise OSError(errno.ENETUNREACH, "")
        return None

    def _send(self, call: Call) -> int:
        """Pass on a short datagram, which is how UCX wakes another rank."""
        if call.arguments[2] > MAX_DATAGRAM:
            raise OSError(errno.EMSGSIZE, "")
        sender = self.call("socket", AF_UNIX, DATAGRAM | os.O_NONBLOCK)
        try:
            self._connect(sender, _path(call.address(4)))
            return os.write(sender, call.read(1, call.arguments[2]))
        finally:
            os.close(sender)

    def _bind(self, socket: int, path: bytes) -> int:
        if path in (PORT + b"0", ABSTRACT):  # Any free one will do.
            self.ports_given += 1
            first = FREE_PORTS[self.ports_given % len(FREE_PORTS)]
            names = (b"%s%d" % (path.removesuffix(b"0"), port) for port in range(first, first + 100))
            path = next(filter(self._is_free, names), b"")
            if not path:
                raise OSError(errno.EADDRINUSE, "")
        elif path.startswith(FOLDER):
            self._is_free(path)
        return self.call("bind", socket, UNIX + path, 2 + len(path))

    def _is_free(self, path: bytes) -> bool:
        """A port is free once its socket is closed, so remove the file that is left."""
        probe = self.call("socket", AF_UNIX, DATAGRAM)  # Of another type, which a listener never sees.
        try:
            self.call("connect", probe, UNIX + path, 2 + len(path))
        except ConnectionRefusedError:
            os.unlink(path)
        except OSError:
            pass
        finally:
            os.close(probe)
        return not os.path.lexists(path)

    def _listen(self, socket: int) -> int:
        if not self._address(socket, "getsockname"):
            self._bind(socket, PORT + b"0")
        path = self._address(socket, "getsockname")
        # With SO_PASSCRED, a failed connect leaves a socket with an abstract name that the node can see.
        if path.startswith(b"\0"):
            raise OSError(errno.EINVAL, "")
        buffers.listeners[os.fstat(socket).st_ino] = path.rstrip(b"\0")
        return self.call("listen", socket, MAX_BACKLOG)

    def _connect(self, socket: int, path: bytes) -> int:
        if path.startswith(FOLDER) and not os.path.lexists(path):
            raise OSError(errno.ECONNREFUSED, "")
        return self.connect(socket, UNIX + path)

    def _tell_address(self, call: Call, socket: int, name: str) -> "int | None":
        path = self._address(socket, name).rstrip(b"\0")
        if not path:  # The end of a TCP connection that called has no file. Its address shows port 0.
            other = self._address(socket, "getpeername" if name == "getsockname" else "getsockname")
            path = PORT + b"0" if other.startswith(PORT) else b""
        port = path.removeprefix(PORT)
        if not (path.startswith(PORT) and port.isdigit() and int(port) < 1 << 16):
            return None
        call.write_address(INET + int(port).to_bytes(2, "big") + LOCALHOST + bytes(8))
        return 0

    def _address(self, socket: int, name: str) -> bytes:
        """The path at one end of a Unix socket, or nothing."""
        address, size = ctypes.create_string_buffer(MAX_ADDRESS), ctypes.c_int(MAX_ADDRESS)
        try:
            self.call(name, socket, address, ctypes.byref(size))
        except OSError:
            return b""
        return address.raw[2 : size.value] if address.raw.startswith(UNIX) else b""


def option(socket: int, name: int) -> int:
    value, size = ctypes.c_int(), ctypes.c_int(4)
    checked(libc.getsockopt(socket, SOL_SOCKET, name, ctypes.byref(value), ctypes.byref(size)))
    return value.value


def _path(address: bytes) -> bytes:
    """The file that stands for an address. It is never empty or abstract."""
    family, rest = address[:2], address[2:]
    if family == INET and len(rest) >= 6:
        if rest[2] != LOCALHOST[0] and rest[2:6] != ANY:
            raise OSError(errno.ENETUNREACH, "")
        return b"%s%d" % (PORT, int.from_bytes(rest[:2], "big"))
    if family != UNIX:
        raise OSError(errno.EAFNOSUPPORT, "")
    if not rest:
        return ABSTRACT
    if rest.startswith(b"\0"):
        return b"%s%x" % (ABSTRACT, hash(rest))
    return rest.partition(b"\0")[0]
