"""The fallback where namespaces are refused: one sshd, run as the current user."""

import os
import pwd
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from testbed.lab import state
from testbed.lab.detection import find_program
from testbed.lab.model import LabError
from testbed.lab.processes import kill_descendants, listen_on_loopback, wait_until


def home(folder: Path, name: str) -> Path:
    return state.site_folder(folder, name) / "home"


def work_dir(folder: Path, name: str) -> Path:
    return state.site_folder(folder, name) / "work"


def authorized_keys(folder: Path, name: str) -> Path:
    return home(folder, name) / ".ssh" / "authorized_keys"


def user_name() -> str:
    return pwd.getpwuid(os.geteuid()).pw_name


class SingleSshd:
    def __init__(self, folder: Path, record: state.SiteRecord) -> None:
        self._folder = folder
        self._record = record
        self._own = state.site_folder(folder, record.name)
        self._key = state.seed_folder(folder, record.name) / state.HOST_KEY
        self._sshd: subprocess.Popen[bytes] | None = None
        # sshd dies with the thread that starts it, so that thread has to last as long as the server.
        self._parent = ThreadPoolExecutor(1)

    @property
    def running(self) -> bool:
        return self._sshd is not None and self._sshd.poll() is None

    def host_key(self) -> str:
        return self._record.host_key

    def start(self) -> None:
        name, configuration, log = self._record.name, self._own / "sshd_config", self._own / "sshd.log"
        listen_on_loopback(self._record.port).close()
        authorized_keys(self._folder, name).parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        work_dir(self._folder, name).mkdir(mode=0o700, exist_ok=True)
        (self._folder / state.MACHINE_LOCK).touch(mode=0o600)
        if os.geteuid() == 0:
            Path("/run/sshd").mkdir(exist_ok=True)  # Root's sshd insists on this empty folder.
        configuration.write_bytes(os.fsencode(self._configuration()))
        log.write_bytes(b"")
        sshd = [find_program("sshd") or "sshd", "-D", "-f", str(configuration), "-h", str(self._key)]
        command = ["setpriv", "--pdeathsig", "KILL", *sshd, "-E", str(log)]
        self._sshd = self._parent.submit(lambda: subprocess.Popen(command)).result()
        wait_until(lambda: b"Server listening" in log.read_bytes() or not self.running, "sshd")
        if not self.running:
            raise LabError(f"sshd said: {log.read_text(errors='replace').strip()}")

    def stop(self) -> None:
        kill_descendants(os.getppid())  # Detached runs have become the supervisor's children.
        if self._sshd:
            self._sshd.wait()

    def command(self, argv: list[str], user: str, node: str | None) -> list[str]:
        raise LabError(
            f"Lab site {self._record.name} is not isolated: it is this machine and your own account, so the "
            "lab runs no commands and writes no files there."
        )

    def _configuration(self) -> str:
        keys = str(authorized_keys(self._folder, self._record.name)).replace("%", "%%")
        return f"""\
ListenAddress 127.0.0.1:{self._record.port}
AuthorizedKeysFile {_quote(keys)}
SetEnv {_quote(f"HOME={home(self._folder, self._record.name)}")}
AllowUsers {_quote(user_name())}
AuthenticationMethods publickey
PermitRootLogin prohibit-password
PermitUserRC no
DisableForwarding yes
PidFile none
UsePAM no
# The lab's folder is private, but may be below /tmp.
StrictModes no
MaxStartups 100
Subsystem sftp internal-sftp
"""


def _quote(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'
