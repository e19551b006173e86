"""Join a loopback port of this machine to sshd in a site that has its own network."""

import contextlib
import os
import socket
import threading
from collections import deque
from collections.abc import Sequence

from testbed.lab import linux
from testbed.lab.processes import listen_on_loopback, shut


class Relay:
    def __init__(self, port: int, site_pid: int, addresses: Sequence[str] = ("127.0.0.1",)) -> None:
        """As a load balancer does, give connections to each address in turn, and skip one that refuses."""
        self._addresses = deque(addresses)
        self._listener = listen_on_loopback(port)
        self._clients: set[socket.socket] = set()
        network = os.open(f"/proc/{site_pid}/ns/net", os.O_RDONLY)
        self._thread = threading.Thread(target=self._serve, args=(network,), daemon=True)
        self._thread.start()

    def close(self) -> None:
        shut(self._listener)
        self._thread.join()
        self._listener.close()
        for client in self._clients.copy():
            shut(client)

    def _serve(self, network: int) -> None:
        # This moves only this thread and those that it starts. The listener stays where it was made.
        linux.call("setns", network, linux.CLONE_NEWNET)
        os.close(network)
        while True:
            try:
                client, _ = self._listener.accept()
            except ConnectionAbortedError:
                continue
            except OSError:
                return
            self._clients.add(client)
            threading.Thread(target=self._forward, args=(client, list(self._addresses)), daemon=True).start()
            self._addresses.rotate(-1)

    def _forward(self, client: socket.socket, addresses: list[str]) -> None:
        with client, contextlib.suppress(OSError), _connect(addresses) as sshd:
            for end in (client, sshd):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            inward = threading.Thread(target=_copy, args=(client, sshd), daemon=True)
            inward.start()
            _copy(sshd, client)
            shut(client)
            inward.join()
        self._clients.discard(client)


def _connect(addresses: list[str]) -> socket.socket:
    for address in addresses[:-1]:
        with contextlib.suppress(OSError):
            return socket.create_connection((address, 22))
    return socket.create_connection((addresses[-1], 22))


def _copy(source: socket.socket, target: socket.socket) -> None:
    with contextlib.suppress(OSError):
        while data := source.recv(1 << 16):
            target.sendall(data)
    shut(target, socket.SHUT_WR)
