"""Starting, stopping, carrying on, and leaving nothing behind."""

import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from testbed.lab import MAX_SITES, Lab, LabError, SiteSpec, site_names
from tests.support.sites.lab import answers, lab_processes, processes, require_sites, sh
from tests.support.waiting import until

pytestmark = pytest.mark.slow

OWNER = """\
import sys
from testbed.lab import Lab, SiteSpec
Lab(sys.argv[1]).up([SiteSpec("alpha")])
print("up", flush=True)
sys.stdin.read()
"""


@pytest.fixture(params=["isolated", "plain"])
def mode(request, monkeypatch):
    if request.param == "plain":
        monkeypatch.setenv("GRIDCHALLENGE_LAB_MODE", "plain")
    else:
        require_sites()
    return request.param


@pytest.fixture
def start_owner(new_lab):
    def start():
        argv = [sys.executable, "-c", OWNER, new_lab.folder]
        owners.append(subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE))
        assert owners[-1].stdout.readline() == b"up\n"
        return owners[-1]

    owners = []
    yield start
    for owner in owners:
        owner.kill()
        owner.communicate()


def command_line(pid):
    return processes().get(pid, (0, ""))[1]


def test_a_lab_carries_on_with_its_ports_keys_and_accounts(new_lab):
    require_sites()
    first = new_lab.up([SiteSpec("alpha"), SiteSpec("beta")])
    sh(new_lab, "beta", "useradd -m ada; echo kept >~ada/file")
    new_lab.down()
    assert [site.running for site in new_lab.sites()] == [False, False]
    again = Lab(new_lab.folder).up([SiteSpec("gamma"), SiteSpec("beta"), SiteSpec("alpha")])
    assert again[:0:-1] == first
    assert sh(new_lab, "beta", "cat file", user="ada") == "kept"
    with pytest.raises(LabError, match="beta already exists"):
        new_lab.up([SiteSpec("beta", work_tmpfs_mb=1)])


def test_the_largest_lab_has_distinct_sites(new_lab):
    require_sites()
    sites = new_lab.up([SiteSpec(name) for name in site_names(MAX_SITES)])
    assert all(answers(site.port) for site in sites)
    assert len({site.host_key for site in sites}) == MAX_SITES
    uids = [uid for site in sites for uid in range(site.uid_range[0], site.uid_range[1] + 1)]
    assert len(set(uids)) == len(uids)
    assert max(uids) < 65534
    with pytest.raises(LabError, match="up to 12 sites"):
        new_lab.up([SiteSpec("extra")])


def test_one_site_stops_and_starts_with_a_changed_host_key(new_lab, ssh_client):
    require_sites()
    alpha, beta = new_lab.up([SiteSpec("alpha"), SiteSpec("beta")])
    new_lab.authorize_judge("alpha", ssh_client.public_key)
    sh(new_lab, "alpha", "cd /etc/ssh; rm ssh_host_*; ssh-keygen -q -t ed25519 -N '' -f ssh_host_ed25519_key")
    new_lab.stop("alpha")
    assert (answers(alpha.port), answers(beta.port)) == (False, True)
    assert [site.running for site in new_lab.sites()] == [False, True]
    with pytest.raises(LabError, match="alpha is stopped"):
        new_lab.run("alpha", ["true"])
    new_lab.start("alpha")
    assert "Host key verification failed" in ssh_client.ssh(alpha, "judge", "true").stderr
    assert ssh_client.ssh(new_lab.sites()[0], "judge", "true").returncode == 0


@pytest.mark.parametrize("victim", ["owner", "supervisor", "server"])
def test_kill_9_leaves_nothing(mode, victim, new_lab, start_owner, ssh_client):
    owner = start_owner()
    new_lab.stop("alpha")
    new_lab.start("alpha")  # By a process that is not the owner.
    [site] = new_lab.sites()
    new_lab.authorize_judge("alpha", ssh_client.public_key)
    # Without namespaces, only the supervisor can find a detached run.
    if (mode, victim) != ("plain", "supervisor"):
        assert ssh_client.ssh(site, site.judge_user, "setsid -f sleep 8765 >/dev/null 2>&1").returncode == 0
        until(lambda: any("8765" in command_line(pid) for pid in lab_processes(new_lab)))
    pids = lab_processes(new_lab)
    server = next(pid for pid in pids[1:] if "supervisor" in command_line(pid))
    os.kill({"owner": owner.pid, "supervisor": pids[0], "server": server}[victim], signal.SIGKILL)
    until(lambda: not set(pids) & set(processes()))
    assert not answers(site.port)
    assert str(new_lab.folder) not in Path("/proc/self/mountinfo").read_text()
    assert new_lab.up([SiteSpec("alpha")]) == [site]


def test_sshd_ends_when_every_python_process_is_killed_at_once(mode, new_lab):
    [site] = new_lab.up([SiteSpec("alpha")])
    supervisor_and_server = lab_processes(new_lab)[:2]
    for pid in supervisor_and_server:
        os.kill(pid, signal.SIGSTOP)
    for pid in reversed(supervisor_and_server):
        os.kill(pid, signal.SIGKILL)
    until(lambda: not answers(site.port))


def test_a_new_owner_can_start_right_after_the_old_one_is_killed(mode, new_lab, start_owner):
    owner = start_owner()
    owner.kill()
    owner.wait()
    [site] = new_lab.up([SiteSpec("alpha")])
    assert answers(site.port)


def test_a_detached_lab_ends_with_a_process_that_takes_it_over(mode, new_lab, start_owner):
    [site] = new_lab.up([SiteSpec("alpha")], detach=True)
    start_owner().kill()
    until(lambda: not lab_processes(new_lab))
    assert not answers(site.port)


def test_down_returns_when_all_is_gone_and_destroy_spares_other_files(mode, new_lab):
    with new_lab:
        new_lab.up([SiteSpec("alpha")])
        pids = lab_processes(new_lab)
        assert len(pids) >= 3
    assert not set(pids[1:]) & set(processes())
    (new_lab.folder / "notes.txt").write_text("mine")
    new_lab.destroy()
    assert os.listdir(new_lab.folder) == ["notes.txt"]


def test_a_taken_port_is_named_and_nothing_keeps_running(mode, new_lab):
    [site] = new_lab.up([SiteSpec("alpha")])
    new_lab.down()
    with (
        socket.create_server(("127.0.0.1", site.port)),
        pytest.raises(LabError, match=rf"alpha did not start.*{site.port}: Address already in use"),
    ):
        new_lab.up([SiteSpec("alpha")], detach=True)
    until(lambda: not lab_processes(new_lab))
    assert new_lab.up([SiteSpec("alpha")]) == [site]
