"""Hold one range of TCP ports on all the nodes of an MPI run, to which the clocks then keep it."""

from __future__ import annotations

import fcntl
import functools
import os
import platform
import random
import resource
import socket
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from typing import Any

from ..faults import SiteFault
from ..sandbox import seccomp
from ..sandbox.executor import GRACE_SECONDS
from ..sandbox.isolation import Mesh
from .link import Link
from .network import addresses

USUAL = range(10000, 32768)  # The system gives out ports from 32768.
FOR_MPIEXEC, FOR_DAEMON, FOR_RANK = 32, 64, 16  # Half are to listen on, as a rank does on each interface.
TRIES = 20
FIRST_DESCRIPTOR = 1024  # select() takes only lower ones, so those are left free.
NO_MESH = (
    "MPI on several nodes needs the whole network here: keeping it to its own ranks needs Linux 5.9 and"
    " kernel.yama.ptrace_scope below 2. The problem can allow the network with shape.network = true."
)


def agree(links: Sequence[Link], ranks_per_node: int) -> Mesh:
    """The leader's side. Each node holds the ports until it is asked for others."""
    count = FOR_MPIEXEC + FOR_DAEMON + FOR_RANK * ranks_per_node
    for _ in range(TRIES):
        first = random.choice(USUAL[:-count])
        for link in links:
            link.send("hold", first=first, count=count)
        answers = [link.receive(GRACE_SECONDS).fields for link in links]
        if any(answer["is_unable"] for answer in answers):
            raise SiteFault(NO_MESH)
        if not (errors := [answer["error"] for answer in answers if answer["error"]]):
            known = sorted({address for answer in answers for address in answer["addresses"]})
            return Mesh(known, [first, first + count], [first + FOR_MPIEXEC, first + count], platform.node())
    raise SiteFault(f"The nodes found no {count} ports in a row that are free on all of them: {errors[0]}.")


def of_mpiexec(mesh: Mesh) -> Mesh:
    """mpiexec shares a node with ranks, so it has ports of its own."""
    return mesh._replace(own_ports=[mesh.ports[0], mesh.own_ports[0]])


def hold(stack: ExitStack, first: int, count: int) -> dict[str, Any]:
    """A node's side. Returns its answer to the leader."""
    error, hard = "", resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(hard, 1 << 20), hard))
    try:
        for port in range(first, first + count):
            with socket.socket() as holder:
                holder.bind(("", port))
                # Set only now, so that a port which any other job has is found taken.
                holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
                stack.callback(os.close, fcntl.fcntl(holder, fcntl.F_DUPFD_CLOEXEC, FIRST_DESCRIPTOR))
    except OSError as failure:
        error = f"{platform.node()}: {failure.strerror}"
    return {"error": error, "is_unable": not seccomp.can_supervise(), "addresses": _own_addresses()}


@functools.cache
def _own_addresses() -> list[str]:
    """The host's name may lead to a second address of an interface, or to one that the host doesn't have."""
    own = []
    for address in {*addresses.of_interfaces(), *addresses.resolved(platform.node())}:
        with socket.socket() as trial, suppress(OSError):
            trial.bind((address, 0))
            own.append(address)
    return [address for address in own if not address.startswith("127.")]
