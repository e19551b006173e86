"""Keep an MPI run's TCP connections among its own processes, on the nodes' real network.

The runners hold one range of ports on all the run's nodes, so only the run can use it. The clock gives each
of the program's sockets a port from that range, connects it only to such a port on such a node, and hangs
up on callers from anywhere else. Unix sockets stay in the sandbox, as on a private loopback.
"""

import ctypes
import errno
import os
import select

from . import buffers
from .loopback import (
    AF_INET,
    ANY,
    INET,
    LOCALHOST,
    SO_DOMAIN,
    SOL_SOCKET,
    STREAM,
    TCP,
    TYPE_BITS,
    Loopback,
    option,
)
from .procfs import libc
from .supervisor import MAX_ADDRESS, Call, Supervisor, checked

AF_NETLINK, NETLINK_ROUTE = 16, 0
SO_REUSEPORT = 15


class Mesh(Loopback):
    def __init__(
        self,
        supervisor: Supervisor,
        addresses: list[bytes],
        ports: range,
        own_ports: range,
        open_ports: list[int],
    ) -> None:
        """`ports` are the run's, and `own_ports` this sandbox's. `open_ports` are the runner's."""
        super().__init__(supervisor)
        self.addresses, self.ports, self.open_ports = set(addresses), ports, open_ports
        self.may_wait = supervisor.may_wait
        half = len(own_ports) // 2
        self.to_listen_on, self.to_call_from = iter(own_ports[:half]), own_ports[half:]
        self.calls: dict[bytes, int] = {}  # How many have gone to each address and port.
        self.interfaces: dict[int, bytes] = {}  # The address to which a socket asked to be bound, by inode.
        buffers.tcp_ports = own_ports

    def _handle(self, call: Call) -> "int | None":
        if not self.names[call.number].startswith("accept"):
            return super()._handle(call)
        listener = call.descriptor()
        try:
            return self._accept(call, listener)
        finally:
            os.close(listener)

    def _accept(self, call: Call, listener: int) -> int:
        """A socket filter would keep strangers out sooner, but new kernels let only root put one on TCP."""
        waiting = select.poll()
        waiting.register(listener, select.POLLIN)
        if os.get_blocking(listener) and not waiting.poll(0):
            raise InterruptedError
        written, size = ctypes.create_string_buffer(MAX_ADDRESS), ctypes.c_int(MAX_ADDRESS)
        socket = self.may_wait("accept", listener, written, ctypes.byref(size))
        try:
            address = written.raw[: size.value]
            if address[:2] == INET and not (self._is_node(address[4:8]) and _port(address) in self.ports):
                raise InterruptedError if os.get_blocking(listener) else OSError(errno.EAGAIN, "")
            if call.arguments[1]:
                call.write_address(address)
            flags = call.integer(3) if self.names[call.number] == "accept4" else 0
            os.set_blocking(socket, not flags & os.O_NONBLOCK)
            return call.give(socket, flags & os.O_CLOEXEC)
        finally:
            os.close(socket)

    def _is_node(self, host: bytes) -> bool:
        return host[0] == LOCALHOST[0] or host == ANY or host in self.addresses

    def _create(self, call: Call) -> "int | None":
        family, kind, protocol = map(call.integer, range(3))
        is_tcp = (family, kind & TYPE_BITS) == (AF_INET, STREAM) and protocol in (0, TCP)
        # MPI lists the interfaces by netlink. Only root can send to another process on this kind.
        return None if is_tcp or (family, protocol) == (AF_NETLINK, NETLINK_ROUTE) else super()._create(call)

    def _use_other(self, name: str, call: Call, socket: int) -> "int | None":
        if option(socket, SO_DOMAIN) != AF_INET:
            if name == "bind":
                return self.call(name, socket, address := call.address(), len(address))
            return super()._use_other(name, call, socket)
        if name == "connect":
            return self._call_peer(socket, _inet(call))
        inode = os.fstat(socket).st_ino
        if name == "bind":  # MPI binds its callers too, so only a later call shows which port suits.
            self.interfaces[inode] = _inet(call)[4:8]
            return 0
        if name == "listen" or (name == "getsockname" and inode in self.interfaces):
            self._give_port(socket, None)
        return self.call(name, socket, call.integer(1)) if name == "listen" else None

    def _call_peer(self, socket: int, address: bytes) -> int:
        port, host = _port(address), address[4:8]
        if not self._is_node(host):
            raise OSError(errno.ENETUNREACH, "")
        if port not in self.ports and not (host == LOCALHOST and port in self.open_ports):
            raise OSError(errno.ECONNREFUSED, "")
        self._give_port(socket, address[2:8])
        return self.connect(socket, address)

    def _give_port(self, socket: int, callee: "bytes | None") -> None:
        """Callers share their ports, so one differs only from the others that call the same place."""
        bound = ctypes.create_string_buffer(16)
        self.call("getsockname", socket, bound, ctypes.byref(ctypes.c_int(16)))
        if _port(bound.raw):
            return
        if callee:
            self.calls[callee] = self.calls.get(callee, -1) + 1
            port = self.to_call_from[self.calls[callee] % len(self.to_call_from)]
        elif not (port := next(self.to_listen_on, 0)):
            raise OSError(errno.EADDRINUSE, "")
        # This shares a port only with the judge's own account.
        checked(libc.setsockopt(socket, SOL_SOCKET, SO_REUSEPORT, ctypes.byref(ctypes.c_int(1)), 4))
        host = self.interfaces.pop(os.fstat(socket).st_ino, ANY)
        self.call("bind", socket, INET + port.to_bytes(2, "big") + host + bytes(8), 16)


def _inet(call: Call) -> bytes:
    address = call.address()
    if address[:2] != INET or len(address) < 16:
        raise OSError(errno.EAFNOSUPPORT, "")
    return address


def _port(address: bytes) -> int:
    return int.from_bytes(address[2:4], "big")
