"""Shared by the lab's tests."""

import os
import socket
import subprocess
from pathlib import Path

import pytest

from testbed.lab import detect, missing_packages

# `gridchallenge lab` alone, so that it also runs where only the standard library is installed.
COMMAND_LINE = """\
import argparse, sys
from portal.cli.admin import lab
from portal.server import errors
parser = argparse.ArgumentParser(prog="gridchallenge")
lab.register(parser.add_subparsers())
args = parser.parse_args()
try:
    sys.exit(args.run(args))
except errors.CommandError as error:
    sys.exit(str(error))
"""


def require(condition, reason):
    if not condition:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def require_sites(*specs):
    support = detect()
    require(support.mode in ("root", "rootless"), support.reason)
    missing = [package for spec in specs for package in missing_packages(spec)]
    require(not missing, f"needs the packages {missing}")


def sh(lab, name, script, **options):
    result = lab.run(name, ["sh", "-ec", script], **{"timeout": 240} | options)
    assert result.returncode == 0, (result.stdout + result.stderr).decode()
    return result.stdout.decode().strip()


def answers(port):
    try:
        with socket.create_connection(("127.0.0.1", port), timeout=60) as connection:
            return connection.recv(4) == b"SSH-"
    except ConnectionError:
        return False


def processes():
    """Each live process's parent and command line, by pid."""
    found = {}
    for folder in Path("/proc").glob("[0-9]*"):
        try:
            status, parent = (folder / "stat").read_bytes().rpartition(b")")[2].split()[:2]
            if status != b"Z":
                found[int(folder.name)] = int(parent), os.fsdecode((folder / "cmdline").read_bytes())
        except OSError:
            continue
    return found


def lab_processes(lab):
    """The supervisor, then the server, then everything below them."""
    table = processes()
    ours = {pid for pid, (_, command) in table.items() if f"\0start\0{lab.folder}\0" in command}
    found = [pid for pid in ours if table[pid][0] not in ours]
    for pid in found:
        found.extend(child for child, (parent, _) in table.items() if parent == pid)
    return found


class Client:
    """A stock ssh client with a key of its own, which insists on the host key that the lab reports."""

    def __init__(self, folder):
        self.folder = folder
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / "key"], check=True)
        self.public_key = (folder / "key.pub").read_text()

    def ssh(self, site, user, command, *options, node=None):
        (self.folder / "known_hosts").write_text("".join(f"* {key}\n" for key in site.host_key.splitlines()))
        (self.folder / "config").write_text(
            f"User {user}\nIdentityFile {self.folder}/key\nIdentitiesOnly yes\nBatchMode yes\n"
            f"UserKnownHostsFile {self.folder}/known_hosts\nStrictHostKeyChecking yes\n"
            f"Host front\nHostName {site.host}\nPort {site.port}\n"
        )
        target = ["-J", "front", node] if node else ["front"]
        argv = ["ssh", "-n", "-F", self.folder / "config", *options, *target, command]
        return subprocess.run(argv, capture_output=True, text=True, timeout=240)
