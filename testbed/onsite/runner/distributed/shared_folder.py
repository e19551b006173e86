"""How the runners on one site's nodes find each other.

Node 0 leaves its port and a secret in the job's folder, and the others connect to it. Everything else goes
over TCP, because a shared file system can take a minute to show a change.
"""

from __future__ import annotations

import os
import platform
import socket
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from ..faults import SiteFault
from ..host import files
from .link import Link, accept, listen

ADDRESS_FILE = "leader.json"
GATHER_SECONDS = 100


def slurm_name() -> str:
    return os.environ.get("SLURMD_NODENAME", "")


@contextmanager
def links_to_workers(folder: Path, count: int) -> Iterator[list[Link]]:
    """Node 0's links to the other nodes, in order. The port is closed again before any entry runs."""
    links: dict[int, Link] = {}
    with ExitStack() as stack:
        if count > 1:
            with listen() as listener:
                host, secret = platform.node(), os.urandom(32).hex()
                files.write_json(
                    folder / ADDRESS_FILE, [host, listener.getsockname()[1], secret], durable=True
                )
                for link, hello in accept(listener, secret, range(1, count), GATHER_SECONDS):
                    link.name, link.slurm_name = hello["name"], hello["slurm_name"]
                    links[hello["rank"]] = stack.enter_context(closing(link))
            if len(links) < count - 1:
                raise SiteFault(
                    f"Only {len(links) + 1} of the job's {count} nodes met in {GATHER_SECONDS} s. They must"
                    f" share the work folder, and reach {host} by TCP on any port, or on GRIDCHALLENGE_PORTS."
                )
        yield [links[index] for index in sorted(links)]


@contextmanager
def link_to_leader(folder: Path, index: int) -> Iterator[Link]:
    deadline = time.monotonic() + GATHER_SECONDS
    host, port, secret = files.await_json(
        folder / ADDRESS_FILE,
        lambda: time.monotonic() > deadline or (folder / "result.json").exists(),
        "Node 0 left no address in the job's folder.",
    )
    with socket.create_connection((host, port), GATHER_SECONDS) as connection:
        link = Link(connection, secret, host, leads=False)
        link.send("hello", rank=index, name=platform.node(), slurm_name=slurm_name())
        yield link
