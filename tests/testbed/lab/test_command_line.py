"""`gridchallenge lab`, each call a process of its own."""

import json
import os
import re
import subprocess
import sys

import pytest

from testbed.lab import SiteSpec
from tests.support import manual
from tests.support.portal import environment
from tests.support.sites.lab import COMMAND_LINE, answers, require_sites

pytestmark = pytest.mark.slow


@pytest.fixture
def command(new_lab):
    def run(verb, *words, stdin=""):
        words = [str(new_lab.folder.parent) if word == "DIR" else word for word in words]
        argv = [sys.executable, "-c", COMMAND_LINE, "lab", verb, *words]
        return subprocess.run(argv, input=stdin, capture_output=True, text=True, timeout=240)

    return run


def test_a_session(command, new_lab, tmp_path):
    require_sites(SiteSpec("beta", scheduler="slurm"), SiteSpec("gamma", gatekeeper=True))
    up, job, destroy = manual.section("lab.md", "The lab")
    (tmp_path / "demo-data").symlink_to(new_lab.folder.parent)

    def without_ports(table):
        return " ".join(re.sub(r":\d+", "", table).split())

    assert without_ports(up.run(tmp_path, environment())) in without_ports(
        manual.listing("lab.md", "console")
    )
    assert job.run(tmp_path, environment()) == "beta-n1\n"
    sites = json.loads(command("status", "--json", "--data", "DIR").stdout)["sites"]
    alpha = sites[0]
    assert answers(alpha["port"])
    assert command("stop", "alpha", "--data", "DIR").stdout == "alpha is stopped.\n"
    rows = [line.split()[:3] for line in command("status", "--data", "DIR").stdout.splitlines()]
    assert rows[1] == ["alpha", "stopped", f"127.0.0.1:{alpha['port']}"]
    assert command("start", "alpha", "--data", "DIR").returncode == 0
    assert command("shell", "beta", "--data", "DIR", stdin="uname -n; exit 4").returncode == 4
    script = ["sh", "-c", 'echo $USER "$@"', "sh", "--", "--user"]
    for words in (
        ["beta", "--data", "DIR", "--user", "judge", "--", *script],
        ["--data", "DIR", "--user", "judge", "beta", "--", *script],
        ["--user", "judge", "beta", "--data", "DIR", "--", *script],
    ):
        assert command("shell", *words).stdout == "judge -- --user\n"
    assert command("down", "--data", "DIR").returncode == 0
    assert not answers(alpha["port"])
    assert "is not up" in command("start", "alpha", "--data", "DIR").stderr
    assert json.loads(command("up", "--json", "--data", "DIR").stdout)["sites"] == sites
    destroy.run(tmp_path, environment())
    assert not new_lab.folder.exists()


def test_only_the_front_end_of_a_private_site_reaches_the_others_even_after_a_restart(command, new_lab):
    require_sites(SiteSpec("beta", scheduler="slurm"))
    kinds = ["--public", "alpha", "--slurm", "beta", "--private", "beta", "--cpus", "1"]
    assert "private, at 198.18.2.1" in command("up", "--sites", "2", *kinds, "--data", "DIR").stdout
    call = ["python3", "-c", "import socket; socket.create_connection(('198.18.1.1', 22))"]
    assert new_lab.run("beta", call).returncode == 0
    new_lab.stop("alpha")
    new_lab.start("alpha")
    assert new_lab.run("beta", call).returncode == 0
    assert b"Network is unreachable" in new_lab.run("beta", call, node="beta-n1").stderr

    ask = ["python3", "-c", "import os; print(*os.sched_getaffinity(0))"]
    given = [new_lab.run("alpha", ask).stdout, new_lab.run("beta", ["srun", *ask], user="judge").stdout]
    assert [int(cpu) for cpu in given] == (sorted(os.sched_getaffinity(0)) * 2)[:2]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["up", "--sites", "0"], "--sites takes 1 to 12, not 0."),
        (["up", "--slurm", "omega"], "The lab has no site 'omega'; it has alpha, beta, gamma."),
        (["up", "--grid", "--sge", "beta"], "--grid sets every site's kind, so it can't go with --sge."),
        (["up", "--public", "beta", "--private", "beta"], "beta can't be both public and private."),
        (["up", "--cpus", "-1"], "A lab node has 1 or more CPUs"),
        (["stop", "alpha"], "There is no lab in"),
        (["shell", "alpha"], "is not up"),
    ],
)
def test_mistakes_get_one_line(command, words, message):
    result = command(*words, "--data", "DIR")
    assert result.returncode == 1
    assert message in result.stderr
    assert result.stderr.count("\n") == 1
