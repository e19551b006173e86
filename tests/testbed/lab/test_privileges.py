"""The lab as an ordinary user meets it: rootless, through sudo, in a container, and without sshd.

The user's machine is itself a lab site, so their account, subuids and sudo rule never touch this machine.
"""

import importlib.util
import io
import json
import shlex
import sys
import tarfile
from pathlib import Path

import pytest

from testbed.lab import Lab, LabSite, SiteSpec, detect
from tests.support.paths import CHECKOUT
from tests.support.sites.lab import COMMAND_LINE, answers, require, require_sites, sh
from tests.support.waiting import until

pytestmark = pytest.mark.slow

SOURCES = ["accounts/__init__.py", "accounts/formats/terminal.py", "testbed/__init__.py", "testbed/lab"]
SOURCES += ["portal/__init__.py", "portal/server/__init__.py", "portal/server/errors.py"]
SOURCES += [
    f"portal/cli/{name}.py" for name in ("__init__", "admin/__init__", "admin/lab", "options", "output")
]
CONTAINER = "setpriv --bounding-set -sys_admin --no-new-privs"
DETECT = "from testbed.lab import detect; import json; print(json.dumps(vars(detect())))"
OWN_UNTIL_KILLED = """\
import os
from testbed.lab import Lab, SiteSpec
lab = Lab("demo-data/lab", sudo={sudo})
lab.up([SiteSpec("alpha")])
lab.stop("alpha")
lab.start("alpha")
os.kill(os.getpid(), 9)
"""
GLOBUS_JOB = """\
from testbed.lab import Lab, SiteSpec
with Lab("demo-data/lab") as lab:
    [site] = lab.up([SiteSpec("alpha", gatekeeper=True)])
    credential = lab.authority().issue("Ada")
    lab.put("alpha", "/etc/grid-security/grid-mapfile", f'"{credential.subject}" judge\\n'.encode())
    job = ["globus-job-run", site.gatekeeper, "/usr/bin/id", "-un"]
    print(lab.run_with_proxy("alpha", credential, job).stdout.decode())
"""
WHEN_IN_FOREGROUND = "until ps -o stat= $$ | grep -q +; do :; done; echo $((6 * 7)) in front; exec sleep 600"
# Type each answer on a terminal once its prompt has appeared.
AT_A_TERMINAL = """\
import json, os, pty, sys
pid, terminal = pty.fork()
if not pid:
    os.execvp(sys.argv[2], sys.argv[2:])
script, screen = json.loads(sys.argv[1]), ""
try:
    while text := os.read(terminal, 4096).decode():
        print(text, end="")
        screen += text
        if script and script[0][0] in screen:
            screen = ""
            os.write(terminal, script.pop(0)[1].encode())
except OSError:
    pass
sys.exit(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
"""


class Machine:
    """A Debian machine with one user, who has the lab's sources in a private home."""

    def __init__(self, lab):
        self.lab = lab
        self.root("useradd -m -s /bin/bash pat; chmod 700 ~pat; echo pat:secret | chpasswd")
        self.install({name: CHECKOUT / name for name in SOURCES})
        launcher = f'#!/bin/sh\nexec python3 -c {shlex.quote(COMMAND_LINE)} "$@"\n'
        lab.put("machine", "/usr/local/bin/gridchallenge", launcher.encode(), mode=0o755)

    def install(self, paths):
        archive = io.BytesIO()
        with tarfile.open(fileobj=archive, mode="w") as tar:
            for name, path in paths.items():
                tar.add(path, name, filter=lambda member: None if "__pycache__" in member.name else member)
        self.user("tar x", input=archive.getvalue())

    def root(self, script):
        return sh(self.lab, "machine", script)

    def user(self, script, **options):
        return sh(self.lab, "machine", script, user="pat", **options)

    def attempt(self, *argv):
        return self.lab.run("machine", argv, user="pat", timeout=240)

    def type(self, command, *prompts_and_answers):
        argv = ["python3", "-c", AT_A_TERMINAL, json.dumps(prompts_and_answers), *command.split()]
        return self.user(shlex.join(argv))

    def detect(self, prefix="runuser -u pat --"):
        return json.loads(self.root(f"cd ~pat; {prefix} python3 -B -c '{DETECT}'"))

    def sites(self):
        return [LabSite(**site) for site in json.loads(self.user("gridchallenge lab status --json"))["sites"]]

    def give_subuids(self):
        require(detect().mode == "root", "handing out subordinate uids needs root")
        self.root("echo pat:1000000:65536 | tee /etc/subuid /etc/subgid")

    def snapshot(self):
        """Its processes, mounts and accounts."""
        names = "cat /proc/[0-9]*/comm 2>/dev/null | grep -vx 'cat\\|grep\\|sort\\|sh' | sort"
        return self.root(f"{names}; cat /proc/mounts /etc/passwd /etc/shadow /etc/group")


