"""A lab site with the agent on it, driven as the portal and the site's administrator drive it."""

import base64
import hashlib
import json
import re
import shlex
import subprocess

from testbed.connection import zipapps
from tests.support.sites.lab import Client, sh

INSTALLATION = "5d0c1b0e-7c0f-4f0e-9d57-3f6f1f0f8a11"
PYZ = "/root/gridchallenge-agent.pyz"
PROGRAM = "/usr/local/sbin/gridchallenge-agent"
POLICY = "/etc/gridchallenge/policy.ini"
RECORD = "/var/lib/gridchallenge-agent/record.json"
GRID_MAPFILE = "/etc/grid-security/grid-mapfile"


def made_up_key(seed):
    blob = b"\0\0\0\x0bssh-ed25519\0\0\0\x20" + hashlib.sha256(seed.encode()).digest()
    return f"ssh-ed25519 {base64.b64encode(blob).decode()}"


def bare(client):
    return " ".join(client.public_key.split()[:2])


def account(name, state="active", keys=None, subjects=None):
    keys = [made_up_key(name)] if keys is None else keys
    subjects = [f"/O=Grid/CN={name}"] if subjects is None else subjects
    subjects = [{"dn": dn} if isinstance(dn, str) else dn for dn in subjects]
    return {"name": name, "state": state, "keys": keys, "subjects": subjects}


def actions(reply, **matching):
    return [c["action"] for c in reply["changes"] if matching.items() <= c.items()]


def states(reply):
    return {name: result["state"] for name, result in reply["accounts"].items()}


class Site:
    python = "python3"

    def __init__(self, lab, info, folder):
        self.lab, self.info, self.name, self.folder = lab, info, info.name, folder
        self.generation, self._last = 0, None
        self.portal, self.person = self.new_client("portal"), self.new_client("person")
        lab.put(self.name, PYZ, zipapps.build("agent"))

    def new_client(self, name):
        (self.folder / name).mkdir()
        return Client(self.folder / name)

    def command(self, *arguments):
        result = self.lab.run(self.name, [self.python, PYZ, *arguments], timeout=240)
        return result.returncode, (result.stdout + result.stderr).decode()

    def try_install(self, *arguments):
        uids = "{}-{}".format(*self.info.uid_range)
        required = ["--installation", INSTALLATION, "--portal-key", bare(self.portal), "--uid-range", uids]
        return self.command("install", *required, *arguments)

    def install(self, *arguments):
        status, output = self.try_install(*arguments)
        assert status == 0, output
        return output

    def sh(self, script, **options):
        return sh(self.lab, self.name, script, **options)

    def succeeds(self, script, **options):
        return self.lab.run(self.name, ["sh", "-ec", script], timeout=240, **options).returncode == 0

    def read(self, path):
        result = self.lab.run(self.name, ["cat", path], timeout=240)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def put(self, path, content, mode=0o644):
        self.lab.put(self.name, path, content if isinstance(content, bytes) else content.encode(), mode)

    def set_policy(self, **options):
        text = self.read(POLICY).decode()
        for name, value in options.items():
            line = f"{name} = {value}".replace("\\", r"\\")
            text, found = re.subn(rf"(?m)^(# )?{name} =.*$", line, text)
            assert found == 1, name
        self.put(POLICY, text)

    def configure_sshd(self, text):
        self.put("/etc/ssh/sshd_config.d/test.conf", text + "\n")
        self.sh("lab-service sshd restart")

    def snapshot(self):
        """The content, owner and mode of everything that the agent could change, and its record."""
        places = "/etc /home /var/lib/gridchallenge-agent ! -name '*lock'"
        return self.sh(f"find {places} -printf '%p %U %G %m\\n' -type f -exec cksum {{}} + | sort")

    def request(self, verb, **fields):
        return {
            "version": 1,
            "installation": INSTALLATION,
            "generation": self.generation,
            "verb": verb,
        } | fields

    def send(self, request):
        data = request if isinstance(request, bytes) else json.dumps(request).encode()
        result = self.lab.run(self.name, [PROGRAM], input=data, timeout=240)
        assert (result.returncode, result.stderr) == (0, b"")
        return json.loads(result.stdout)

    def ask(self, verb, **fields):
        reply = self.send(self.request(verb, **fields))
        assert reply["ok"], reply
        return reply

    def refusal(self, verb, **fields):
        reply = self.send(self.request(verb, **fields))
        assert not reply["ok"], reply
        return reply["error"]

    def advance(self, wanted):
        if wanted != self._last:
            self.generation, self._last = self.generation + 1, wanted

    def plan(self, *accounts):
        self.advance(accounts)
        return self.ask("plan", accounts=accounts)

    def apply(self, *accounts, **fields):
        self.advance(accounts)
        return self.ask("apply", accounts=accounts, **fields)

    def teardown(self, *names):
        self.advance(names)
        return self.ask("teardown", names=names)

    def preflight(self):
        return {check["check"]: check for check in self.ask("hello", preflight=True)["preflight"]}

    def ada(self, state="active", **fields):
        """An account that `self.person` can log in to."""
        return account("gc-ada", state, **{"keys": [bare(self.person)]} | fields)

    def can_log_in(self, name="gc-ada", client=None):
        return (client or self.person).ssh(self.info, name, "id -un").stdout == f"{name}\n"

    def ssh_argv(self, client, user):
        (client.folder / "pinned").write_text(
            "".join(f"* {key}\n" for key in self.info.host_key.splitlines())
        )
        options = f"-F none -T -o BatchMode=yes -o IdentitiesOnly=yes -p {self.info.port} -l {user}".split()
        known_hosts = f"UserKnownHostsFile={shlex.quote(str(client.folder / 'pinned'))}"
        return ["ssh", *options, "-o", known_hosts, "-i", str(client.folder / "key"), self.info.host]

    def over_ssh(self, request, user="root", command="", client=None):
        argv = [*self.ssh_argv(client or self.portal, user), command]
        return subprocess.run(argv, input=json.dumps(request), capture_output=True, text=True, timeout=240)
