"""Find out, by trying, what kind of lab this machine allows."""

import os
import pwd
import shutil
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from testbed.lab.model import SYSTEM_PATH, LabError, SiteSpec

Mode = Literal["root", "rootless", "plain", "none"]
MODES: tuple[Mode, ...] = ("root", "rootless", "plain", "none")  # Strongest first.
MODE_VARIABLE = "GRIDCHALLENGE_LAB_MODE"
CONDOR_TREE_VARIABLE = "GRIDCHALLENGE_CONDOR_TREE"
SLURM_TREE_VARIABLE = "GRIDCHALLENGE_SLURM_TREE"
AS_SUBORDINATE_ROOT = ["unshare", "--user", "--map-auto", "--map-root-user"]
MOUNT = ("mount", "-t", "tmpfs", "lab", "/tmp")
CAP_SYS_ADMIN = 21

# Each program, with the Debian package that has it.
SSH_PROGRAMS = {"sshd": "openssh-server", "ssh-keygen": "openssh-client", "setpriv": "util-linux"}
SITE_PROGRAMS = {
    "/usr/bin/python3": "python3",
    "unshare": "util-linux",
    "nsenter": "util-linux",
    "mount": "mount",
    "hostname": "hostname",
    "useradd": "passwd",
}
SLURM_PROGRAMS = {
    "ip": "iproute2",
    "munged": "munge",
    "sbatch": "slurm-client",
    "slurmctld": "slurmctld",
    "slurmd": "slurmd",
}
GRID_ENGINE_PROGRAMS = {
    "ip": "iproute2",
    "qconf": "gridengine-client",
    "sge_execd": "gridengine-exec",
    "sge_qmaster": "gridengine-master",
}
ACCOUNTING_PROGRAMS = {"slurmdbd": "slurmdbd", "mariadb-install-db": "mariadb-server"}
CAMPUS_PROGRAMS = {"apt-get": "apt", "gcc": "gcc", "openssl": "openssl", "ps": "procps"}
GATEKEEPER_PROGRAMS = {
    "ip": "iproute2",
    "globus-gatekeeper": "globus-gatekeeper",
    "globus-job-manager": "globus-gram-job-manager",
    "/etc/grid-services/available/jobmanager-fork-poll": "globus-gram-job-manager-fork-setup-poll",
    "globusrun": "globus-gram-client-tools",
    "grid-proxy-init": "globus-proxy-utils",
    "openssl": "openssl",
}


@dataclass(frozen=True)
class Support:
    mode: Mode
    reason: str
    sudo_would_help: bool = False


def detect() -> Support:
    """Return the strongest mode that works here, and why no stronger one does."""
    ceiling = forced_mode()
    forced = f"{MODE_VARIABLE} is set to {ceiling}."
    if ceiling == "none":
        return Support("none", forced)
    if why := _why_no_sshd():
        return Support("none", why)
    if ceiling == "plain":
        return Support("plain", forced)
    if missing := _missing(SITE_PROGRAMS):
        return Support("plain", f"Separate sites need these packages: {', '.join(missing)}.")
    if os.geteuid() == 0 and ceiling != "rootless":
        if refusal := _try_namespaces([]):
            return Support("plain", f"This machine refuses namespaces, even to root ({refusal}).")
        return Support("root", "Sites run in private namespaces, as root.")
    if why := _why_not_rootless():
        return Support("plain", why, sudo_would_help=ceiling != "rootless" and _sudo_would_help())
    return Support("rootless", "Sites run in private namespaces, with your subordinate uids.")


def forced_mode() -> Mode | None:
    value = os.environ.get(MODE_VARIABLE, "").strip().lower()
    for mode in MODES:
        if value == mode:
            return mode
    if value:
        raise LabError(f"{MODE_VARIABLE} is {value!r}; it can be {', '.join(MODES)}.")
    return None


def missing_packages(spec: SiteSpec) -> list[str]:
    """Return the Debian packages that have to be installed before such a site can run."""
    programs = SSH_PROGRAMS | SITE_PROGRAMS
    if spec.scheduler == "slurm":
        programs |= SLURM_PROGRAMS
    if spec.scheduler == "sge":
        programs |= GRID_ENGINE_PROGRAMS
    if spec.scheduler == "condor" or spec.wan:
        programs |= {"ip": "iproute2"}
    if spec.accounting:
        programs |= ACCOUNTING_PROGRAMS
    if spec.campus:
        programs |= CAMPUS_PROGRAMS
    if spec.gatekeeper:
        programs |= GATEKEEPER_PROGRAMS
    return _missing(programs)


