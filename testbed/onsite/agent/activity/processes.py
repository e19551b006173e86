"""List and end participants' processes on this machine."""

from __future__ import annotations

import contextlib
import os
import time
from collections.abc import Callable, Collection
from typing import NamedTuple

from .scheduler import JOB_DAEMONS

SIGKILL = 9
EVERY_PROCESS = -1  # The kernel picks them, and misses no fork.


class Process(NamedTuple):
    pid: int
    parent: int
    uid: int
    command: str
    cpu_seconds: float
    memory_bytes: int
    session: int
    gids: frozenset[int]  # Without the effective one, which a setgid program has by right.


def running() -> dict[int, Process]:
    found = {}
    ticks, page = os.sysconf("SC_CLK_TCK"), os.sysconf("SC_PAGE_SIZE")
    for pid in filter(str.isdigit, os.listdir("/proc")):
        try:
            with open(f"/proc/{pid}/status", "rb") as status, open(f"/proc/{pid}/stat", "rb") as stat:
                # A process can make root the owner of its /proc folder, and its name can have any bytes.
                text = status.read()
                uid = int(_numbers(text, b"Uid")[0])
                gids = frozenset(map(int, [_numbers(text, b"Gid")[0], *_numbers(text, b"Groups")]))
                head, _, tail = stat.read().rpartition(b")")
            fields = tail.split()
            if fields[0] != b"Z" or int(fields[17]) > 1:  # A dead first thread can leave others running.
                command = head.partition(b"(")[2].decode(errors="replace")
                cpu = sum(map(int, fields[11:15])) / ticks
                parent, session, memory = int(fields[1]), int(fields[3]), int(fields[21]) * page
                found[int(pid)] = Process(int(pid), parent, uid, command, cpu, memory, session, gids)
        except (FileNotFoundError, ProcessLookupError, IndexError):
            continue  # The process has just ended.
    return found


def _numbers(status: bytes, name: bytes) -> list[bytes]:
    return status.partition(b"\n" + name + b":")[2].partition(b"\n")[0].split()


def is_in_job(process: Process, listed: dict[int, Process]) -> bool:
    """Whether the process descends from a scheduler's daemon."""
    ancestor, seen = listed.get(process.parent), set()
    while ancestor and ancestor.pid not in seen:
        # Anyone can give a process of their own a daemon's name.
        if ancestor.command in JOB_DAEMONS and ancestor.uid != process.uid:
            return True
        seen.add(ancestor.pid)
        ancestor = listed.get(ancestor.parent)
    return False


def in_job_sessions(listed: dict[int, Process]) -> set[int]:
    """Return the pids in each session that has a batch job's process. `nodes.LOG_OUT` does this on nodes."""
    sessions = {(process.uid, process.session) for process in listed.values() if is_in_job(process, listed)}
    return {pid for pid, process in listed.items() if (process.uid, process.session) in sessions}


def busy(uids: Collection[int]) -> set[int]:
    return {process.uid for process in running().values() if process.uid in uids} if uids else set()


def end(
    uids: Collection[int], seconds: float = 10, spare: Callable[[dict[int, Process]], set[int]] | None = None
) -> set[int]:
    """End these users' processes, open SSH connections included. Return the uids that still have one."""
    deadline = time.monotonic() + seconds
    while uids:
        listed = running()
        spared = spare(listed) if spare else set()
        left: dict[int, list[int]] = {}
        for pid, process in listed.items():
            if process.uid in uids and pid not in spared:
                left.setdefault(process.uid, []).append(pid)
        if not left or time.monotonic() >= deadline:
            return set(left)
        partly = {listed[pid].uid for pid in spared}
        for uid, pids in left.items():
            _kill_as(uid, pids if uid in partly else [EVERY_PROCESS])
        time.sleep(0.02)
    return set()


def _kill_as(uid: int, pids: list[int]) -> None:
    """Kill with that user's rights, so that a reused pid can't hit anyone else's process."""
    assert uid >= 1000
    child = os.fork()
    if child == 0:
        try:
            os.setresuid(uid, uid, uid)
            for pid in pids:
                with contextlib.suppress(OSError):
                    os.kill(pid, SIGKILL)
        finally:
            os._exit(0)
    deadline = time.monotonic() + 1  # The user can stop this child, and a pause can freeze it.
    while not os.waitpid(child, os.WNOHANG)[0]:
        if time.monotonic() > deadline:
            os.kill(child, SIGKILL)
            return
        time.sleep(0.0005)
