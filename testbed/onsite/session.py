"""Supervises one interactive session, as the participant. The client sends this source with each command.

It runs one command, and then ends everything that the command started. It does so sooner if the connection
drops or the time is up. For a job, one copy runs the scheduler's client on the front end, and another
runs on the node.
"""

from __future__ import annotations

import contextlib
import ctypes
import json
import os
import pwd
import re
import select
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import tarfile
import tempfile
import threading
import time
from pathlib import Path
from typing import Any

READY = "gridchallenge-debugger-ready"
SENT_LIST = ".gridchallenge-sent.json"
OUT_OF_TIME, DROPPED = 124, 129
GRACE_SECONDS = 3
PR_SET_PDEATHSIG, PR_SET_CHILD_SUBREAPER = 1, 36
# mpiexec keeps each rank's streams, so the chosen rank fetches the session's through a private socket.
RANK = """\
import json, os, socket, sys
path, wanted, plain, debugged = json.loads(sys.argv[1])
names = "OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK"
rank = next((os.environ[name] for name in names if name in os.environ), None)
if rank is None:
    sys.exit("gridchallenge: This mpiexec doesn't tell processes their rank.")
if int(rank) != wanted:
    os.execvp(plain[0], plain)
with socket.socket(socket.AF_UNIX) as session:
    session.connect(path)
    for number, stream in enumerate(socket.recv_fds(session, 1, 2)[1]):
        os.dup2(stream, number)
        os.close(stream)
os.execvp(debugged[0], debugged)
"""


class Failure(Exception):
    """The message is for the participant."""


def main(plan: dict[str, Any]) -> int:
    # Some schedulers kill only a job's process group. A supervisor outside it then ends the other processes.
    must_outlive_job = plan.get("must_outlive_job")
    if must_outlive_job and (supervisor := os.fork()):
        return _stand_in_for(supervisor)
    # Orphans become our children, so that setsid and nohup hide nothing.
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    signals = _catch_signals()
    if must_outlive_job:
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, int(signal.SIGTERM), 0, 0, 0)
    try:
        with contextlib.ExitStack() as cleanup:
            cleanup.callback(_end_descendants)
            child = _start_job(plan, cleanup) if "job" in plan else _start_work(plan, cleanup)
            if must_outlive_job:
                os.setpgid(0, 0)  # The command stays in the job's group, which has the terminal.
            return _watch(child.pid, signals, plan["seconds"], plan.get("silence", 0))
    except Failure as failure:
        _say(str(failure))
        return 127
    except (OSError, tarfile.TarError) as error:
        _say(f"On {socket.gethostname()}: {error}")
        return 126


def _stand_in_for(supervisor: int) -> int:
    """Be the process that the scheduler knows. If it is killed, the supervisor gets SIGTERM."""
    for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGTSTP):
        signal.signal(number, signal.SIG_IGN)
    return os.waitstatus_to_exitcode(os.waitpid(supervisor, 0)[1])


def _catch_signals() -> int:
    """Return a pipe that yields each signal's number. Ignored signals would be inherited by children."""
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    signal.set_wakeup_fd(writer, warn_on_full_buffer=False)
    for name in ("SIGCHLD", "SIGHUP", "SIGTERM", "SIGINT", "SIGQUIT", "SIGTSTP"):
        signal.signal(getattr(signal, name), lambda *_: None)
    return reader


def _start_job(plan: dict[str, Any], cleanup: contextlib.ExitStack) -> subprocess.Popen[bytes]:
    job = plan["job"]
    script = Path.home() / f".{job['name']}.sh"  # Schedulers split or cut a long command.
    cleanup.callback(script.unlink, missing_ok=True)
    script.touch(0o600)
    script.write_text(job["script"], encoding="utf-8")
    # These run last to first. The second cancelling catches a job that was being submitted during the first.
    cleanup.callback(_cancel, job["cancel"])
    cleanup.callback(_end_descendants)
    cleanup.callback(_cancel, job["cancel"])
    return subprocess.Popen(["bash", "-c", job["start"], "gridchallenge", str(script)])


def _cancel(command: str) -> None:
    quiet = subprocess.DEVNULL
    with contextlib.suppress(OSError, subprocess.TimeoutExpired):
        subprocess.run(["bash", "-c", command], stdin=quiet, stdout=quiet, stderr=quiet, timeout=60)


def _start_work(plan: dict[str, Any], cleanup: contextlib.ExitStack) -> subprocess.Popen[bytes]:
    folder = Path.home() / os.path.expanduser(plan["folder"])
    if plan.get("receive"):
        _receive(folder)
    elif not plan["folder_is_required"] and not folder.is_dir():
        folder = Path.home()
    os.chdir(folder)
    os.environ["PWD"] = str(folder)
    if plan["nice"]:
        os.nice(19)
    argv = plan["argv"] or [pwd.getpwuid(os.getuid()).pw_shell or "/bin/sh"]  # Jobs may have another $SHELL.
    if "debug" in plan:
        return _start_debugger(argv, cleanup, **plan["debug"])
    return subprocess.Popen(argv, executable=_find(argv[0]))


def _find(program: str) -> str:
    if found := shutil.which(program):
        return os.path.abspath(found)
    hint = f" Try ./{program}." if shutil.which(f"./{program}") else ""
    raise Failure(f"There is no program {program} on {socket.gethostname()}, in {os.getcwd()}.{hint}")


