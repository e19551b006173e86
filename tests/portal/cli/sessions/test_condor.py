"""Sessions through a real HTCondor, if GRIDCHALLENGE_CONDOR_TREE names a tree. That has no gdbserver."""

import os

import pytest

from testbed.lab import SiteSpec
from testbed.lab.detection import CONDOR_TREE_VARIABLE
from tests.support import factories
from tests.support.sites import rig
from tests.support.sites.workstation import Desk

pytestmark = pytest.mark.slow
__test__ = bool(os.environ.get(CONDOR_TREE_VARIABLE))


def test_a_command_and_a_killed_terminal(live_server, transactional_db, tmp_path_factory):
    folder = tmp_path_factory.mktemp("condor")
    with rig.running_lab(folder, SiteSpec("gamma", scheduler="condor")) as lab:
        desk = Desk(lab, "gamma", factories.event(), live_server.url, folder)
        (desk.folder / "main.c").write_text("int main(int count, char **words) { return count; }\n")
        desk.output("build")
        done = desk.run("shell", "--", "./solve", "a b", "")
        assert done.returncode == 3, done.stderr
        with desk.terminal("shell") as terminal:
            terminal.expect(f"ada@{desk.nodes[0]}")
            terminal.type("setsid sleep 900; echo sta''rted\n")
            terminal.expect("started")
        desk.wait_until_nothing_is_left()
