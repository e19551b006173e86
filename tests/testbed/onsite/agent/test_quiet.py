"""While the judge holds a pause, participants' busy processes stand still. Then they go on."""

import json
import shlex
import subprocess

import pytest

from testbed.lab import SiteSpec
from testbed.onsite.agent.quiet import watcher
from tests.support.sites import busy_programs
from tests.support.sites.agent import POLICY, PROGRAM, Site, account, bare
from tests.support.sites.busy_programs import detached
from tests.support.sites.lab import require_sites
from tests.support.sites.rig import running_lab
from tests.support.waiting import until

pytestmark = pytest.mark.slow

USERS = ("judge", "gc-ada", "gc-bob", "local")
WATCHERS = "-u root -f '^[^ ]*python.*gridchallenge-watcher'"


def prepare(site):
    site.install("--judge", "judge", "--judge-key", bare(site.portal))
    site.sh(busy_programs.BUILD, input=busy_programs.SOURCE.encode())
    site.apply(site.ada(), account("gc-bob", keys=[bare(site.person)]))


@pytest.fixture(scope="module")
def shared_site(tmp_path_factory):
    folder, spec = tmp_path_factory.mktemp("quiet"), SiteSpec("alpha")
    require_sites(spec)
    with running_lab(folder, spec) as lab:
        site = Site(lab, lab.sites()[0], folder)
        prepare(site)
        site.sh(f"cp {POLICY} /root/policy.ini; useradd -m local")
        yield site


@pytest.fixture
def site(shared_site):
    assert shared_site.ask("quiet")["unwatched"] == []
    yield shared_site
    # What is left running would get its account halted in the next test, before that has started anything.
    for user in USERS:  # The shell's own kill: the program takes -1 for a signal.
        shared_site.sh(f"setpriv --reuid {user} sh -c 'kill -s KILL -- -1' || :")
    until(lambda: not shared_site.succeeds(f"pgrep -U {','.join(USERS)} -r R,S,D,T,t"))
    shared_site.sh(f"rm -f /tmp/*.count /etc/gridchallenge/pause; cp /root/policy.ini {POLICY}")


@pytest.fixture
def counters(site):
    return busy_programs.Counters(site.sh)