def _receive(folder: Path) -> None:
    """Replace what was sent last time. Files that were made here stay."""
    folder.mkdir(0o700, parents=True, exist_ok=True)
    with contextlib.suppress(FileNotFoundError, ValueError):
        for name in json.loads((folder / SENT_LIST).read_text()):
            with contextlib.suppress(OSError):
                (folder / name).unlink()
    names = []
    try:
        with tarfile.open(fileobj=sys.stdin.buffer, mode="r|gz") as archive:
            archive.extraction_filter = lambda member, _: member  # The participant's own files.
            for member in archive:
                names.append(member.name)
                if not member.isdir():
                    (folder / member.name).unlink(missing_ok=True)
                archive.extract(member, folder)
                # Whatever the sender's clock says, make must find the file newer than the last build.
                os.utime(folder / member.name)
    finally:
        (folder / SENT_LIST).write_text(json.dumps(names))


def _start_debugger(
    argv: list[str], cleanup: contextlib.ExitStack, ranks: int | None, rank: int, job_variables: list[str]
) -> subprocess.Popen[bytes]:
    argv = [_find(argv[0]), *argv[1:]]
    # Releases of gdbserver differ in how they quote arguments, but none touches its wrapper's.
    wrapper = shlex.join(["/bin/sh", "-c", f"exec {shlex.join(argv)}"])
    server = [_find("gdbserver"), "--once", "--wrapper", wrapper, "--", "-", argv[0]]
    launcher = _find("mpiexec") if ranks else ""
    environment = {**os.environ, "SHELL": "/bin/sh"}
    os.write(1, f"\n{READY}\n".encode())
    if not ranks:
        return subprocess.Popen(server, env=environment)
    path = os.path.join(cleanup.enter_context(tempfile.TemporaryDirectory()), "streams")
    listener = cleanup.enter_context(socket.socket(socket.AF_UNIX))
    listener.bind(path)
    listener.listen()
    threading.Thread(
        target=lambda: socket.send_fds(listener.accept()[0], [b"."], [0, 1]), daemon=True
    ).start()
    # With these variables, mpiexec would ask the scheduler for further tasks, and wait for ours to end.
    hidden = (*job_variables, "PMI_", "PMIX_")
    each_rank = [sys.executable, "-I", "-c", RANK, json.dumps([path, rank, argv, server])]
    return subprocess.Popen(
        [launcher, "-n", str(ranks), *each_rank],
        env={name: value for name, value in environment.items() if not name.startswith(hidden)},
        stdin=subprocess.DEVNULL,
        stdout=2,
    )


def _watch(child: int, signals: int, seconds: float, silence: float) -> int:
    deadline = time.monotonic() + seconds
    next_check = time.monotonic() + silence if silence else deadline
    events = select.poll()
    events.register(signals, select.POLLIN)
    events.register(2, 0)  # Without a terminal, sshd sends no signal: it only closes our pipes.
    while (status := _reap().get(child)) is None:
        if (left := deadline - time.monotonic()) <= 0:
            _say("The session has reached its time limit.")
            return OUT_OF_TIME
        if silence and time.monotonic() >= next_check:
            if (quiet := _socket_idle_seconds()) >= silence:
                _say("The connection has fallen silent, so the session ends.")
                return DROPPED
            next_check = time.monotonic() + silence - quiet
        for stream, _ in events.poll(max(0, min(left, next_check - time.monotonic())) * 1000):
            if stream != signals or {signal.SIGHUP, signal.SIGTERM} & set(os.read(signals, 4096)):
                return DROPPED
    return status if status >= 0 else 128 - status


def _socket_idle_seconds() -> float:
    """Seconds since sshd's socket last received data, such as a keep-alive. 0 if that is unknown."""
    try:
        peer, peer_port, _, port = os.environ["SSH_CONNECTION"].split()
        program = shutil.which("ss") or "/usr/sbin/ss"
        argv = [program, "-tin", "state", "established", f"sport = :{port} and dport = :{peer_port}"]
        listing = subprocess.run(
            argv, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=10
        ).stdout
    except (KeyError, ValueError, OSError, subprocess.TimeoutExpired):
        return 0
    found = re.search(rf"[\s:\[]{re.escape(peer)}\]?:{peer_port}\b.*\n(.*)", listing)
    times = re.findall(r"\blast(?:rcv|ack):(\d+)", found[1]) if found else []
    return min(map(int, times)) / 1000 if len(times) == 2 else 0  # ss leaves out a time of 0.


def _reap() -> dict[int, int]:
    ended = {}
    with contextlib.suppress(ChildProcessError):
        while (found := os.waitpid(-1, os.WNOHANG))[0]:
            ended[found[0]] = os.waitstatus_to_exitcode(found[1])
    return ended


def _end_descendants() -> None:
    """Send SIGHUP, so that editors and shells save their state, and then SIGKILL."""
    started = time.monotonic()
    _signal(_descendants(), signal.SIGHUP, signal.SIGCONT)
    while (left := _descendants()) and (waited := time.monotonic() - started) < 20 * GRACE_SECONDS:
        if waited > GRACE_SECONDS:
            _signal(left, signal.SIGKILL)
        time.sleep(0.05)


def _signal(processes: list[int], *numbers: int) -> None:
    for process in processes:
        for number in numbers:
            with contextlib.suppress(OSError):
                os.kill(process, number)


def _descendants() -> list[int]:
    _reap()
    children: dict[int, list[int]] = {}
    for name in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError, IndexError):
            parent = Path("/proc", name, "stat").read_bytes().rpartition(b")")[2].split()[1]
            children.setdefault(int(parent), []).append(int(name))
    found = children.pop(os.getpid(), [])
    for process in found:
        found.extend(children.pop(process, []))
    return found


def _say(message: str) -> None:
    with contextlib.suppress(OSError):
        os.write(2, f"gridchallenge: {message}\n".encode(errors="replace"))
