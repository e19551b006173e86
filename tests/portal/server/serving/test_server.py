import os
import signal
import socket
import subprocess
from urllib.request import urlopen

import pytest

from tests.support import manual
from tests.support.portal import COMMAND, RunningPortal, environment
from tests.support.waiting import until


def serve(*arguments):
    argv = [*COMMAND, "serve", *map(str, arguments)]
    return subprocess.run(argv, env=environment(), capture_output=True, text=True, timeout=120)


def test_a_port_in_use_is_named(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        done = serve("--data", tmp_path, "--port", port)
    assert done.returncode == 1
    assert f"port {port}: Address already in use" in done.stderr


def test_a_data_folder_that_is_a_file_is_named(tmp_path):
    (tmp_path / "data").touch()
    done = serve("--data", tmp_path / "data", "--port", 0)
    assert (done.returncode, f"Can't use {tmp_path / 'data'}" in done.stderr) == (1, True)


@pytest.mark.slow
def test_children_that_die_are_started_again(tmp_path):
    def children():
        listed = subprocess.run(["pgrep", "-P", str(portal.process.pid)], capture_output=True, text=True)
        return set(map(int, listed.stdout.split()))

    line = manual.command("operator.md", "gridchallenge serve").given({"~/gridchallenge-data": "data"})
    with RunningPortal(tmp_path, *line.arguments) as portal:
        first = children()
        assert len(first) == 4  # Web server, worker, beat, and the broker or a second worker.
        for pid in first:
            os.kill(pid, signal.SIGKILL)
        until(lambda: len(children() - first) == 4)
        assert b"No event yet" in urlopen(portal.url, timeout=120).read()
    assert portal.process.returncode == 0
    assert not (portal.data / "portal.sqlite3-wal").exists()
