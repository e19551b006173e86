"""A running campus. Unlike other sites' hosts, its hosts share nothing but /home, /work and /opt."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from testbed.lab import state
from testbed.lab.campus import config
from testbed.lab.model import LabError
from testbed.lab.processes import check
from testbed.lab.sites import rootfs
from testbed.lab.sites.cluster import Cluster, Host
from testbed.lab.sites.relay import Relay

FROM_PACKAGES = ("ldap/schema", "lmod")
CLONED = "var/lib/lab/cloned"


class Campus(Cluster):
    def _prepare_files(self) -> None:
        record, first = self._record, self._root(self._record.name)
        if not (first / CLONED).exists():
            shutil.rmtree(first.parent, ignore_errors=True)
            self._build(first)
            for name in list(record.addresses)[1:]:
                self._clone(first, name)
            self._make_homes(self._root(record.controller))
            (first / CLONED).touch()
        for name in record.addresses:
            rootfs.prepare_front_end(self._root(name), state.seed_folder(self._folder, record.name), record)
            for link in (self._root(name) / "etc/alternatives").glob("*mpi*"):
                link.unlink()  # The only MPI is the module's, whatever this machine has.
        self._lay_packages_over_usr(state.site_folder(self._folder, record.name) / "usr")

    def _lay_packages_over_usr(self, usr: Path) -> None:
        """Not in each host, whose user namespace may not overlay a folder that has mounts in it."""
        usr.mkdir(exist_ok=True)
        if not usr.is_mount():
            mount = ["mount", "-t", "overlay", "-o", "ro,lowerdir=usr:/usr", "usr", str(usr)]
            try:
                check(["env", "-C", self._record.software, *mount], "mount")
            except LabError as error:
                cause = "Without root, that takes Linux 5.11 and a /usr with nothing mounted in it."
                raise LabError(f"its packages can't be laid over /usr. {cause} {error}") from error

    def _build(self, root: Path) -> None:
        record, packaged = self._record, Path(self._record.software, "etc")
        rootfs.prepare_front_end(root, state.seed_folder(self._folder, record.name), record)
        for name in FROM_PACKAGES:
            shutil.copytree(packaged / name, root / "etc" / name, dirs_exist_ok=True)
        rootfs.write(root / "etc/profile.d/lmod.sh", (packaged / "profile.d/lmod.sh").read_text())
        for name, (text, mode) in config.files(record).items():
            rootfs.write(root / name, text, mode)
        rootfs.write(root / "root/.ssh/authorized_keys", (root / "etc/ssh/node-keys/root").read_text(), 0o600)
        request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 3650 -subj"
        pair = ["-keyout", f"{root}{config.CERTIFICATE_KEY}", "-out", f"{root}{config.CERTIFICATE}"]
        check([*request.split(), f"/CN={record.controller}", *pair], "openssl req")

    def _clone(self, first: Path, name: str) -> None:
        root = self._root(name)
        check(["cp", "-a", str(first), str(root)], "cp")
        rootfs.write(root / "etc/hostname", f"{name}\n")
        rootfs.copy_seed(state.seed_folder(self._folder, self._record.name, name), root)

    def _make_homes(self, server: Path) -> None:
        for name, uid in config.people(self._record).items():
            (server / "home" / name).mkdir(mode=0o700, exist_ok=True)
            os.chown(server / "home" / name, uid, uid)

    def _start_services(self) -> None:
        record, admin = self._record, self._hosts[self._record.controller]

        def start(host: Host, *services: str) -> None:
            for service in services:
                host.check("lab-service", service, "start")

        start(admin, "slapd")
        with ThreadPoolExecutor(len(self._hosts) + 1) as pool:
            started = [pool.submit(start, admin, "mariadb")]
            for host in self._hosts.values():
                mounts = () if host is admin else ("mounts",)
                started.append(pool.submit(start, host, *mounts, "dbus", "sssd", "munge", "sshd"))
            for future in started:
                future.result()
            start(admin, "slurmdbd", "slurmctld")
            list(pool.map(lambda name: start(self._hosts[name], "slurmd"), record.back_ends))

    def _open_ports(self) -> None:
        record, pid = self._record, self._hosts[self._record.name].pid
        self._relays.append(Relay(record.port, pid, [record.addresses[name] for name in record.login_nodes]))
        for name, port in record.own_ports.items():
            self._relays.append(Relay(port, pid, [record.addresses[name]]))
