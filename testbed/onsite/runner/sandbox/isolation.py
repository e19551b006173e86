"""Where a clock and its program run: in a sandbox, or for trusted entries in a plain folder."""

from __future__ import annotations

import functools
import os
import socket
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from ..clock.procfs import PAGE
from ..faults import EXTRA_PATHS, SiteFault
from ..host import files
from ..host import gpus as nvidia
from ..host.contents import Content, OnDisk
from . import kinds, toolchain

SYSTEM_FOLDERS = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64")
SYSTEM_PATTERNS = (
    *("etc/alternatives", "etc/ld.so.cache", "etc/java*", "etc/crypto-policies"),
    *("sys/devices/system/cpu", "sys/devices/system/node", "sys/kernel/mm"),
)
# To find other nodes by name, and for MPI to find the interfaces.
NETWORK_PATHS = ("/etc/hosts", "/etc/resolv.conf", "/etc/nsswitch.conf", "/sys")


class Mesh(NamedTuple):
    """All that a part of an MPI run may reach: see clock/mesh.py. A range of ports is its start and stop."""

    addresses: Sequence[str]
    ports: Sequence[int]
    own_ports: Sequence[int]
    leader: str  # The host name by which daemons call mpiexec.
    open_ports: Sequence[int] = ()

    def for_clock(self) -> tuple[list[bytes], range, range, list[int]]:
        addresses = list(map(socket.inet_aton, self.addresses))
        return addresses, range(*self.ports), range(*self.own_ports), list(self.open_ports)


@dataclass(frozen=True)
class Access:
    """What one run has, beyond its program and inputs. These are arguments of `Executor.run`."""

    network: bool
    shared: Mapping[str, Path]
    gpus: Sequence[nvidia.Gpu]
    paths: Sequence[str]
    devices: Sequence[str]
    mesh: Mesh | None


@dataclass(frozen=True)
class Setup:
    """How to start one run's clock, and where things are. Paths are as the program sees them."""

    program: str
    clock: str
    launcher: list[str] = field(default_factory=list)
    descriptors: list[int] = field(default_factory=list)
    filesystems: list[str] = field(default_factory=list)
    variables: dict[str, str] = field(default_factory=dict)  # These name the shared files and the GPUs.


class Sandbox:
    root = ""  # The folder that has input/ and tmp/, as the program sees it.

    def __init__(self, clock: Path, extra_paths: list[str], private: list[Path]) -> None:
        self.clock = clock
        if sys.maxsize < 2**32:
            raise SiteFault("The sandbox needs a 64-bit Python.")
        self.mounts, self.shown = _mounts(extra_paths, private)
        with ThreadPoolExecutor(1) as pool:  # Each takes a few milliseconds.
            choice = pool.submit(kinds.choose, self.mounts, clock.parent)
            toolchain.require_shown(lambda path: _hidden(path, self.shown))
        self.chosen = choice.result()
        self.kind, self.has_loopback = self.chosen.code, self.chosen.has_loopback
        self.is_setuid = self.chosen.tool == "apptainer"

    def shared_path(self, file: Path) -> str:
        return f"/shared/{file.name}"

    def set_up(
        self,
        stack: ExitStack,
        program: Path,
        inputs: Mapping[str, Content],
        scratch: int,
        access: Access,
    ) -> Setup:
        network, shared, gpus = access.network or bool(access.mesh), access.shared, access.gpus
        descriptors = []

        def passed(content: bytes) -> str:
            descriptors.append(stack.enter_context(as_descriptor(content, self.clock.parent)))
            return str(descriptors[-1])

        command = self.chosen.start(network=network)
        # MPI complains if it can't list the interfaces, even to find none.
        command += [] if network else ["--hostname", "sandbox", "--dir", "/sys/class/net"]
        for path in NETWORK_PATHS if access.network else ():
            command += ["--ro-bind-try", path, path]
        if access.mesh:
            command += ["--ro-bind-try", "/sys", "/sys"]
            command += ["--file", passed(_hosts(access.mesh.leader)), "/etc/hosts"]
        filesystems = ["/tmp", "/dev/shm"]
        for path in filesystems:
            if "--size" in self.chosen.options:  # The extra page lets the clock see the limit passed.
                command += ["--size", str(scratch + PAGE)]
            command += ["--tmpfs", path]
        if self.chosen.tool == "apptainer":  # Its /tmp is in /dev/shm, and its /dev is writable.
            filesystems = ["/dev/shm", "/dev"]
        command += [
            *self.mounts,
            "--ro-bind",
            str(self.clock),
            "/clock",
            "--ro-bind",
            str(program),
            "/program",
        ]
        for path in access.paths:
            if os.path.exists(path) and (missing := _hidden(Path(path), self.shown)):
                command += ["--ro-bind", path, str(missing)]
        for device in filter(os.path.exists, access.devices):
            command += ["--dev-bind", device, device]
        for name, content in inputs.items():
            if isinstance(content, OnDisk):
                command += ["--ro-bind", str(content.path), f"/input/{name}"]
            else:  # A copy in memory: no run can evict, lock or change the file that another will read.
                command += ["--file", passed(content), f"/input/{name}"]
        inside = {variable: self.shared_path(file) for variable, file in shared.items()}
        for variable, file in shared.items():  # Not its folder, where a link could replace it.
            command += ["--bind", str(file), inside[variable]]
        if gpus:
            command += self._gpu_mounts(gpus, has_sys=network)
            inside |= nvidia.variables(gpus)
        command += ["--remount-ro", "/", "--remount-ro", "/dev", "--chdir", "/tmp"]
        return Setup("/program", "/clock", command, descriptors, filesystems, inside)

    def _gpu_mounts(self, gpus: Sequence[nvidia.Gpu], *, has_sys: bool) -> list[str]:
        arguments = []
        for device in nvidia.devices(gpus):
            arguments += ["--dev-bind", device, device]
        for path in () if has_sys else nvidia.system_paths(gpus):
            arguments += ["--ro-bind-try", path, path]
        for library in nvidia.driver_libraries():
            if missing := _hidden(library, self.shown):
                arguments += ["--ro-bind", str(library), str(missing)]
        return arguments


