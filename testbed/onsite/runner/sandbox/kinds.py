"""The kinds of sandbox, how a node's is chosen, and what to ask an administrator for if none works."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from ..faults import NO_SANDBOX, SiteFault
from . import precompiled, seccomp

TOOLS = {
    "bubblewrap": "bubblewrap",
    "builtin": "The runner's own namespaces",
    "apptainer": "The site's Apptainer",
}
NETWORKS = {
    "": "",
    "+filter": ", with sockets kept inside by seccomp",
    "+no_sockets": ", with sockets refused by seccomp",
}
LABELS = {tool + way: TOOLS[tool] + NETWORKS[way] for tool in TOOLS for way in NETWORKS} | {
    "none": "No sandbox"
}
NEEDED_OPTIONS = ("--as-pid-1", "--cap-drop", "--die-with-parent", "--new-session", "--unshare-all")
NEWER_OPTIONS = frozenset(("--size", "--disable-userns"))  # From bubblewrap 0.7 and 0.8.
PROFILE = "deploy/apparmor/gridchallenge-bwrap"
PROFILED_BWRAP = "/usr/local/libexec/gridchallenge/bwrap"  # The copy to which the profile applies.
SETTINGS = Path("/proc/sys")
TRIAL_SECONDS = 60


@dataclass(frozen=True)
class Kind:
    tool: str
    command: tuple[str, ...]  # It takes bubblewrap's options.
    options: frozenset[str]  # Those of NEWER_OPTIONS that it knows.
    has_network_namespace: bool = True

    @property
    def has_loopback(self) -> bool:
        return self.has_network_namespace or seccomp.can_supervise()

    @property
    def code(self) -> str:
        return self.tool + (
            "" if self.has_network_namespace else "+filter" if self.has_loopback else "+no_sockets"
        )

    def start(self, *, network: bool) -> list[str]:
        """The start of every sandbox's command."""
        command = [*self.command, "--unshare-all", "--unshare-user", "--cap-drop", "ALL"]
        command += ["--share-net"] if network or not self.has_network_namespace else []
        command += ["--disable-userns"] if "--disable-userns" in self.options else []  # As seccomp does.
        return [
            *command,
            "--die-with-parent",
            "--new-session",
            "--as-pid-1",
            "--proc",
            "/proc",
            "--dev",
            "/dev",
        ]


def choose(mounts: list[str], folder: Path) -> Kind:
    """The first kind that can start a shell among `mounts`. On most nodes, that takes one trial."""
    reasons = {}
    for kind in _candidates(folder):
        status, said = _call([*kind.start(network=False), *mounts, "/bin/sh", "-c", "echo ready"])
        if (status, said[-1:]) == (0, ["ready"]):
            return kind
        reasons[kind.tool] = re.sub(r"\x1b\[[\d;]*m", "", " ".join(said[-1:]))[:300] or f"status {status}"
    if "apptainer" in reasons:
        other_way = f"Apptainer was tried too, and said: {reasons.pop('apptainer')}"
    else:
        other_way = "A setuid Apptainer on the judge's PATH would do instead."
    request = _request(list(reasons.values()))
    raise SiteFault(f"No sandbox can start on this node. {request} {other_way}", code=NO_SANDBOX)


def _candidates(folder: Path) -> Iterator[Kind]:
    """bubblewrap comes first: it starts sooner, and AppArmor can let it make namespaces."""
    if bwrap := shutil.which(PROFILED_BWRAP) or shutil.which("bwrap"):
        yield Kind("bubblewrap", (bwrap,), NEWER_OPTIONS)
        status, usage = _call([bwrap, "--help"])
        if status:
            raise SiteFault(
                f"{bwrap} is broken: `bwrap --help` fails. Mend it or remove it.", code=NO_SANDBOX
            )
        options = frozenset(" ".join(usage).split())
        if options.issuperset(NEEDED_OPTIONS):
            kind = Kind("bubblewrap", (bwrap,), options & NEWER_OPTIONS)
            if kind.options != NEWER_OPTIONS:
                yield kind
            yield replace(kind, has_network_namespace=False)
    kind = Kind("builtin", _own_program(folder, "namespaces"), frozenset(["--size"]))
    yield kind
    yield replace(kind, has_network_namespace=False)
    if apptainer := shutil.which("apptainer"):
        kind = Kind("apptainer", (*_own_program(folder, "apptainer", "confirm"), apptainer), frozenset())
        yield kind
        yield replace(kind, has_network_namespace=False)


def _own_program(folder: Path, name: str, *others: str) -> tuple[str, ...]:
    precompiled.install(folder / "tools", __package__, ["__init__", name, *others])
    code = f"import sys; sys.path[:0] = [{str(folder)!a}]; import tools.{name} as t; t.main()"
    return os.path.realpath(sys.executable), "-IS", "-c", code


def _call(command: list[str]) -> tuple[int, list[str]]:
    try:
        done = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            cwd="/",
            timeout=TRIAL_SECONDS,
            check=False,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return 1, [f"{command[0]}: {error if isinstance(error, OSError) else 'no answer'}"]
    return done.returncode, done.stdout.decode(errors="replace").splitlines()


def _request(reasons: list[str]) -> str:
    """Name the setting that is in the way, if it can be seen from here."""
    limits = [f"user.max_{kind}_namespaces" for kind in ("user", "mnt", "pid", "ipc", "uts")]
    changes = [f"{name} = 15000" for name in limits if _setting(name) == "0"]
    if _setting("kernel.unprivileged_userns_clone") == "0":
        changes.append("kernel.unprivileged_userns_clone = 1")
    if changes:
        return (
            f"Ask the site's administrator to set {' and '.join(changes)} with sysctl on the compute nodes. "
            "Network namespaces may stay off."
        )
    if _setting("kernel.apparmor_restrict_unprivileged_userns") not in (None, "0"):
        return (
            "AppArmor restricts user namespaces (kernel.apparmor_restrict_unprivileged_userns). Ask the "
            f"site's administrator to copy bubblewrap to {PROFILED_BWRAP} on the compute nodes, and to load "
            f"Grid Challenge's profile {PROFILE}, which has the commands at its top."
        )
    return (
        "Ask the site's administrator to let the judge's jobs create user, mount, PID, IPC and UTS "
        "namespaces, and mount /proc in them. A container, a chroot, systemd's RestrictNamespaces or "
        f"user.max_user_namespaces may forbid that. The node said: {'; '.join(reasons).rstrip('.')}."
    )


def _setting(name: str) -> str | None:
    """None if the kernel has no such setting, and empty if only root may read it."""
    path = SETTINGS.joinpath(*name.split("."))
    with suppress(OSError):
        return path.read_text().strip()
    return "" if path.exists() else None
