"""The lab's interface: start, stop and enter its sites."""

import contextlib
import dataclasses
import fcntl
import os
import random
import shutil
import subprocess
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Self

from testbed.lab import state
from testbed.lab.campus import software
from testbed.lab.daemon import client, launch
from testbed.lab.detection import missing_packages, require_campus_support, system_tree
from testbed.lab.model import MAX_SITES, LabError, LabSite, SiteSpec
from testbed.lab.processes import listen_on_loopback, wait_until
from testbed.lab.sites import rootfs, single_sshd

if TYPE_CHECKING:
    from testbed.lab.authority import Authority, Credential

PORTS = range(20_000, 32_000)  # Below the ports that the kernel gives to outgoing connections.
SYSTEM_PYTHON = "/usr/bin/python3"

PUT = """\
set -e
mkdir -p -- "$(dirname -- "$1")"
draft=$(mktemp -- "$1.XXXXXX")
trap 'rm -f -- "$draft"' EXIT
cat >"$draft"
chmod "$2" -- "$draft"
mv -fT -- "$draft" "$1"
"""
AUTHORIZE = """\
set -e
umask 077
mkdir -p .ssh
grep -qsxF -- "$1" .ssh/authorized_keys || printf '%s\\n' "$1" >>.ssh/authorized_keys
"""
WITH_PROXY = """\
set -e
umask 077
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cat >"$folder/credential"
export X509_USER_PROXY="$folder/proxy" GLOBUS_USAGE_OPTOUT=1
grid-proxy-init -q -cert "$folder/credential" -key "$folder/credential" -out "$X509_USER_PROXY"
"$@" </dev/null
"""