@pytest.fixture
def machine(tmp_path):
    require_sites()
    lab = Lab(tmp_path / "outer")
    lab.up([SiteSpec("machine")])
    yield Machine(lab)
    lab.destroy()


def check_separate_sites(machine, ssh_client):
    machine.user("gridchallenge lab shell alpha -- useradd -m ada")
    machine.user(
        "gridchallenge lab shell alpha -- tee /etc/ssh/keys/ada", input=ssh_client.public_key.encode()
    )
    rule = b"ada ALL=(root) NOPASSWD: /usr/bin/id\n"
    machine.user("gridchallenge lab shell alpha -- install -m 440 /dev/stdin /etc/sudoers.d/ada", input=rule)
    site = machine.sites()[0]
    script = "id -un; sudo -n id -un; bwrap --unshare-all --ro-bind / / --proc /proc uname -n"
    result = ssh_client.ssh(site, "ada", script)
    assert result.stdout.split() == ["ada", "root", "alpha"], result.stderr
    machine.user(f"gridchallenge lab shell beta --user judge -- flock {site.machine_lock} true")
    assert machine.attempt("gridchallenge", "lab", "shell", "beta", "--", "id", "ada").returncode == 1


def test_rootless(machine, ssh_client):
    machine.give_subuids()
    before = machine.snapshot()
    assert machine.detect()["mode"] == "rootless"
    machine.user("umask 077; gridchallenge lab up --sites 2")
    check_separate_sites(machine, ssh_client)
    screen = machine.type(
        "gridchallenge lab shell alpha",
        # The job speaks only once it has the terminal, so Ctrl-C can't come too early and be lost.
        ("# ", f"sh -c {shlex.quote(WHEN_IN_FOREGROUND)} & fg\n"),
        ("42 in front", "\x03"),
        ("# ", "tty; exit\n"),
    )
    assert "/dev/pts/" in screen
    machine.user("gridchallenge lab down; gridchallenge lab up; gridchallenge lab shell alpha -- id ada")
    machine.user("gridchallenge lab down --destroy; test ! -e demo-data/lab")
    until(lambda: machine.snapshot() == before)


def test_rootless_slurm_with_accounting(machine):
    require_sites(SiteSpec("alpha", scheduler="slurm", accounting=True))
    machine.give_subuids()
    probe = "from testbed.lab import detection; print(detection.why_no_network_between_sites())"
    assert machine.user("python3 -", input=probe.encode()) == ""
    machine.user("gridchallenge lab up --sites 1 --accounting alpha --private alpha --cpus 1")
    assert answers(machine.sites()[0].port)
    job = "srun --exclusive bwrap --unshare-all --ro-bind / / --proc /proc uname -n"
    assert machine.user(f"gridchallenge lab shell alpha --user judge -- {job}") == "alpha-n1"


def test_rootless_gatekeeper(machine):
    require_sites(SiteSpec("alpha", gatekeeper=True))
    machine.give_subuids()
    same_python = machine.user("python3 -V").startswith("Python {}.{}.".format(*sys.version_info))
    require(same_python, "lending cryptography to the system's Python needs the same version")
    package = Path(importlib.util.find_spec("cryptography").origin).parent
    backend = Path(importlib.util.find_spec("_cffi_backend").origin)
    machine.install({package.name: package, backend.name: backend})
    assert machine.user("python3 -", input=GLOBUS_JOB.encode()) == "judge"


