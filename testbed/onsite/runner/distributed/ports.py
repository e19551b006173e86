"""Hold one range of TCP ports on all the nodes of an MPI run, to which the clocks then keep it."""

from __future__ import annotations

import fcntl
import functools
import os
import platform
import random
import resource
import socket
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..faults import SiteFault
from ..sandbox import seccomp
from ..sandbox.executor import GRACE_SECONDS
from ..sandbox.isolation import Mesh
from .link import Link
from .network import addresses

USUAL = range(10000, 32768)  # The system gives out ports from 32768.
FOR_MPIEXEC, FOR_DAEMON, FOR_RANK = 32, 64, 16  # Half are to listen on, as a rank does on each interface.
CLOSING_SECONDS, PAUSE_SECONDS = 75, 0.02  # A closed connection keeps its ports for 60 s.
FIRST_DESCRIPTOR = 1024  # select() takes only lower ones, so those are left free.
NO_MESH = (
    "MPI on several nodes needs the whole network here: keeping it to its own ranks needs {}."
    " The problem can allow the network with shape.network = true."
)


class Holder:
    """A node's hold on a range. It outlasts the run, whose ports no new range could have for a minute."""

    def __init__(self) -> None:
        self.ports, self.descriptors = range(0), list[int]()

    def hold(self, first: int, count: int) -> dict[str, Any]:
        """Returns the node's answer to the leader."""
        error, wanted = "", range(first, first + count)
        try:
            if wanted != self.ports:
                self.close()
                self._take(wanted)
        except OSError as failure:
            self.close()
            error = f"{platform.node()}: {failure.strerror}"
        return {
            "error": error,
            "refusal": _refusal(count),
            "addresses": _own_addresses(),
            "may_reuse": _has_timestamps(),
        }

    def close(self) -> None:
        self.ports = range(0)
        while self.descriptors:
            os.close(self.descriptors.pop())

    def _take(self, ports: range) -> None:
        hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (min(hard, 1 << 20), hard))
        for port in ports:
            with socket.socket() as holder:
                holder.bind(("", port))
                # Set only now, so that a port which any other job has is found taken.
                holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
                self.descriptors.append(fcntl.fcntl(holder, fcntl.F_DUPFD_CLOEXEC, FIRST_DESCRIPTOR))
        self.ports = ports


class Agreement:
    """The leader's side, for a whole job."""

    def __init__(self) -> None:
        self.own, self.may_reuse = Holder(), False

    def mesh(self, others: Sequence[Link], ranks_per_node: int) -> Mesh:
        count, held = FOR_MPIEXEC + FOR_DAEMON + FOR_RANK * ranks_per_node, self.own.ports
        is_kept = self.may_reuse and len(held) >= count
        first, count = (held.start, len(held)) if is_kept else (random.choice(USUAL[:-count]), count)
        deadline = time.monotonic() + CLOSING_SECONDS
        while True:
            for link in others:
                link.send("hold", first=first, count=count)
            answers = [self.own.hold(first, count), *(link.receive(GRACE_SECONDS).fields for link in others)]
            if refusal := max(answer["refusal"] for answer in answers):
                raise SiteFault(NO_MESH.format(refusal))
            if not (error := max(answer["error"] for answer in answers)):
                break
            if time.monotonic() > deadline:
                raise SiteFault(f"The nodes found no {count} ports in a row that are free on all: {error}.")
            time.sleep(PAUSE_SECONDS)
            first = random.choice(USUAL[:-count])
        self.may_reuse = all(answer["may_reuse"] for answer in answers)
        known = sorted({address for answer in answers for address in answer["addresses"]})
        return Mesh(known, [first, first + count], [first + FOR_MPIEXEC, first + count], platform.node())


def of_mpiexec(mesh: Mesh) -> Mesh:
    """mpiexec shares a node with ranks, so it has ports of its own."""
    return mesh._replace(own_ports=[mesh.ports[0], mesh.own_ports[0]])


def _refusal(count: int) -> str:
    """What this node lacks for a mesh of so many ports, if anything."""
    if not seccomp.can_supervise():
        return "Linux 5.9 and kernel.yama.ptrace_scope below 2"
    needed, hard = FIRST_DESCRIPTOR + count, resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    return f"a hard limit of {needed} open files, and {platform.node()} has {hard}" if hard < needed else ""


def _has_timestamps() -> bool:
    """Without them, TCP refuses to connect two ports again while their last connection is closing."""
    with suppress(OSError):
        return Path("/proc/sys/net/ipv4/tcp_timestamps").read_text().strip() != "0"
    return False


@functools.cache
def _own_addresses() -> list[str]:
    """The host's name may lead to a second address of an interface, or to one that the host doesn't have."""
    own = []
    for address in {*addresses.of_interfaces(), *addresses.resolved(platform.node())}:
        with socket.socket() as trial, suppress(OSError):
            trial.bind((address, 0))
            own.append(address)
    return [address for address in own if not address.startswith("127.")]
