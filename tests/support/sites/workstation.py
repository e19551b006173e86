"""A participant's own computer, with the real command, a real portal, and an account on a lab site."""

import contextlib
import os
import pty
import select
import subprocess
import sys
import termios

from accounts.people import tokens
from testbed.provisioning import interactive_policy
from tests.support import factories
from tests.support.portal import environment
from tests.support.sites import rig
from tests.support.waiting import until

USER = "ada"


class Desk:
    def __init__(self, lab, name, event, url, folder):
        self.lab, self.name, self.key = lab, name, folder / "my key"
        self.folder, self.temporary = folder / "my work", folder / "t"
        self.folder.mkdir()
        self.temporary.mkdir()
        self.site = rig.enrol(lab, name, event, preamble="export FROM_PREAMBLE=yes; echo noise")
        self.nodes = self.site.node_names
        rig.root(lab, name, f"id {USER} || useradd -m -s /bin/bash -p '*' {USER}")
        lab.put(name, f"/etc/ssh/keys/{USER}", factories.ssh_key(self.key).encode())
        self.key.chmod(0o600)
        self.person = factories.participant(event)
        event.registrations.update(cluster_user=USER)
        token = tokens.create(self.person, "test")
        self.env = environment(GRIDCHALLENGE_URL=url, GRIDCHALLENGE_TOKEN=token, TMPDIR=str(self.temporary))

    def allow(self, place, minutes=60):
        interactive_policy.change(self.site, None, place=place, minutes=minutes)

    def argv(self, command, *arguments):
        return [sys.executable, "-m", "portal.cli", command, self.name, "-i", self.key, *arguments]

    def run(self, *arguments, given=""):
        options = {"capture_output": True, "text": True, "timeout": 240, "start_new_session": True}
        return subprocess.run(self.argv(*arguments), input=given, cwd=self.folder, env=self.env, **options)

    def output(self, *arguments, **options):
        done = self.run(*arguments, **options)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    @contextlib.contextmanager
    def started(self, *arguments):
        argv, pipe = self.argv(*arguments), subprocess.PIPE
        with subprocess.Popen(argv, cwd=self.folder, env=self.env, stdin=pipe, stdout=pipe) as client:
            try:
                yield client
            finally:
                client.kill()

    @contextlib.contextmanager
    def terminal(self, *arguments):
        ours, theirs = pty.openpty()
        termios.tcsetwinsize(ours, (31, 97))
        argv, streams = ["setsid", "--ctty", *self.argv(*arguments)], {"stdout": theirs, "stderr": theirs}
        env = self.env | {"TERM": "dumb"}
        with subprocess.Popen(argv, cwd=self.folder, env=env, stdin=theirs, **streams) as client:
            try:
                yield Terminal(ours, client)
            finally:
                client.kill()
                os.close(ours)
                os.close(theirs)

    def processes(self):
        places = [None] if self.site.scheduler == "fork" else [None, *self.nodes]
        listings = (self.lab.run(self.name, ["ps", "-o", "comm=", "-u", USER], node=node) for node in places)
        return [name for listing in listings for name in listing.stdout.decode().split()]

    def jobs(self):
        listing = {"slurm": "squeue -h -o %T", "sge": "bash -lc \"qstat -u '*'\"", "fork": ":"}
        listing["condor"] = "bash -lc 'condor_q -allusers -af ClusterId'"
        return rig.root(self.lab, self.name, listing[self.site.scheduler]).split()

    def wait_until_nothing_is_left(self):
        def left():
            scripts = rig.root(self.lab, self.name, f"find ~{USER} -name '.gci-*'").split()
            return [*self.processes(), *self.jobs(), *scripts, *self.temporary.iterdir()]

        try:
            until(lambda: not left(), 90)
        finally:
            print("Left:", left())


class Terminal:
    def __init__(self, stream, client):
        self.stream, self.client, self.unread = stream, client, ""

    def type(self, text):
        os.write(self.stream, text.encode())

    def expect(self, text):
        while text not in self.unread:
            assert select.select([self.stream], [], [], 90)[0], f"no {text!r} in {self.unread!r}"
            self.unread += os.read(self.stream, 65536).decode(errors="replace")
        self.unread = self.unread.partition(text)[2]