def test_sudo_asks_once_and_is_for_the_lab_alone(machine, ssh_client):
    machine.root("usermod -aG sudo pat; echo 'Defaults use_pty' >>/etc/sudoers")
    before = machine.snapshot()
    support = machine.detect()
    assert (support["mode"], support["sudo_would_help"]) == ("plain", True)
    assert "subordinate ids for pat" in support["reason"]
    password = ("for sudo to run the lab: ", "secret\n")
    machine.type("gridchallenge lab up --sites 2 --sudo", password)
    check_separate_sites(machine, ssh_client)
    machine.user("gridchallenge lab stop alpha; gridchallenge lab start alpha; gridchallenge lab down")
    assert machine.user("find . -path ./demo-data/lab -prune -o ! -user pat -print") == ""
    machine.type("gridchallenge lab down --destroy", password)
    machine.user("test ! -e demo-data/lab")
    until(lambda: machine.snapshot() == before)


def test_when_sudo_is_refused_the_same_folder_falls_back_to_plain(machine, ssh_client):
    refused = machine.attempt("gridchallenge", "lab", "up", "--sudo")
    assert refused.stderr.startswith(b"Can't run the lab with sudo: sudo:")
    result = machine.attempt("gridchallenge", "lab", "up")
    assert b"not isolated" in result.stderr
    assert b"--sudo" in result.stderr
    [site] = machine.sites()
    authorize = "from testbed.lab import Lab; Lab('demo-data/lab').authorize_judge('alpha', input())"
    machine.user(shlex.join(["python3", "-c", authorize]), input=ssh_client.public_key.encode())
    assert ssh_client.ssh(site, site.judge_user, "id -un").stdout == "pat\n"
    machine.user("test ! -e .ssh")


@pytest.mark.parametrize("mode", ["rootless", "sudo", "plain"])
def test_kill_9_leaves_nothing(machine, mode):
    if mode == "rootless":
        machine.give_subuids()
    machine.root("echo 'pat ALL=(ALL) NOPASSWD: ALL' >>/etc/sudoers")
    before = machine.snapshot()
    result = machine.attempt("python3", "-c", OWN_UNTIL_KILLED.format(sudo=mode == "sudo"))
    assert result.returncode == -9, result.stderr
    assert json.loads(machine.user("cat demo-data/lab/lab.json"))["privilege"] == mode
    until(lambda: machine.snapshot() == before)


def test_a_container_gets_one_plain_site_and_no_offer_of_sudo(machine):
    machine.give_subuids()
    for prefix in (CONTAINER, f"{CONTAINER} --reuid pat --regid pat --clear-groups"):
        support = machine.detect(prefix)
        assert (support["mode"], support["sudo_would_help"]) == ("plain", False)
        assert "refuses namespaces" in support["reason"]
        data = machine.root(f"{prefix} mktemp -d")
        output = machine.root(f"cd ~pat; {prefix} gridchallenge lab up --json --data {data}")
        [site] = json.loads(output)["sites"]
        assert not site["isolated"]
        assert answers(site["port"])


def test_missing_packages_are_named(machine):
    machine.root("mount -t tmpfs empty /usr/sbin")
    assert machine.detect("")["mode"] == "none"
    result = machine.attempt("gridchallenge", "lab", "up")
    assert result.stderr == b"The lab needs these packages: openssh-server.\n"


def test_a_lab_does_not_change_hands(machine):
    machine.give_subuids()
    machine.user("gridchallenge lab up --sites 1; gridchallenge lab down")
    machine.root("rm /etc/subuid")
    result = machine.attempt("gridchallenge", "lab", "up")
    assert b"was made with subordinate uids, and can't start that way now" in result.stderr
    assert b"/etc/subuid" in result.stderr
