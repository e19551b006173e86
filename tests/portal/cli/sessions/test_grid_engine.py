"""Sessions through a real Grid Engine."""

import pytest

from testbed.lab import SiteSpec
from tests.support import factories
from tests.support.sites import rig
from tests.support.sites.lab import require_sites
from tests.support.sites.workstation import Desk
from tests.support.waiting import until

pytestmark = pytest.mark.slow


def test_a_command_a_breakpoint_and_a_killed_terminal(live_server, transactional_db, tmp_path_factory):
    spec, folder = SiteSpec("gamma", scheduler="sge"), tmp_path_factory.mktemp("sge")
    require_sites(spec)
    with rig.running_lab(folder, spec) as lab:
        desk = Desk(lab, "gamma", factories.event(), live_server.url, folder)
        (desk.folder / "main.c").write_text("int main(int count, char **words) { return count; }\n")
        desk.output("build", "--debug")
        done = desk.run("shell", "--", "./solve", "a b", "")
        assert done.returncode == 3, done.stderr
        assert "main (count=1" in desk.output("debug", "--batch", "--ex=b main", "--ex=c", "--", "./solve")
        with desk.terminal("shell") as terminal:
            terminal.expect(f"ada@{desk.nodes[0]}")
            terminal.type("setsid sleep 900; echo $JOB_NAME\n")
            terminal.expect("gci-")
            until(lambda: "sleep" in desk.processes())
        desk.wait_until_nothing_is_left()
