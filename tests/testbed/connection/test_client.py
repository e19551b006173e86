"""The front-end program, on this machine."""

import os
import sys

import pytest

from testbed.connection import client, site_ssh
from tests.support.sites import rig

COLLECT = {"do": "collect", "key": "none"}


@pytest.fixture
def site_with(db, tmp_path, monkeypatch):
    """Makes a site whose Python and work folder are found only through its preamble."""
    monkeypatch.setattr(site_ssh, "run", rig.running_here(tmp_path))
    (tmp_path / "module").mkdir()
    (tmp_path / "module/own-python").symlink_to(os.path.realpath(sys.executable))
    preamble = "echo >>~/preambles; PATH=~/module:$PATH; cd module"
    return lambda more="": rig.record(python="own-python", work_dir="work", preamble=f"{preamble}\n{more}")


def preambles(home):
    return len((home / "preambles").read_text())


def test_steps_that_touch_only_files_go_without_the_preamble(site_with, tmp_path):
    site = site_with("export FROM=preamble")
    client.call(site, [COLLECT], seconds=60)
    client.call(site, [COLLECT, {"do": "put", "path": "file", "data": b"text"}], seconds=60)
    assert (preambles(tmp_path), (tmp_path / "module/work/file").read_text()) == (1, "text")
    asking = {"do": "together", "steps": {"it": {"do": "command", "argv": ["printenv", "FROM"]}}}
    assert client.call(site, [COLLECT, asking], seconds=60)[1]["it"]["stdout"] == "preamble\n"


def test_a_python_that_needs_the_preamble_gets_it(site_with, tmp_path):
    site = site_with("mkdir -p ~/moved; PATH=~/moved:$PATH")
    client.call(site, [COLLECT], seconds=60)
    (tmp_path / "module/own-python").rename(tmp_path / "moved/own-python")
    assert [client.call(site, [COLLECT], seconds=60) for _ in range(2)] == [[{}], [{}]]
    assert preambles(tmp_path) == 3