class Unconfined:
    kind, has_loopback, is_setuid = "none", True, False

    def __init__(self, clock: Path) -> None:
        self.clock = clock
        self.root = str(clock.parent / "room")

    def shared_path(self, file: Path) -> str:
        return str(file)

    def set_up(
        self,
        stack: ExitStack,
        program: Path,
        inputs: Mapping[str, Content],
        scratch: int,
        access: Access,
    ) -> Setup:
        root = Path(self.root)
        stack.callback(files.remove, root)
        (root / "tmp").mkdir(parents=True)
        for name, content in inputs.items():
            path = root / "input" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, OnDisk):
                path.symlink_to(content.path)
            else:
                path.write_bytes(content)
        variables = {name: str(file) for name, file in access.shared.items()} | nvidia.variables(access.gpus)
        return Setup(str(program), str(self.clock), variables=variables)


@contextmanager
def as_descriptor(content: bytes, folder: Path) -> Iterator[int]:
    """A descriptor from which to read `content`, which never has a name on disk."""
    with tempfile.TemporaryFile(dir=folder) as file:
        file.write(content)
        file.flush()
        os.lseek(file.fileno(), 0, os.SEEK_SET)
        yield file.fileno()


@functools.cache
def _hosts(leader: str) -> bytes:
    """A run that is kept to its peers can't ask a name server, so it is told the names that MPI needs."""
    lines = ["127.0.0.1 localhost\n"]
    for name in dict.fromkeys([leader, socket.gethostname()]):
        with suppress(OSError, UnicodeError):
            full, _, addresses = socket.gethostbyname_ex(name)
            lines += [f"{address} {full} {name} {name.partition('.')[0]}\n" for address in addresses]
    return "".join(lines).encode()


def _mounts(extra_paths: list[str], private: list[Path]) -> tuple[list[str], dict[Path, bool]]:
    """Show the system, this Python and the site's extra paths, and cover any private folder among them.

    Returns bubblewrap's arguments, and for each mount whether it shows (True) or covers (False) that path.
    """
    arguments = []
    shown = [path for pattern in SYSTEM_PATTERNS for path in Path("/").glob(pattern) if path.exists()]
    for folder in map(Path, SYSTEM_FOLDERS):
        if folder.is_symlink():
            arguments += ["--symlink", os.readlink(folder), str(folder)]
        elif folder.exists():
            shown.append(folder)
    python = [Path(sys.base_prefix), Path(sys.base_prefix).resolve(), Path(sys.executable).resolve()]
    python = [path for path in python if path != Path("/")]
    for path in [*python, *(Path(extra).expanduser() for extra in extra_paths)]:
        if not path.is_absolute() or not path.exists():
            raise SiteFault(
                f"The sandbox's extra path {path} is not an absolute path that exists on this node.",
                code=EXTRA_PATHS,
            )
        if path.resolve() in (Path("/"), Path("/tmp")) or path.parts[1] in ("proc", "dev"):
            raise SiteFault(
                f"{path} can't be shown in the sandbox. Name the folders that hold the software.",
                code=EXTRA_PATHS,
            )
        shown.append(path)
    secrets = {folder.resolve() for folder in private if folder.is_dir()}
    covered = {
        path / secret.relative_to(path.resolve())
        for path in shown
        for secret in secrets
        if secret.is_relative_to(path.resolve())
    }
    visible: dict[Path, bool] = {}
    # Outer paths come first, so that software inside a covered folder is shown again.
    for path in sorted({*shown, *covered}):
        if path in covered:
            visible[path] = False
            arguments += ["--tmpfs", str(path)]
        elif not _is_shown(path, visible):
            visible[path] = True
            arguments += ["--ro-bind", str(path), str(path)]
    for path in sorted(covered):
        arguments += ["--remount-ro", str(path)]
    return arguments, visible


def _hidden(path: Path, mounts: dict[Path, bool]) -> Path | None:
    """Resolve an existing path as the sandbox would. Return the target that is missing there, if any."""
    here, rest = Path("/"), list(path.parts)
    for _ in range(1000):  # Links that are sound outside may loop inside.
        if not rest:
            break
        name = rest.pop(0)
        here = here.parent if name == ".." else here / name
        if here in mounts:
            continue
        if _is_shown(here, mounts) or str(here) in SYSTEM_FOLDERS:
            if here.is_symlink():
                here, rest = here.parent, [*Path(os.readlink(here)).parts, *rest]
        elif not any(here in mount.parents for mount in mounts):
            return Path(os.path.normpath(here.joinpath(*rest)))
    return None if _is_shown(here, mounts) and os.path.exists(here) else here


def _is_shown(path: Path, mounts: dict[Path, bool]) -> bool:
    return next((mounts[folder] for folder in (path, *path.parents) if folder in mounts), False)
