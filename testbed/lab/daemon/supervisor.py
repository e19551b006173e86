"""The lab's top process, and the only entry point that runs with the lab's privilege.

The supervisor is PID 1 of a namespace that holds the whole lab, so that when it ends, however it ends, the
kernel removes every process, mount and network link. Without namespaces it is a subreaper and does that
itself. Its only child, the server, starts the sites and answers requests.
"""

import fcntl
import os
import shutil
import signal
import socket
import subprocess
import sys
import traceback
from pathlib import Path

from testbed.lab import linux, state
from testbed.lab.daemon import protocol
from testbed.lab.daemon.server import Server
from testbed.lab.model import SYSTEM_PATH, LabError
from testbed.lab.processes import kill_descendants, reap_children


def main() -> None:
    os.environ.clear()
    os.environ["PATH"] = SYSTEM_PATH
    os.umask(0o022)
    os.chdir("/")
    try:
        match sys.argv[1:]:
            case ["start", folder, owner]:
                _start(Path(folder), int(owner))
            case ["erase", folder]:
                shutil.rmtree(Path(folder, state.SITES))
    except (LabError, OSError) as error:
        sys.exit(str(error))


def _start(folder: Path, owner_pid: int) -> None:
    """Return once the socket listens, and leave the lab in the background, so that sudo can end."""
    record = state.load(folder)
    if record is None:
        raise LabError(f"{folder} holds no lab.")
    owner = os.pidfd_open(owner_pid)
    lock = os.open(folder / state.RUNNING_LOCK, os.O_RDONLY)
    fcntl.flock(lock, fcntl.LOCK_EX)
    listener = _listen(folder)
    isolated = record.privilege != "plain"
    if isolated:
        linux.call("unshare", linux.CLONE_NEWNS | linux.CLONE_NEWPID)
    if os.fork():
        os._exit(0)
    os.setsid()
    _redirect_output(folder / state.LOG)
    if isolated:
        subprocess.run(["mount", "--make-rprivate", "/"], check=True)
        subprocess.run(["mount", "-t", "proc", "proc", "/proc"], check=True)
    linux.prctl(linux.PR_SET_CHILD_SUBREAPER, 1)
    _reset_signals()
    server = os.fork()
    if not server:
        _serve(Server(folder, listener, owner))
    listener.close()
    _watch(server)
    (folder / state.CONTROL_SOCKET).unlink(missing_ok=True)


def _listen(folder: Path) -> socket.socket:
    listener = socket.socket(socket.AF_UNIX)
    with protocol.address(folder) as address:
        Path(address).unlink(missing_ok=True)
        previous = os.umask(0o177)
        listener.bind(address)
        os.umask(previous)
        os.chown(address, folder.stat().st_uid, -1, follow_symlinks=False)
    listener.listen(128)
    return listener


def _redirect_output(log: Path) -> None:
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(os.open(log, os.O_WRONLY | os.O_APPEND | os.O_NOFOLLOW), 1)
    os.dup2(1, 2)


def _reset_signals() -> None:
    """Every job would inherit the signals that the caller blocked or ignored (nohup, a shell's `&`)."""
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGCHLD):
        signal.signal(number, signal.SIG_DFL)


def _serve(server: Server) -> None:
    try:
        linux.prctl(linux.PR_SET_PDEATHSIG, signal.SIGTERM)
        server.serve()
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(0)


def _watch(server: int) -> None:
    signal.signal(signal.SIGTERM, lambda *_: os.kill(server, signal.SIGTERM))
    while os.wait()[0] != server:
        pass
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    kill_descendants(os.getpid())
    reap_children()