def over_ssh(site, command, user="gc-ada", **options):
    done = site.person.ssh(site.info, user, command, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def timed_run(site, user="judge", **where):
    return busy_programs.timed_run(site.lab, site.name, user, **where)


def test_busy_processes_are_paused_and_nothing_else_is(site, counters):
    loops = [f"loop{number}" for number in range(4)]
    over_ssh(site, "".join(detached(f"spin /tmp/{name}.count") for name in loops))
    site.sh(detached("spin /tmp/local.count"), user="local")
    counters.await_moving(*loops, "local")
    with timed_run(site):
        counters.await_still(*loops)
        counters.await_moving("local")
        counters.stop("local")
        assert over_ssh(site, "ls -d /tmp") == "/tmp\n"
        over_ssh(site, "pkill -CONT spin; pkill -KILL -f '^spin.*loop3'")
        until(lambda: not site.succeeds("ps -u gc-ada -o stat= | grep Z"))
        before = counters.read(loops)
        site.ask("quiet")  # A renewal replaces the watcher, and leaves the pause as it is.
        assert not counters.moving(*loops, seconds=1)
        assert counters.read(loops) == before
    counters.await_moving(*loops[:3])
    until(lambda: site.sh(f"pgrep -c {WATCHERS}") == "1")


def test_a_job_in_the_foreground_of_a_terminal_notices_nothing(site, counters):
    argv = site.ssh_argv(site.person, "gc-ada")
    argv[argv.index("-T")] = "-tt"
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as terminal:
        terminal.stdin.write('spin /tmp/loop.count; echo "status $?"; exit\n')
        terminal.stdin.flush()
        counters.await_moving("loop")
        with timed_run(site):
            counters.await_still("loop")
        counters.await_moving("loop")
        counters.stop("loop")
        shown = terminal.communicate(timeout=60)[0]
    assert "status 0" in shown
    assert "Stopped" not in shown


@pytest.mark.parametrize(
    "command",
    [
        "spin /tmp/loop.count",
        "sh -c 'spin /tmp/loop.count & while kill -CONT $!; do sleep 0.02; done'",
        "sh -c 'while :; do spin /tmp/loop.count brief; done'",
        "spin /tmp/loop.count forks",
        "gdb -batch -ex run --args spin /tmp/loop.count",
    ],
)
def test_what_starts_during_a_pause_is_paused_too(site, counters, command):
    if command.startswith("gdb"):  # It is busy itself while it starts.
        over_ssh(site, detached(command))
        counters.await_moving("loop")
    with timed_run(site):
        if not command.startswith("gdb"):
            over_ssh(site, detached(command))
        counters.await_still("loop")
        assert over_ssh(site, "echo usable", "gc-bob") == "usable\n"
        assert not counters.moving("loop")
    counters.await_moving("loop")


@pytest.mark.parametrize(
    "ending",
    [
        f"pkill -KILL -o {WATCHERS}",
        f"touch -d '-{watcher.LEASE_SECONDS} seconds' {watcher.TERMS}",  # The portal has fallen silent.
        "touch /etc/gridchallenge/pause",
        f"sed -i '/^verbs/s/quiet//' {POLICY}",
    ],
)
def test_a_pause_ends_while_the_judge_still_holds_it(site, counters, ending):
    until(lambda: site.sh(f"pgrep -c {WATCHERS}") == "1")
    over_ssh(site, detached("spin /tmp/loop.count"))
    with timed_run(site):
        counters.await_still("loop")
        site.sh(ending)
        counters.await_moving("loop")
        until(lambda: not site.succeeds(f"pgrep {WATCHERS}"))


def test_only_the_judge_can_pause_and_only_the_agents_own_accounts(site, counters):
    over_ssh(site, detached("spin /tmp/ada.count"))
    over_ssh(site, detached("spin /tmp/bob.count"), "gc-bob")
    with timed_run(site, "gc-bob"):
        assert counters.moving("ada", seconds=1)
    site.sh("sed -i 's/^gc-bob:/somebody:/' /etc/passwd")  # The site has given the uid to a user of its own.
    with timed_run(site):
        counters.await_still("ada")
        counters.await_moving("bob")
    site.sh("sed -i 's/^somebody:/gc-bob:/' /etc/passwd")
    site.set_policy(verbs="plan apply")
    assert site.refusal("quiet")["code"] == "forbidden"


def test_a_suspension_ends_paused_processes(site, counters):
    over_ssh(site, detached("spin /tmp/loop.count"))
    with timed_run(site):
        counters.await_still("loop")
        assert site.apply(site.ada("suspended"))["accounts"]["gc-ada"]["state"] == "suspended"
        assert not site.succeeds("pgrep -u gc-ada -r R,S,D,T,t")
    site.apply(site.ada())


def test_a_self_test_that_a_pause_holds_up_has_not_failed(site):
    site.put("/usr/local/bin/cc", "#!/bin/sh\nexec spin /tmp/loop.count\n", 0o755)
    impatient = (
        f"import sys; sys.path[0] = {PROGRAM!r}; from agent import __main__;"
        "from agent.accounts import selftest; selftest.SECONDS = 2; __main__.main()"
    )
    request = json.dumps(site.request("selftest", names=["gc-ada"])).encode()
    with timed_run(site):
        reply = json.loads(site.sh(shlex.join(["python3", "-c", impatient]), input=request))
    site.sh("rm /usr/local/bin/cc")
    assert reply["error"]["code"] == "busy"
    assert site.ask("selftest", names=["gc-ada"])["selftests"]["gc-ada"]["ok"]


def test_a_compute_node_is_kept_quiet_through_the_on_node_hook(start_site):
    site = start_site(scheduler="slurm")
    prepare(site)
    (node,) = site.info.nodes
    counters = busy_programs.Counters(lambda script: site.sh(script, node=node))
    assert site.ask("quiet", nodes=[node, "not-the-sites"])["unwatched"] == []
    over_ssh(site, detached("spin /tmp/loop.count"), node=node)
    with timed_run(site, node=node):
        counters.await_still("loop")
    counters.await_moving("loop")
    counters.stop("loop")
    site.set_policy(on_node="")
    assert site.ask("quiet", nodes=[node, "not-the-sites"])["unwatched"] == [
        f"On {node}: the site's policy has no on_node hook."
    ]
