"""A running site: its front end and back-end nodes, each in its own namespaces."""

import os
import signal
import subprocess
from pathlib import Path

from testbed.lab import state
from testbed.lab.model import SYSTEM_PATH, LabError
from testbed.lab.processes import START_SECONDS, descendants, listen_on_loopback
from testbed.lab.sites import rootfs
from testbed.lab.sites.relay import Relay
from testbed.lab.sites.syslog import Syslog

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


class Host:
    """One machine of a site. Killing its PID 1 removes its daemons, mounts and links."""

    def __init__(
        self, name: str, root: Path, shared: Path, lab_wide: list[Path], record: state.SiteRecord
    ) -> None:
        own_network = record.has_own_network
        self._namespaces = ["--mount", "--pid", "--uts", "--ipc", *(["--net"] if own_network else [])]
        network = "own" if own_network else "shared"
        boot = ["sh", rootfs.SCRIPTS / "boot", name, root, shared, *lab_wide, network, record.system]
        self._unshare = subprocess.Popen(
            ["unshare", *self._namespaces, "--fork", "--kill-child", *map(str, boot)],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
        assert self._unshare.stdout
        said = []
        with self._unshare.stdout as output:
            while (line := output.readline()) != b"booted\n":
                said.append(line)
                if not line:
                    self._unshare.wait()
                    raise LabError(b"".join(said).decode(errors="replace").strip())
        self.pid = descendants(self._unshare.pid)[0]
        self._syslog = Syslog(name, Path(f"/proc/{self.pid}/root/dev/log"), root / "var/log/syslog")

    @property
    def running(self) -> bool:
        return self._unshare.poll() is None

    def command(self, argv: list[str], user: str = "root") -> list[str]:
        return ["nsenter", f"--target={self.pid}", *self._namespaces, "sh", "-c", AS_USER, "lab", user, *argv]

    def check(self, *argv: str) -> None:
        _check(self.command(list(argv)), " ".join(argv))

    def kill(self) -> None:
        if self.running:
            os.kill(self.pid, signal.SIGKILL)
        self._unshare.wait()
        self._syslog.close()


class Cluster:
    def __init__(self, folder: Path, record: state.SiteRecord) -> None:
        self._folder = folder
        self._record = record
        self._hosts: dict[str, Host] = {}
        self._relay: Relay | None = None
        self._started = False

    @property
    def running(self) -> bool:
        front_end = self._hosts.get(self._record.name)
        return self._started and front_end is not None and front_end.running

    def host_key(self) -> str:
        try:
            return state.public_key(self._root(self._record.name) / f"{state.HOST_KEY}.pub")
        except OSError:
            return self._record.host_key

    def start(self) -> None:
        record, shared = self._record, self._root(self._record.name)
        listen_on_loopback(record.port).close()
        rootfs.prepare_front_end(shared, state.seed_folder(self._folder, record.name), record)
        # Mounted in the server's namespace: every node then sees the same disk, and it outlasts a restart.
        if (size := record.spec.work_tmpfs_mb) and not (work := shared / "work").is_mount():
            _check(["mount", "-t", "tmpfs", "-o", f"size={size}m,mode=755", "work", str(work)], "mount")
        rootfs.prepare_work(shared, record)
        lab_wide = [rootfs.prepare_machine_lock(self._folder), rootfs.prepare_watchers(self._folder)]
        for name in (record.name, *record.back_ends):
            rootfs.prepare_host(self._root(name))
            self._hosts[name] = Host(name, self._root(name), shared, lab_wide, record)
        for name in (record.back_ends or [record.name]) if record.spec.gpus else ():
            self._hosts[name].check("lab-gpus", "install")
        if record.has_own_network:
            self._connect_hosts()
        self._start_services()
        if record.has_own_network:
            self._relay = Relay(record.port, self._hosts[record.name].pid)
        self._started = True

    def stop(self) -> None:
        self._started = False
        if self._relay:
            self._relay.close()
            self._relay = None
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

    def _connect_hosts(self) -> None:
        front_end = self._hosts[self._record.name]
        if not self._record.back_ends:
            front_end.check("ip", "address", "add", f"{state.FRONT_END_ADDRESS}/32", "dev", "lo")
            return
        front_end.check("ip", "link", "add", "eth0", "type", "bridge")
        _raise_link(front_end, state.FRONT_END_ADDRESS)
        for number, (name, address) in enumerate(self._record.back_ends.items()):
            node, port = self._hosts[name], f"port{number}"
            cable = f"ip link add {port} netns {front_end.pid} type veth peer name eth0 netns {node.pid}"
            _check(["nsenter", f"--target={front_end.pid}", "--net", *cable.split()], cable)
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


def _check(command: list[str], label: str) -> None:
    try:
        result = subprocess.run(command, capture_output=True, timeout=START_SECONDS)
    except subprocess.TimeoutExpired as error:
        raise LabError(f"`{label}` took over {START_SECONDS} s") from error
    if result.returncode:
        raise LabError(f"`{label}` said: {(result.stdout + result.stderr).decode(errors='replace').strip()}")
