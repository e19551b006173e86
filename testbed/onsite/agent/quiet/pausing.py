"""Pause participants' processes that use the CPU, for as long as this process lives.

They are stopped as a debugger stops them, with ptrace(2), though nothing of theirs is read or changed. Unlike
SIGSTOP, that is invisible to their shell and SIGCONT doesn't undo it. Unlike a frozen cgroup, it moves
nothing out of the site's own cgroups, and the kernel lets them go on however this process ends.
"""

from __future__ import annotations

import ctypes
import os
import pwd
import signal
import time
from contextlib import suppress

SEIZE, INTERRUPT, ANY_THREAD = 0x4206, 0x4207, 0x40000000
POLL_SECONDS = 0.05
# A process is busy once it has used BUSY_SECONDS of CPU beyond BUSY_SHARE of one CPU. Logins need less.
BUSY_SECONDS, BUSY_SHARE = 0.05, 0.05
# The same for all participants together. It catches work that is spread over many small processes.
TOTAL_SECONDS, TOTAL_SHARE = 0.5, 0.03
TICKS_PER_SECOND = os.sysconf("SC_CLK_TCK")

libc = ctypes.CDLL(None, use_errno=True)
libc.ptrace.argtypes = [ctypes.c_long] * 4


class Process:
    def __init__(self, uid: int) -> None:
        self.uid = uid
        self.seconds = self.children_seconds = self.excess = 0.0
        self.is_paused = False


class Pause:
    """Pauses what is busy when it is made. Call `poll` every POLL_SECONDS from then on."""

    def __init__(self, accounts: dict[int, str]) -> None:
        self.accounts = accounts
        self.confirmed: dict[int, bool] = {}
        self.processes: dict[int, Process] = {}
        self.spent: dict[int, float] = {}  # Recent CPU seconds, by uid.
        self.halted: set[int] = set()  # Uids whose every process is paused, busy or not.
        self.others: dict[int, int] = {}  # Other users' new processes, with their ages in polls.
        self.newest, self.listed, self.polled_at = _newest_pid(), _pids(), time.monotonic()
        for pid in self.listed:
            if process := self._adopt(pid, _status(pid)):
                with suppress(OSError):
                    process.seconds, process.children_seconds = _seconds(pid), _children_seconds(pid)
        for pid, process in list(self.processes.items()):
            if process.seconds > BUSY_SECONDS and any(map(_is_running, _threads(pid).values())):
                self._pause(pid)

    def poll(self) -> None:
        now = time.monotonic()
        elapsed, self.polled_at = now - self.polled_at, now
        active_uids = self._find_new()
        used = self._measure(elapsed)
        # Processes that live for a moment can't be measured, but are caught running as often as they run.
        for uid in active_uids:
            used[uid] = max(used.get(uid, 0), POLL_SECONDS)
        self._charge(used, elapsed)
        # A process that keeps handing its work on to a child has to be caught between two forks.
        while active_uids & self.halted and time.monotonic() < now + POLL_SECONDS:
            active_uids = self._find_new()

    def _find_new(self) -> set[int]:
        """Return the uids of the new processes that were running."""
        active_uids = set()

        def examine(pid: int) -> None:
            status = _status(pid)
            pid = int(status.get("Tgid", 0))
            if process := self._adopt(pid, status):
                if process.uid in self.halted:
                    self._pause(pid)
                if _is_running(status):
                    active_uids.add(process.uid)

        # sshd and the like start a participant's process as root, so others' are rechecked, ever more rarely.
        self.others = {pid: age + 1 for pid, age in self.others.items() if pid in self.listed}
        unknown = {pid for pid, age in self.others.items() if age.bit_length() > (age - 1).bit_length()}
        newest = _newest_pid()
        # The newest process may soon be gone, and its pid is allocated before /proc lists it.
        if newest not in self.listed:
            examine(newest)
        if newest != self.newest:
            before, self.newest, self.listed = self.listed, newest, _pids()
            self.others.update(dict.fromkeys(self.listed - before, 0))
            unknown |= self.listed - before
        for pid in sorted(unknown, reverse=True):
            examine(pid)
        return active_uids

    def _adopt(self, pid: int, status: dict[str, str]) -> Process | None:
        """Start to follow a process, if it is a participant's and new to us."""
        if pid in self.processes or not self._is_participants(status):
            return None
        self.processes[pid] = Process(_uid(status))
        return self.processes[pid]

    def _is_participants(self, status: dict[str, str]) -> bool:
        uid = _uid(status)
        if uid in self.accounts and uid not in self.confirmed:  # On this machine it may be someone else's.
            with suppress(KeyError):
                self.confirmed[uid] = pwd.getpwuid(uid).pw_name == self.accounts[uid]
        return self.confirmed.get(uid, False)

    def _measure(self, elapsed: float) -> dict[int, float]:
        """Pause what is busy, and return the CPU time that each uid has used since the last poll."""
        used: dict[int, float] = {}
        for pid, process in list(self.processes.items()):
            try:
                seconds = _seconds(pid)
                own, process.seconds = max(seconds - process.seconds, 0), seconds
                process.excess = max(process.excess + own - BUSY_SHARE * elapsed, 0)
                if not own:
                    continue
                children = _children_seconds(pid)
            except OSError:
                del self.processes[pid]
                continue
            # A child's total is added when it ends, but most of a long one's was already counted.
            reaped = min(max(children - process.children_seconds, 0), POLL_SECONDS)
            process.children_seconds = children
            used[process.uid] = used.get(process.uid, 0) + own + reaped
            if process.is_paused or process.excess > BUSY_SECONDS:
                self._pause(pid)
        return used

    def _charge(self, used: dict[int, float], elapsed: float) -> None:
        """Halt the heaviest accounts until the rest are within what all may use together."""
        total = sum(self.spent.values())
        kept = max(1 - TOTAL_SHARE * elapsed / total, 0) if total else 0
        spent = {uid: seconds * kept for uid, seconds in self.spent.items() if kept}
        for uid in used.keys() - self.halted:
            spent[uid] = spent.get(uid, 0) + used[uid]
        while sum(spent.values()) > TOTAL_SECONDS:
            uid = max(spent, key=spent.__getitem__)
            del spent[uid]
            self.halted.add(uid)
            for pid in [pid for pid, process in self.processes.items() if process.uid == uid]:
                self._pause(pid)
        self.spent = spent

    def _pause(self, pid: int) -> None:
        """Safe to repeat, which catches new threads and lets go of those that have been killed."""
        self.processes[pid].is_paused = True
        # The first thread comes last, since its end is reported only after the others'.
        for thread, status in sorted(_threads(pid).items(), key=lambda item: item[0] == pid):
            tracer = int(status.get("TracerPid", 0))
            if tracer == os.getpid():
                # Waiting for one that is only stopped could swallow a signal that is on its way to it.
                if status["State"].startswith("Z"):
                    with suppress(ChildProcessError):
                        os.waitpid(thread, os.WNOHANG | ANY_THREAD)
            elif self._is_participants(status):
                if tracer:
                    self._pause_under_debugger(thread, status, _status(tracer))
                else:
                    seize(thread)

    def _pause_under_debugger(self, thread: int, status: dict[str, str], debugger: dict[str, str]) -> None:
        """A thread has one tracer at most. At any signal it waits for that one, so we pause the tracer."""
        pid = int(debugger.get("Tgid", 0))
        self._adopt(pid, debugger)
        if pid not in self.processes:
            return
        if not self.processes[pid].is_paused:
            self._pause(pid)
        if _is_running(status):
            is_blocked = int(status["SigBlk"], 16) >> (signal.SIGURG - 1) & 1
            with suppress(ProcessLookupError):  # Programs ignore SIGURG, and gdb passes it on in silence.
                os.kill(thread, signal.SIGSTOP if is_blocked else signal.SIGURG)


