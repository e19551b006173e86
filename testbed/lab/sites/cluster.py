"""A running site: its front end and back-end nodes, each in its own namespaces."""

import os
import signal
import subprocess
from pathlib import Path

from testbed.lab import state
from testbed.lab.model import SYSTEM_PATH, LabError
from testbed.lab.processes import check, descendants, listen_on_loopback
from testbed.lab.sites import rootfs
from testbed.lab.sites.relay import Relay
from testbed.lab.sites.syslog import Syslog
from testbed.lab.sites.wan import Wan

# Each scheduler's service on the front end, and on a node.
DAEMONS = {
    "slurm": ("slurmctld", "slurmd"),
    "sge": ("sge_qmaster", "sge_execd"),
    "condor": ("condor", "condor_startd"),
}
# Unlike runuser, this works on accounts that a test has expired, and it leaves no process in between.
AS_USER = f"""\
entry=$(getent passwd -- "$1") || {{ echo "There is no account $1 on $(uname -n)." >&2; exit 126; }}
shift
IFS=: read -r name _ uid gid _ home _ <<END
$entry
END
cd "$home" 2>/dev/null || cd /
exec env -i HOME="$home" USER="$name" LOGNAME="$name" SHELL=/bin/bash LANG=C.UTF-8 PATH={SYSTEM_PATH} \\
    setpriv --reuid "$uid" --regid "$gid" --init-groups -- "$@"
"""
# The shell gets root's capabilities by the exec that follows the writing of its maps.
IN_USER_NAMESPACE = ["unshare", "--user", "sh", "-c", 'echo && read -r _ && exec "$@"', "lab"]


