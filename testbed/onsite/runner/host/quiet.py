"""Ask the site's agent to pause participants' busy processes on this node."""

from __future__ import annotations

import glob
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

SOCKETS = "/run/gridchallenge-agent/quiet/*"  # One for each site on this machine.
ANSWER_SECONDS = 10


@contextmanager
def pause_requested() -> Iterator[None]:
    """The pause lasts as long as the connection. Without an agent, disturbed rounds still don't count."""
    with ExitStack() as stack:
        for path in glob.glob(SOCKETS):
            connection = stack.enter_context(socket.socket(socket.AF_UNIX))
            connection.settimeout(ANSWER_SECONDS)
            with suppress(OSError):
                connection.connect(path)
                connection.recv(1)
        yield
