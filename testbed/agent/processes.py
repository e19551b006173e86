"""List and end participants' processes on this machine."""

from __future__ import annotations

import os
import time
from collections.abc import Collection
from typing import NamedTuple

SIGKILL = 9


class Process(NamedTuple):
    pid: int
    parent: int
    uid: int
    command: str
    cpu_seconds: float
    memory_bytes: int


def running() -> dict[int, Process]:
    found = {}
    ticks, page = os.sysconf("SC_CLK_TCK"), os.sysconf("SC_PAGE_SIZE")
    for pid in filter(str.isdigit, os.listdir("/proc")):
        try:
            with open(f"/proc/{pid}/status", "rb") as status, open(f"/proc/{pid}/stat", "rb") as stat:
                # The folder's owner won't do: a process can make that root. Its name can hold anything.
                uid = int(status.read().partition(b"\nUid:")[2].split()[0])
                head, _, tail = stat.read().rpartition(b")")
            fields = tail.split()
            if fields[0] != b"Z" or int(fields[17]) > 1:  # A dead first thread can leave others running.
                command = head.partition(b"(")[2].decode(errors="replace")
                cpu = sum(map(int, fields[11:15])) / ticks
                found[int(pid)] = Process(int(pid), int(fields[1]), uid, command, cpu, int(fields[21]) * page)
        except (OSError, IndexError):
            continue  # It has just ended.
    return found


def busy(uids: Collection[int]) -> set[int]:
    return {process.uid for process in running().values() if process.uid in uids} if uids else set()


def end(uids: Collection[int], seconds: float = 10) -> set[int]:
    """End these users' processes, open SSH connections included. Return the uids that still have one."""
    deadline = time.monotonic() + seconds
    while (left := busy(uids)) and time.monotonic() < deadline:
        for uid in left:
            _kill_as(uid)
        time.sleep(0.02)
    return left


def _kill_as(uid: int) -> None:
    """Let the kernel pick the processes, as that user: it misses no fork and can hit nobody else."""
    assert uid >= 1000
    child = os.fork()
    if child == 0:
        try:
            os.setresuid(uid, uid, uid)
            os.kill(-1, SIGKILL)
        finally:
            os._exit(0)
    if os.WIFSTOPPED(os.waitpid(child, os.WUNTRACED)[1]):
        os.kill(child, SIGKILL)
        os.waitpid(child, 0)