def seize(thread: int) -> bool:
    return bool(libc.ptrace(SEIZE, thread, 0, 0) == 0 and libc.ptrace(INTERRUPT, thread, 0, 0) == 0)


def _read(path: str) -> bytes:
    with open(path, "rb", buffering=0) as file:
        return file.read()


def _pids() -> set[int]:
    return {int(name) for name in os.listdir("/proc") if name.isdigit()}


def _newest_pid() -> int:
    return int(_read("/proc/loadavg").split()[-1])


def _status(thread: int) -> dict[str, str]:
    """The fields of the thread's status file. Empty if the thread has ended."""
    try:
        lines = _read(f"/proc/{thread}/status").decode("latin-1").split("\n")[1:]  # Without its own name.
    except OSError:
        return {}
    return {name: value for name, _, value in (line.partition(":\t") for line in lines)}


def _threads(pid: int) -> dict[int, dict[str, str]]:
    try:
        return {thread: _status(thread) for thread in map(int, os.listdir(f"/proc/{pid}/task"))}
    except OSError:
        return {}


def _uid(status: dict[str, str]) -> int:
    return int(status.get("Uid", "-1").split()[0])


def _is_running(status: dict[str, str]) -> bool:
    return status.get("State", "").startswith("R")


def _seconds(pid: int) -> float:
    """Read the clock that clock_getcpuclockid(3) names. It is exact, and far cheaper than a file in /proc."""
    return time.clock_gettime(~pid << 3 | 2)


def _children_seconds(pid: int) -> float:
    return sum(map(int, _read(f"/proc/{pid}/stat").rpartition(b")")[2].split()[13:15])) / TICKS_PER_SECOND
