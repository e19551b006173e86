"""A session ends when its connection falls silent without closing."""

import os
import socket
import subprocess
import sys

from testbed.formats import session_commands
from testbed.onsite import session


def run_session(connection, silence, *argv):
    """On the server's end of `connection`, as under sshd."""
    plan = {"folder": ".", "folder_is_required": False, "nice": False, "seconds": 60, "argv": argv}
    script = session_commands.script(plan | {"silence": silence}, sys.executable, "")
    ends = " ".join(map(str, (*connection.getpeername(), *connection.getsockname())))
    return subprocess.run(["bash", "-c", script], env=os.environ | {"SSH_CONNECTION": ends}, timeout=120)


def test_silence_ends_a_session_and_keep_alives_reset_it(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = server.getsockname()
        with socket.create_connection(address) as client, server.accept()[0] as connection:
            assert run_session(connection, 2, "sleep", "900").returncode == session.DROPPED
            assert run_session(connection, 600, "true").returncode == 0
            monkeypatch.setenv("SSH_CONNECTION", " ".join(map(str, (*client.getsockname(), *address))))
            before = session._socket_idle_seconds()
            client.sendall(b"alive")
            connection.recv(5)
            assert session._socket_idle_seconds() < before
    assert session._socket_idle_seconds() == 0  # A socket that can't be found is not taken for silent.
