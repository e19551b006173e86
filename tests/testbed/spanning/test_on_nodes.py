"""The runners' side alone, as processes on this machine, with the test in the portal's place."""

import json
import os
import socket
import subprocess
import sys

import pytest

from testbed import zipapps
from testbed.runner import spanning_links
from testbed.runner.faults import SiteFault
from tests.support.waiting import until

pytestmark = pytest.mark.slow
TELLING = 'import os; print(*(os.environ[f"GRIDCHALLENGE_{n}"] for n in ("RANK", "SIZE", "SITES")))'


@pytest.fixture
def start(tmp_path):
    (tmp_path / "runner.pyz").write_bytes(zipapps.build("runner"))
    started = []

    def start(site, nodes, minimum):
        folder = tmp_path / site / "run"
        (folder / "entries/program").mkdir(parents=True)
        (folder / "entries/program/main.py").write_text(TELLING)
        program = {"seconds": 100, "memory_mb": 256, "build_seconds": 100, "input": None}
        plan = {"site": site, "nodes": nodes, "minimum": minimum, "wait_seconds": 300, "secret": "s"}
        job = {
            "version": 1,
            "kind": "spanning",
            "machine_lock": str(tmp_path / "lock"),
            "program": program | {"arguments": [], "environment": {}, "flags": {}},
            "spanning": plan | {"loopback": True},
        }
        (folder / "job.json").write_text(json.dumps(job))
        for index in range(nodes):
            place = {"GRIDCHALLENGE_NODE_INDEX": str(index), "GRIDCHALLENGE_NODE_COUNT": str(nodes)}
            command = [sys.executable, tmp_path / "runner.pyz", "run", folder]
            started.append(subprocess.Popen(command, env=os.environ | place))
        return folder

    yield start
    for process in started:
        process.terminate()
        process.wait()


def read(path):
    until(lambda: path.exists() and path.read_text())
    return json.loads(path.read_text())


def test_ranks_follow_sites_and_nodes_and_a_site_that_went_after_the_barrier_is_dropped(start):
    alpha, beta = start("alpha", 2, minimum=2), start("beta", 2, minimum=2)
    first, last = read(alpha / "ready.json"), read(beta / "ready.json")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        gone = [node | {"site": "gone", "port": deaf.getsockname()[1]} for node in first]
        with socket.create_connection(("127.0.0.1", first[0]["port"])) as stray:
            stray.sendall(b'unsigned {"rank": 4}\n')
        for folder in (alpha, beta):
            (folder / "go.json").write_text(json.dumps({"members": first + gone + last}))
        results = [read(folder / "result.json") for folder in (alpha, beta)]
    assert [(result["fault"], result["succeeded"]) for result in results] == [(None, True)] * 2
    for folder, ranks in ((alpha, "01"), (beta, "23")):
        for rank in ranks:
            assert f"{rank} 4 alpha,alpha,beta,beta" in (folder / "output.log").read_text()


@pytest.mark.parametrize("ports", ["40000", "80-90", "50000-40000", "1-99999", "a-b"])
def test_a_bad_range_of_ports_is_named(monkeypatch, ports):
    monkeypatch.setenv("GRIDCHALLENGE_PORTS", ports)
    with pytest.raises(SiteFault, match="GRIDCHALLENGE_PORTS must be a range"):
        spanning_links.listen("127.0.0.1")


def test_a_node_listens_within_the_sites_range(monkeypatch):
    monkeypatch.setenv("GRIDCHALLENGE_PORTS", "20000 - 29999")
    with spanning_links.listen("127.0.0.1") as listener:
        assert 20000 <= listener.getsockname()[1] <= 29999
