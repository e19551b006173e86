"""What a fork site looks like from inside and over SSH."""

import subprocess
from pathlib import Path

import pytest

from testbed.lab import Lab, LabError, SiteSpec
from tests.support.sites.lab import answers, require_sites, sh
from tests.support.waiting import until

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    require_sites()
    lab = Lab(tmp_path_factory.mktemp("sites") / ("a long name, 100% 'quoted' \"é\" \\ $HOME " * 4) / "lab")
    lab.up([SiteSpec("alpha"), SiteSpec("beta", work_tmpfs_mb=2)])
    yield lab
    lab.destroy()


def test_the_judge_logs_in_and_compiles_in_a_sandbox(lab, ssh_client):
    alpha = lab.sites()[0]
    assert "Permission denied" in ssh_client.ssh(alpha, alpha.judge_user, "true").stderr
    for _ in range(2):
        lab.authorize_judge("alpha", ssh_client.public_key)
    assert sh(lab, "alpha", "cat ~judge/.ssh/authorized_keys").count(ssh_client.public_key.strip()) == 1
    script = f"""cd {alpha.work_dir} && echo 'int main() {{ return 7; }}' >a.c
        bwrap --unshare-all --ro-bind / / --bind . "$PWD" --proc /proc --dev /dev --tmpfs /tmp gcc a.c
        ./a.out; echo $? $(uname -n) $(stat -c %a:%U .) $({alpha.python} -c 'print(6 * 7)')"""
    assert ssh_client.ssh(alpha, alpha.judge_user, script).stdout == "7 alpha 700:judge 42\n"
    assert ssh_client.ssh(alpha, alpha.judge_user, "tty", "-tt").stdout.startswith("/dev/pts/")


def test_accounts_are_real_and_stay_in_their_site(lab, ssh_client):
    alpha, beta = lab.sites()
    lab.put("alpha", "/etc/ssh/keys/root", ssh_client.public_key.encode())
    made = ssh_client.ssh(alpha, "root", f"useradd -m -u {alpha.uid_range[1]} lab-test-ada")
    assert made.returncode == 0, made.stderr
    lab.put("alpha", "/etc/ssh/keys/lab-test-ada", ssh_client.public_key.encode())
    assert ssh_client.ssh(alpha, "lab-test-ada", "id -u").stdout == f"{alpha.uid_range[1]}\n"
    assert lab.run("beta", ["id", "lab-test-ada"]).returncode == 1
    assert "lab-test-ada" not in Path("/etc/passwd").read_text()
    assert not Path("/home/lab-test-ada").exists()
    assert alpha.uid_range[1] < int(sh(lab, "beta", "id -u judge")) < beta.uid_range[0]


def test_a_site_has_none_of_this_machines_people_or_secrets(lab):
    assert sh(lab, "beta", "awk -F: '$3 >= 1000 { print $1 }' /etc/passwd").split() == ["nobody", "judge"]
    private = sh(lab, "beta", "cd /etc && find . -type f ! -perm -o+r ! -name '.pwd.lock'").split()
    assert set(private) == {"./shadow", "./gshadow", "./sudoers", "./ssh/ssh_host_ed25519_key"}


def test_only_usr_local_is_writable_and_it_is_private(lab):
    lab.put("alpha", "/usr/local/sbin/lab-test-hello", b"#!/bin/sh\necho hello\n", mode=0o755)
    assert sh(lab, "alpha", "lab-test-hello") == "hello"
    assert lab.run("beta", ["lab-test-hello"]).returncode == 127
    assert not Path("/usr/local/sbin/lab-test-hello").exists()
    assert "ro" in sh(lab, "alpha", "findmnt -no OPTIONS /usr").split(",")


def test_sudo_rules_work_and_are_logged(lab):
    lab.put("alpha", "/etc/sudoers.d/judge", b"judge ALL=(root) NOPASSWD: /usr/bin/id\n", mode=0o440)
    assert sh(lab, "alpha", "sudo -n id -u", user="judge") == "0"
    assert lab.run("beta", ["sudo", "-n", "id"], user="judge").returncode == 1
    until(lambda: b"COMMAND=/usr/bin/id" in lab.run("alpha", ["cat", "/var/log/syslog"]).stdout)


def test_all_judges_and_only_judges_share_the_machine_lock(lab):
    lock = lab.sites()[0].machine_lock
    sh(lab, "alpha", f"exec 9>>{lock}; flock 9; sleep 600 & echo $! >holder", user="judge")
    assert lab.run("beta", ["flock", "-n", "-E", "75", lock, "true"], user="judge").returncode == 75
    sh(lab, "alpha", "kill $(cat holder)", user="judge")
    sh(lab, "beta", f"flock {lock} true", user="judge")
    assert b"Permission denied" in lab.run("beta", ["cat", lock], user="nobody").stderr


def test_a_small_work_disk_fills_up(lab):
    fill = ["sh", "-c", "head -c 3M /dev/zero >/work/judge/big"]
    assert b"No space left" in lab.run("beta", fill, user="judge").stderr
    assert lab.run("alpha", fill, user="judge").returncode == 0


def test_sshd_listens_on_loopback_only_and_can_be_stopped(lab):
    port = lab.sites()[0].port
    tables = [path.read_text() for path in Path("/proc/net").glob("tcp*")]
    rows = [line.split() for table in tables for line in table.splitlines()]
    listening = [row[1] for row in rows if row[3] == "0A" and row[1].endswith(f":{port:04X}")]
    assert listening == [f"0100007F:{port:04X}"]
    sh(lab, "alpha", "lab-service sshd stop; lab-service sshd stop")
    assert not answers(port)
    assert lab.run("alpha", ["lab-service", "sshd", "status"]).returncode == 3
    sh(lab, "alpha", "lab-service sshd start; lab-service sshd start")
    assert answers(port)
    assert b"does not run Slurm" in lab.run("alpha", ["lab-service", "slurmd", "start"]).stderr


def test_run_passes_bytes_and_status_through(lab):
    data = bytes(range(256)) * 20_000
    result = lab.run("alpha", ["sh", "-c", "tee /dev/stderr; exit 3"], input=data, user="judge")
    assert (result.returncode, result.stdout == data, result.stderr == data) == (3, True, True)
    assert lab.run("alpha", ["printf", "%s|", "a b", "", "$x", "--", "é"]).stdout.decode() == "a b||$x|--|é|"
    assert lab.run("alpha", ["sh", "-c", "kill -9 $$"]).returncode == -9


def test_a_late_command_is_ended(lab):
    with pytest.raises(subprocess.TimeoutExpired):
        lab.run("alpha", ["sh", "-c", "sleep 7654 & sleep 7654"], timeout=1)
    until(lambda: "7654" not in sh(lab, "alpha", "cat /proc/[0-9]*/cmdline 2>&1 || true"))


def test_mistakes_are_named(lab):
    with pytest.raises(LabError, match="no site 'gamma'"):
        lab.run("gamma", ["true"])
    with pytest.raises(LabError, match="no node 'n9'"):
        lab.run("alpha", ["true"], node="n9")
    with pytest.raises(LabError, match="list of one or more words"):
        lab.run("alpha", "id -u")
    with pytest.raises(LabError, match="Can't write /etc on alpha"):
        lab.put("alpha", "/etc", b"")
    with pytest.raises(LabError, match="one line"):
        lab.authorize_judge("alpha", "ssh-ed25519 AAAA\nssh-ed25519 BBBB")
    assert b"no account eve" in lab.run("alpha", ["true"], user="eve").stderr