def why_no_network_between_sites() -> str:
    """Why this machine can't have public and private sites, or an empty string."""
    if not find_program("ip"):
        return "A network between the sites needs the package iproute2."
    mode = detect().mode
    if mode not in ("root", "rootless"):  # Only sudo could try it.
        return ""
    links = "ip link add wan type bridge && ip link add one type veth peer name other"
    refusal = _try_namespaces([] if mode == "root" else AS_SUBORDINATE_ROOT, ["sh", "-c", links])
    return f"This kernel refuses a network between the sites ({refusal})." if refusal else ""


def require_campus_support(privilege: str) -> None:
    if privilege == "plain":
        raise LabError(
            "A campus needs separate sites, and this lab is one plain sshd. Try a new lab, with sudo."
        )
    if not os.access("/dev/fuse", os.R_OK | os.W_OK if privilege == "rootless" else os.F_OK):
        raise LabError("A campus needs FUSE for its homes, and /dev/fuse is missing or closed to you.")


def system_tree(spec: SiteSpec) -> str:
    """The tree that gives such a site its programs."""
    if spec.scheduler == "condor":
        variable, label, program = CONDOR_TREE_VARIABLE, "HTCondor", "condor_master"
    elif (
        spec.scheduler == "slurm"
        and os.environ.get(SLURM_TREE_VARIABLE)
        and not (spec.campus or spec.gatekeeper)
    ):
        variable, label, program = SLURM_TREE_VARIABLE, "Slurm", "slurmctld"
    else:
        return "/"
    tree = os.environ.get(variable, "")
    if not (tree and Path(tree, "usr/sbin", program).exists()):
        raise LabError(
            f"This {label} site needs a Debian 13 tree{f', and {tree} has no {label}' if tree else ''}. "
            f"Build one with scripts/build-debian-tree DIR, and set {variable} to DIR."
        )
    return str(Path(tree).resolve())


def find_program(name: str) -> str | None:
    # Not the user's PATH: it often lacks sbin, and sites see only the system's programs.
    return shutil.which(name, mode=os.F_OK, path=SYSTEM_PATH)


def _missing(programs: dict[str, str]) -> list[str]:
    return sorted({package for program, package in programs.items() if not find_program(program)})


def _why_no_sshd() -> str:
    if sys.platform != "linux":
        return "The lab needs Linux."
    if missing := _missing(SSH_PROGRAMS):
        return f"The lab needs these packages: {', '.join(missing)}."
    try:
        pwd.getpwuid(os.geteuid())
    except KeyError:
        return f"sshd can't log in uid {os.geteuid()}, which has no account on this machine."
    try:
        os.close(os.pidfd_open(os.getpid()))
    except (AttributeError, OSError):
        return "The lab needs pidfd_open (Linux 5.3 or later) to end its sites when its owner ends."
    return ""


def _why_not_rootless() -> str:
    if not find_program("newuidmap"):
        return "Separate sites need root, or the package uidmap."
    user = pwd.getpwuid(os.geteuid())
    for table in ("/etc/subuid", "/etc/subgid"):
        if _allotment(Path(table), (user.pw_name, str(user.pw_uid))) < 65536:
            return f"Separate sites need root, or 65536 subordinate ids for {user.pw_name} in {table}."
    if refusal := _try_namespaces(AS_SUBORDINATE_ROOT):
        return f"This machine refuses namespaces to {user.pw_name} ({refusal})."
    return ""


def _allotment(table: Path, owners: tuple[str, str]) -> int:
    """Return the size of the owner's first block of ids, since unshare maps only that block."""
    try:
        lines = table.read_text(errors="replace").splitlines()
    except OSError:
        return 0
    for line in lines:
        match line.strip().split(":"):
            case [owner, _, count] if owner in owners and count.isdecimal():
                return int(count)
    return 0


def _try_namespaces(prefix: list[str], trial: Sequence[str] = MOUNT) -> str | None:
    """Return the refusal, if any. Ubuntu grants the namespaces and then refuses to mount, so mount too."""
    namespaces = ["unshare", "--mount", "--pid", "--uts", "--ipc", "--net", "--fork", "--mount-proc"]
    command = [*prefix, *namespaces, *trial]
    try:
        result = subprocess.run(
            command, env={"PATH": SYSTEM_PATH}, capture_output=True, text=True, errors="replace", timeout=60
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return str(error)
    if result.returncode == 0:
        return None
    return result.stderr.strip().partition("\n")[0] or f"unshare exited with {result.returncode}"


def _sudo_would_help() -> bool:
    """In a default container even root lacks the capability to mount, and no_new_privs disables sudo."""
    if os.geteuid() == 0 or not find_program("sudo"):
        return False
    lines = Path("/proc/self/status").read_text(errors="replace").splitlines()
    status = {key: value.strip() for key, _, value in (line.partition(":") for line in lines)}
    return status.get("NoNewPrivs") != "1" and bool(int(status["CapBnd"], 16) >> CAP_SYS_ADMIN & 1)
