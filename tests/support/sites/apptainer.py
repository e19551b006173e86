"""Turn a lab site into one with a setuid Apptainer, for the tests that GRIDCHALLENGE_APPTAINER turns on.

That names a prefix with conda-forge's package `apptainer`, which needs none of its dependencies here.
"""

import io
import os
import re
import tarfile
from pathlib import Path

PREFIX = os.environ.get("GRIDCHALLENGE_APPTAINER", "")
# A setuid starter works only at the prefix that it was built for. The tmpfs keeps it inside the site.
INSTALL = """
mkdir -p "$1"; mount -t tmpfs -o mode=755 apptainer "$1"; cd "$1"
tar -x --no-same-owner --no-same-permissions
install -m 4755 libexec/apptainer/bin/starter libexec/apptainer/bin/starter-suid
ln -sfn "$1/bin/apptainer" /usr/local/bin/apptainer
ln -sfn "$1/etc/apptainer" /etc/apptainer
"""
# Every id is mapped, so that setuid works in the user namespace in which the site's limits are imitated.
WITHOUT_NAMESPACES = """#!/usr/bin/python3
import ctypes, os, sys
kinds, user, *command = sys.argv[1:]
reader, writer = os.pipe()
if not os.fork():
    os.read(reader, 1)
    for table in "uid_map", "gid_map":
        with open(f"/proc/{os.getppid()}/{table}", "w") as file:
            file.write("0 0 4294967295")
    os._exit(0)
assert not ctypes.CDLL(None).unshare(0x10000000 | 0x20000)
os.write(writer, b"x"), os.wait()
for kind in kinds.split(","):
    with open(f"/proc/sys/user/max_{kind}_namespaces", "w") as file:
        file.write("0")
os.environ["HOME"] = os.path.expanduser(f"~{user}")
os.chdir("/")
os.execvp("setpriv", ["setpriv", "--reuid", user, "--regid", user, "--init-groups", *command])
"""


def as_judge(node, kinds):
    """A prefix, for root, that runs a command as the judge with these kinds of namespace off."""
    return ["without-namespaces", kinds, node.site.judge_user]


def install(node):
    assert PREFIX, "Set GRIDCHALLENGE_APPTAINER."
    program = Path(PREFIX, "bin/apptainer").read_bytes()
    built_for = re.search(rb"/home/conda/[\w/]+?_placehold\w*(?=/)", program)
    files = io.BytesIO()
    with tarfile.open(fileobj=files, mode="w") as archive:
        for name in ("bin/apptainer", "etc", "libexec/apptainer/bin", "var"):
            archive.add(Path(PREFIX, name), name)
    node.shell(INSTALL, built_for[0].decode(), user="root", input=files.getvalue())
    node.lab.put(node.site.name, "/usr/local/sbin/without-namespaces", WITHOUT_NAMESPACES.encode(), 0o755)
