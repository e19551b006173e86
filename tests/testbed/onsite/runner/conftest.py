import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from testbed.connection import zipapps
from testbed.lab import Lab, SiteSpec
from testbed.onsite.runner.sandbox import toolchain
from tests.support.sites.peers import TELLING, practice
from tests.support.sites.runner import SYSTEM, Node


@pytest.fixture(scope="module")
def runner_lab(tmp_path_factory):
    lab = Lab(tmp_path_factory.mktemp("runner") / "lab")
    yield lab
    lab.destroy()


@pytest.fixture(scope="module")
def node(runner_lab):
    (site,) = runner_lab.up([SiteSpec("alpha")])
    assert site.isolated, "These tests need a lab with namespaces."
    return Node(runner_lab, site)


@pytest.fixture
def system_toolchain(monkeypatch):
    """For a sandbox outside the lab, which would have to show whatever the tests' own environment names."""
    for name in (*toolchain.SEARCH_PATHS, *toolchain.CHOICES):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("PATH", os.defpath)


@pytest.fixture
def runners():
    started = []
    yield started
    for process in started:
        process.terminate()
        process.wait()


@pytest.fixture
def start(tmp_path, runners):
    """Starts one site's runners on this machine. With no `site`, it is a plain job of one node."""
    (tmp_path / "runner.pyz").write_bytes(zipapps.build("runner"))

    def start(site, nodes=1, minimum=None, source=TELLING, fields=None, files=None, prefix=(), **plan):
        folder = Path(tempfile.mkdtemp(dir=tmp_path)) / "run"
        for name, content in (files or {"entries/program/main.py": source.encode()}).items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)
        plan |= {"site": site, "nodes": nodes, "minimum": minimum, "wait_seconds": 300, "secret": "s"}
        job = {
            "version": 1,
            "machine_lock": str(tmp_path / "lock"),
            "spanning": plan | {"loopback": True, "leads": site == "alpha"} if site else None,
            **(fields or practice()),
        }
        (folder / "job.json").write_text(json.dumps(job))
        for index in range(nodes):
            place = {"GRIDCHALLENGE_NODE_INDEX": str(index), "GRIDCHALLENGE_NODE_COUNT": str(nodes)}
            command = [*prefix, sys.executable, tmp_path / "runner.pyz", "run", folder]
            runners.append(subprocess.Popen(command, env=SYSTEM | place | {"TMPDIR": str(tmp_path)}))
        return folder

    return start
