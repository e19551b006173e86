"""A session ends when its connection falls silent without closing."""

import os
import socket
import subprocess
import sys

from testbed.interactive import commands, remote


def session(connection, silence, *argv):
    """On the server's end of `connection`, as under sshd."""
    plan = {"folder": ".", "folder_is_required": False, "nice": False, "seconds": 60, "argv": argv}
    script = commands.script(plan | {"silence": silence}, sys.executable, "")
    ends = " ".join(map(str, (*connection.getpeername(), *connection.getsockname())))
    return subprocess.run(["bash", "-c", script], env=os.environ | {"SSH_CONNECTION": ends}, timeout=120)


def test_silence_ends_a_session_and_keep_alives_reset_it(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = server.getsockname()
        with socket.create_connection(address) as client, server.accept()[0] as connection:
            assert session(connection, 2, "sleep", "900").returncode == remote.DROPPED
            assert session(connection, 600, "true").returncode == 0
            monkeypatch.setenv("SSH_CONNECTION", " ".join(map(str, (*client.getsockname(), *address))))
            before = remote._seconds_since_heard()
            client.sendall(b"alive")
            connection.recv(5)
            assert remote._seconds_since_heard() < before
    assert remote._seconds_since_heard() == 0  # A socket that can't be found is not taken for silent.