class Lab:
    """The sites kept in one folder. Any number of processes may use a `Lab` on the same folder."""

    def __init__(self, folder: Path, sudo: bool = False) -> None:
        self.folder = Path(folder).resolve()
        self._sudo = sudo

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.down()

    def up(self, specs: Iterable[SiteSpec], detach: bool = False) -> list[LabSite]:
        """Start these sites, creating those that are new. Unless detached, they end with this process."""
        specs = list(specs)
        if len({spec.name for spec in specs}) < len(specs):
            raise LabError("Two lab sites can't have the same name.")
        self._create_folder()
        with self._exclusive():
            is_up = self._running() is not None
            record = state.load(self.folder)
            if record is None and (self.folder / state.SITES).exists():
                raise LabError(f"{self.folder} has no {state.RECORD}, but is in use. Choose another folder.")
            if record is None or not is_up:
                earlier = record.privilege if record and record.sites else None
                privilege = launch.choose_privilege(self.folder, self._sudo, earlier)
                record = state.LabRecord(privilege, record.sites if record else {})
            if any(spec.campus for spec in specs):
                require_campus_support(record.privilege)
            if record.privilege == "plain":
                specs = [SiteSpec(name) for name in [*record.sites, *(spec.name for spec in specs)][:1]]
            self._register(record, specs)
            if is_up:
                self._join(specs, detach)
            else:
                self._launch(record.privilege, specs, detach)
        sites = {site.name: site for site in self.sites()}
        return [sites[spec.name] for spec in specs]

    def sites(self) -> list[LabSite]:
        record = state.load(self.folder)
        if record is None:
            return []
        running = self._running() or {}
        return [self._describe(record, site, running) for site in record.sites.values()]

    def specs(self) -> list[SiteSpec]:
        """What the existing sites were made from. `up(specs())` brings them all back."""
        record = state.load(self.folder)
        return [site.spec for site in record.sites.values()] if record else []

    def stop(self, name: str) -> None:
        """Cut the site's power. Its files are kept."""
        client.ask(self.folder, {"verb": "stop", "name": self._site(name).name})

    def start(self, name: str) -> None:
        client.ask(self.folder, {"verb": "start", "names": [self._site(name).name]})

    def down(self) -> None:
        """End every site, and return when nothing of the lab is running."""
        with contextlib.suppress(client.NotUp):
            client.ask(self.folder, {"verb": "down"})
        self._wait_for_supervisor()

    def destroy(self) -> None:
        """Take the lab down and delete its files, and its folder if nothing else is in it."""
        record = state.load(self.folder)
        if record is None:
            return
        with self._exclusive():
            self.down()
            if record.sites and (self.folder / state.SITES).exists():
                launch.run_supervisor(record.privilege, "erase", str(self.folder))
            for path in (self.folder / name for name in state.CONTENTS):
                if path.is_dir():
                    shutil.rmtree(path)
                else:
                    path.unlink(missing_ok=True)
            with contextlib.suppress(OSError):
                self.folder.rmdir()

    def run(
        self,
        name: str,
        argv: Sequence[str],
        *,
        input: bytes | None = None,
        user: str = "root",
        node: str | None = None,
        timeout: float | None = 60,
    ) -> subprocess.CompletedProcess[bytes]:
        """Run a command in the user's home, without SSH. Raises `subprocess.TimeoutExpired` if it is late."""
        return client.capture(self.folder, self._run_request(name, argv, user, node), input or b"", timeout)

    def attach(self, name: str, argv: Sequence[str], *, user: str = "root", node: str | None = None) -> int:
        """Run a command on this process's own standard streams, and return its status."""
        return int(client.ask(self.folder, self._run_request(name, argv, user, node), [0, 1, 2])["status"])

    def put(self, name: str, path: str, data: bytes, mode: int = 0o644) -> None:
        """Replace a file of root's in the site, creating its folders."""
        if not str(path).startswith("/"):
            raise LabError(f"A path in a lab site starts with /, and {str(path)!r} does not.")
        result = self.run(name, ["sh", "-c", PUT, "put", str(path), f"{mode:o}"], input=data)
        _require(result, f"write {path} on {name}")

    def authorize_judge(self, name: str, public_key_line: str) -> None:
        """Add a line to the judge's ~/.ssh/authorized_keys, unless it is there."""
        line = public_key_line.strip()
        if len(line.splitlines()) != 1:
            raise LabError("A public key is one line.")
        if self._site(name).isolated:
            result = self.run(name, ["sh", "-c", AUTHORIZE, "authorize", line], user=state.JUDGE)
            _require(result, f"authorize the judge's key on {name}")
            return
        with single_sshd.authorized_keys(self.folder, name).open("a+") as keys:
            keys.seek(0)
            if line not in keys.read().splitlines():
                keys.write(line + "\n")

    def authority(self) -> "Authority":
        """The certificate authority that this lab's gatekeepers trust."""
        from testbed.lab.authority import Authority  # The supervisor runs without site-packages.

        self._create_folder()
        return Authority(self.folder / state.AUTHORITY)

    def run_with_proxy(
        self, name: str, credential: "Credential", argv: Sequence[str], *, timeout: float | None = 120
    ) -> subprocess.CompletedProcess[bytes]:
        """Run a Globus client as the holder of a certificate, who needs no account on the site."""
        if not self._site(name).gatekeeper:
            raise LabError(f"Lab site {name} has no gatekeeper.")
        pem = credential.certificate_pem + credential.key_pem
        command = ["sh", "-c", WITH_PROXY, "proxy", *argv]
        result = self.run(name, command, input=pem, user=state.GRID_CLIENT, timeout=timeout)
        result.args = list(argv)
        return result

    def _run_request(self, name: str, argv: Sequence[str], user: str, node: str | None) -> dict[str, object]:
        if isinstance(argv, str) or not argv or any("\0" in os.fspath(word) for word in argv):
            raise LabError("A command is a list of one or more words, with no NUL in them.")
        words = [os.fspath(word) for word in argv]
        return {"verb": "run", "name": name, "node": node, "user": user, "argv": words}

    def _create_folder(self) -> None:
        if "\n" in str(self.folder):
            raise LabError("The lab's folder can't have a line break in its path.")
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            self.folder.chmod(0o700)  # Sites hold files of uids that may be someone's on this machine.
        except OSError as error:
            raise LabError(f"Can't use {self.folder} for the lab: {error.strerror}.") from error

    @contextlib.contextmanager
    def _exclusive(self) -> Iterator[None]:
        descriptor = os.open(self.folder, os.O_RDONLY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            yield
        finally:
            os.close(descriptor)

    def _running(self) -> dict[str, str] | None:
        """The running sites' host keys, or None if the lab is down."""
        try:
            return dict(client.ask(self.folder, {"verb": "status"})["running"])
        except client.NotUp:
            return None

    def _wait_for_supervisor(self) -> None:
        def has_ended() -> bool:
            try:
                with (self.folder / state.RUNNING_LOCK).open() as lock:
                    fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return False
            except (FileNotFoundError, NotADirectoryError):
                pass
            return True

        wait_until(has_ended, "the lab to end")

    def _register(self, record: state.LabRecord, specs: list[SiteSpec]) -> None:
        for spec in specs:
            if record.privilege != "plain" and (missing := missing_packages(spec)):
                raise LabError(f"Lab site {spec.name} needs these packages: {', '.join(missing)}.")
            if spec.name in record.sites and (earlier := record.sites[spec.name].spec) != spec:
                raise LabError(
                    f"Lab site {spec.name} already exists as {earlier}. Use another name, or destroy the lab."
                )
        new = [spec for spec in specs if spec.name not in record.sites]
        if len(record.sites) + len(new) > MAX_SITES:
            raise LabError(f"A lab has up to {MAX_SITES} sites.")
        trees = {spec.name: system_tree(spec) for spec in new}
        campus_tree = str(software.ensure()) if any(spec.campus for spec in specs) else ""
        state.save(self.folder, record)  # Marks the folder as the lab's, even if making keys fails.
        for spec in new:
            site = record.sites[spec.name] = state.SiteRecord(
                spec, len(record.sites), _free_port(record), self._make_keys(spec), trees[spec.name]
            )
            for host in site.addresses if spec.campus else ():
                if host != site.name:
                    site.other_keys[host] = self._make_keys(spec, host)
                if host not in site.back_ends:
                    site.own_ports[host] = _free_port(record)
        for name in (spec.name for spec in specs if spec.campus):
            record.sites[name] = dataclasses.replace(record.sites[name], software=campus_tree)
        state.save(self.folder, record)

    def _make_keys(self, spec: SiteSpec, host: str = "") -> str:
        seed = state.seed_folder(self.folder, spec.name, host)
        shutil.rmtree(seed, ignore_errors=True)
        (seed / state.HOST_KEY).parent.mkdir(parents=True)
        if spec.gatekeeper:
            self.authority().equip_host(seed / "etc/grid-security", f"{spec.name}.{state.DOMAIN}")
        return rootfs.generate_key(seed / state.HOST_KEY)

    def _launch(self, privilege: state.Privilege, specs: list[SiteSpec], detach: bool) -> None:
        self._wait_for_supervisor()
        (self.folder / state.RUNNING_LOCK).touch()
        (self.folder / state.LOG).write_bytes(b"")
        try:
            launch.run_supervisor(privilege, "start", str(self.folder), str(os.getpid()))
            client.ask(self.folder, {"verb": "start", "names": [spec.name for spec in specs]})
            if detach:
                client.ask(self.folder, {"verb": "detach"})
        except BaseException as error:
            self.down()
            if privilege != "plain" and not any(self.folder.glob(f"{state.SITES}/*/{state.HOSTS}")):
                # Nothing was built, as when sudo was refused, so the next start may use another privilege.
                state.save(self.folder, state.LabRecord(privilege))
            if isinstance(error, client.NotUp):
                said = (self.folder / state.LOG).read_text(errors="replace").strip()
                raise LabError(f"The lab ended while it was starting. {said}".strip()) from error
            raise

    def _join(self, specs: list[SiteSpec], detach: bool) -> None:
        if not detach:
            with open(os.pidfd_open(os.getpid()), "rb", 0) as this_process:
                client.ask(self.folder, {"verb": "adopt"}, [this_process.fileno()])
        client.ask(self.folder, {"verb": "start", "names": [spec.name for spec in specs]})

    def _site(self, name: str) -> LabSite:
        record = state.load(self.folder)
        if record is None:
            raise LabError(f"There is no lab in {self.folder}.")
        if name not in record.sites:
            raise LabError(f"The lab has no site {name!r}; it has {', '.join(record.sites) or 'none'}.")
        return self._describe(record, record.sites[name], {})

    def _describe(self, lab: state.LabRecord, site: state.SiteRecord, running: dict[str, str]) -> LabSite:
        isolated = lab.privilege != "plain"
        return LabSite(
            name=site.name,
            host="127.0.0.1",
            port=site.port,
            host_key=running.get(site.name, "\n".join(map(site.key_of, site.login_nodes))),
            judge_user=state.JUDGE if isolated else single_sshd.user_name(),
            work_dir=state.JUDGE_WORK_DIR if isolated else str(single_sshd.work_dir(self.folder, site.name)),
            python=SYSTEM_PYTHON if isolated or os.path.exists(SYSTEM_PYTHON) else sys.executable,
            scheduler=site.spec.scheduler,
            nodes=list(site.back_ends) or [site.name if isolated else "localhost"],
            cpus_per_node=site.cpus_per_node,
            uid_range=site.uid_range,
            machine_lock=state.SITE_MACHINE_LOCK if isolated else str(self.folder / state.MACHINE_LOCK),
            isolated=isolated,
            running=site.name in running,
            gatekeeper=site.full_name if site.spec.gatekeeper else None,
            campus=site.spec.campus,
            own_ports=site.own_ports,
            wan=site.spec.wan,
            wan_address=site.wan_addresses.get(site.name, ""),
        )


def _free_port(record: state.LabRecord) -> int:
    taken = {port for site in record.sites.values() for port in (site.port, *site.own_ports.values())}
    # A seeded generator would give the same ports to labs that run side by side.
    for port in random.SystemRandom().sample(PORTS, 200):
        with contextlib.suppress(LabError), listen_on_loopback(port):
            if port not in taken:
                return port
    raise LabError(f"No port from {PORTS.start} to {PORTS.stop - 1} is free on 127.0.0.1.")


def _require(result: subprocess.CompletedProcess[bytes], what: str) -> None:
    if result.returncode:
        raise LabError(f"Can't {what}: {result.stderr.decode(errors='replace').strip()}")