class Host:
    """One machine of a site. Killing its PID 1 removes its daemons, mounts and links."""

    def __init__(
        self, name: str, root: Path, shared: Path, lab_wide: list[Path], record: state.SiteRecord
    ) -> None:
        own_network = record.has_own_network
        self._namespaces = ["--mount", "--pid", "--uts", "--ipc", *(["--net"] if own_network else [])]
        cpus = ",".join(map(str, record.cpus_of(name)))
        self._on_own_cpus = ["taskset", "--cpu-list", cpus] if cpus else []  # Daemons pass this on to jobs.
        network = "own" if own_network else "shared"
        boot = ["sh", rootfs.SCRIPTS / "boot", name, root, shared, *lab_wide, network, record.system]
        command = ["unshare", *self._namespaces, "--fork", "--kill-child", *map(str, boot), record.software]
        self._unshare = subprocess.Popen(
            [*IN_USER_NAMESPACE, *command] if record.spec.campus else command,
            stdin=subprocess.PIPE if record.spec.campus else None,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
        assert self._unshare.stdout
        if record.spec.campus:
            self._map_every_id()
        said = []
        with self._unshare.stdout as output:
            while (line := output.readline()) != b"booted\n":
                said.append(line)
                if not line:
                    self._unshare.wait()
                    raise LabError(b"".join(said).decode(errors="replace").strip())
        self.pid = descendants(self._unshare.pid)[0]
        self._syslog = Syslog(name, Path(f"/proc/{self.pid}/root/dev/log"), root / "var/log/syslog")
        if record.spec.campus:
            self._forbid_network_namespaces()

    def _map_every_id(self) -> None:
        """Give the host's user namespace the lab's own ids. It exists only to have limits of its own."""
        assert self._unshare.stdin
        assert self._unshare.stdout
        with self._unshare.stdin as go_on:
            if said := self._unshare.stdout.readline().strip():
                raise LabError(f"A campus needs a user namespace: {said.decode(errors='replace')}")
            for table in ("uid_map", "gid_map"):
                ranges = map(str.split, Path("/proc/self", table).read_text().splitlines())
                same = "".join(f"{first} {first} {count}\n" for first, _, count in ranges)
                Path(f"/proc/{self._unshare.pid}", table).write_text(same)
            go_on.write(b"\n")
        self._namespaces.append("--user")

    def _forbid_network_namespaces(self) -> None:
        # The limit belongs to the writer's user namespace, which must never be the machine's.
        if os.readlink(f"/proc/{self.pid}/ns/user") == os.readlink("/proc/self/ns/user"):
            raise LabError("This host has no user namespace of its own.")
        assert "--user" in self._namespaces
        self.check("sh", "-c", "echo 0 >/proc/sys/user/max_net_namespaces")

    @property
    def running(self) -> bool:
        return self._unshare.poll() is None

    def command(self, argv: list[str], user: str = "root") -> list[str]:
        enter = [*self._on_own_cpus, "nsenter", f"--target={self.pid}", *self._namespaces]
        return [*enter, "sh", "-c", AS_USER, "lab", user, *argv]

    def check(self, *argv: str) -> None:
        check(self.command(list(argv)), " ".join(argv))

    def kill(self) -> None:
        if self.running:
            os.kill(self.pid, signal.SIGKILL)
        self._unshare.wait()
        self._syslog.close()


class Cluster:
    def __init__(self, folder: Path, record: state.SiteRecord, wan: Wan) -> None:
        self._folder = folder
        self._wan = wan
        self._record = record
        self._hosts: dict[str, Host] = {}
        self._relays: list[Relay] = []
        self._started = False

    @property
    def running(self) -> bool:
        front_end = self._hosts.get(self._record.name)
        return self._started and front_end is not None and front_end.running

    def host_key(self) -> str:
        return "\n".join(map(self._key_of, self._record.login_nodes))

    def start(self) -> None:
        record, shared = self._record, self._root(self._record.controller)
        listen_on_loopback(record.port).close()
        self._prepare_files()
        # Mounted in the server's namespace: every node then sees the same disk, and it outlasts a restart.
        if (size := record.spec.work_tmpfs_mb) and not (work := shared / "work").is_mount():
            check(["mount", "-t", "tmpfs", "-o", f"size={size}m,mode=755", "work", str(work)], "mount")
        rootfs.prepare_work(shared, record)
        lab_wide = [rootfs.prepare_machine_lock(self._folder), rootfs.prepare_watchers(self._folder)]
        for name in record.addresses:
            rootfs.prepare_host(self._root(name))
            self._hosts[name] = Host(name, self._root(name), shared, lab_wide, record)
        for name in (record.back_ends or [record.name]) if record.spec.gpus else ():
            self._hosts[name].check("lab-gpus", "install")
        if record.has_own_network:
            self._connect_hosts()
        for name, address in record.wan_addresses.items():
            self._wan.connect(self._hosts[name].pid, address, record.spec.wan_delay_ms)
        self._start_services()
        if record.has_own_network:
            self._open_ports()
        self._started = True

    def stop(self) -> None:
        self._started = False
        while self._relays:
            self._relays.pop().close()
        while self._hosts:
            self._hosts.popitem()[1].kill()

    def command(self, argv: list[str], user: str, node: str | None) -> list[str]:
        name, hosts = self._record.name, self._hosts.copy()
        if not self.running:
            raise LabError(f"Lab site {name} is stopped.")
        if (node or name) not in hosts:
            raise LabError(f"Lab site {name} has no node {node!r}; it has {', '.join(hosts)}.")
        return hosts[node or name].command(argv, user)

    def _root(self, host: str) -> Path:
        return state.site_folder(self._folder, self._record.name) / state.HOSTS / host

    def _key_of(self, host: str) -> str:
        try:
            return state.public_key(self._root(host) / f"{state.HOST_KEY}.pub")
        except OSError:
            return self._record.key_of(host)

    def _prepare_files(self) -> None:
        name = self._record.name
        rootfs.prepare_front_end(self._root(name), state.seed_folder(self._folder, name), self._record)

    def _open_ports(self) -> None:
        record = self._record  # The portal tells a public site by the address at which its SSH arrives.
        address = record.wan_addresses.get(record.name, "127.0.0.1")
        self._relays.append(Relay(record.port, self._hosts[record.name].pid, [address]))

    def _connect_hosts(self) -> None:
        front_end = self._hosts[self._record.name]
        if not self._record.back_ends:
            front_end.check("ip", "address", "add", f"{state.FRONT_END_ADDRESS}/32", "dev", "lo")
            return
        front_end.check("ip", "link", "add", "eth0", "type", "bridge")
        _raise_link(front_end, state.FRONT_END_ADDRESS)
        for number, (name, address) in enumerate(list(self._record.addresses.items())[1:]):
            node, port = self._hosts[name], f"port{number}"
            cable = f"ip link add {port} netns {front_end.pid} type veth peer name eth0 netns {node.pid}"
            check(["nsenter", f"--target={front_end.pid}", "--net", *cable.split()], cable)
            front_end.check("ip", "link", "set", port, "master", "eth0", "up")
            _raise_link(node, address)

    def _start_services(self) -> None:
        spec, front_end = self._record.spec, self._hosts[self._record.name]
        for host in self._hosts.values():
            host.check("lab-service", "sshd", "start")
        if spec.gatekeeper:
            front_end.check("lab-service", "gatekeeper", "start")
        if spec.scheduler == "fork":
            return
        if spec.scheduler == "slurm":
            for host in self._hosts.values():
                host.check("lab-service", "munge", "start")
        controller, node_daemon = DAEMONS[spec.scheduler]
        for service in ("mariadb", "slurmdbd", controller) if spec.accounting else (controller,):
            front_end.check("lab-service", service, "start")
        for name in self._record.back_ends:
            self._hosts[name].check("lab-service", node_daemon, "start")


def _raise_link(host: Host, address: str) -> None:
    host.check("ip", "address", "add", f"{address}/24", "dev", "eth0")
    host.check("ip", "link", "set", "eth0", "up")
