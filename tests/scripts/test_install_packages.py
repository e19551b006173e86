"""Real apt and dpkg install a small daemon's package, in a throwaway overlay of this machine."""

import os
import shutil
import subprocess

import pytest

from tests.support.paths import CHECKOUT

SCRIPT = CHECKOUT / "scripts/lib/install-packages"
pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(
        not os.environ.get("CI") and (os.geteuid() != 0 or not shutil.which("apt-get")),
        reason="needs root on Debian",
    ),
]

INIT_SCRIPT = """#!/bin/sh
### BEGIN INIT INFO
# Provides: {name}
# Required-Start:
# Required-Stop:
# Default-Start: 2 3 4 5
# Default-Stop: 0 1 6
### END INIT INFO
touch /run/{name}.started
"""
UNIT = "[Service]\nExecStart=/bin/true\n[Install]\nWantedBy=multi-user.target\n"
POSTINST = """#!/bin/sh -e
deb-systemd-helper enable {name}.service
update-rc.d {name} defaults
if [ ! -x /usr/sbin/policy-rc.d ] || /usr/sbin/policy-rc.d {name} start; then /etc/init.d/{name} start; fi
exit {status}
"""
SCENARIO = """
mkdir layers; mount -t tmpfs tmpfs layers; mount -t tmpfs tmpfs /run
for top in etc usr var; do
    mkdir layers/$top layers/$top.work
    mount -t overlay overlay -o lowerdir=/$top,upperdir=layers/$top,workdir=layers/$top.work /$top
done
cp *.deb /run
rm -rf /etc/apt/sources.list* /etc/apt/apt.conf.d/* /var/lib/apt/lists/* /usr/sbin/policy-rc.d
dpkg -i /run/older.deb >&2
[ -z "$2" ] || { printf %s "$2" >/usr/sbin/policy-rc.d; chmod +x /usr/sbin/policy-rc.d; }
"$1" /run/newer.deb >&2 && echo succeeded
ls /run/*.started /etc/rc2.d/S??{older,newer} /etc/systemd/system/*.wants/{older,newer}.service || true
cat /usr/sbin/policy-rc.d* || true
"""


def build_package(folder, name, status=0):
    files = {
        "DEBIAN/control": f"Package: {name}\nVersion: 1\nArchitecture: all\nMaintainer: -\nDescription: -\n",
        "DEBIAN/postinst": POSTINST.format(name=name, status=status),
        f"etc/init.d/{name}": INIT_SCRIPT.format(name=name),
        f"lib/systemd/system/{name}.service": UNIT,
    }
    for path, text in files.items():
        (folder / name / path).parent.mkdir(0o755, parents=True, exist_ok=True)
        (folder / name / path).write_text(text)
        (folder / name / path).chmod(0o755 if text.startswith("#!") else 0o644)
    subprocess.run(["dpkg-deb", "--build", name], cwd=folder, check=True)


@pytest.mark.parametrize(("policy", "status"), [("", 0), ("#!/bin/sh\n# The site's own.\n", 1)])
def test_only_the_new_service_is_kept_from_starting(tmp_path, policy, status):
    build_package(tmp_path, "older")
    build_package(tmp_path, "newer", status)
    command = ["unshare", "--mount", "--net", "bash", "-ec", SCENARIO, "bash", SCRIPT, policy]
    assert subprocess.check_output(command, cwd=tmp_path, text=True, env=os.environ | {"LC_ALL": "C"}) == (
        ("" if status else "succeeded\n")
        + "/etc/rc2.d/S01older\n"
        + "/etc/systemd/system/multi-user.target.wants/older.service\n"
        + "/run/older.started\n"
        + policy
    )
