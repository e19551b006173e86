"""Keeps child processes running, and ends them when the supervisor ends, even by `kill -9`."""

import contextlib
import ctypes
import dataclasses
import os
import select
import signal
import subprocess
import sys
import time
from collections.abc import Sequence

PR_SET_PDEATHSIG = 1
RESTART_PAUSE_SECONDS = 1
STOP_SECONDS = 5
KILL_SECONDS = 10  # A killed process lives on while it waits for a disk.


@dataclasses.dataclass
class ProcessGroup:
    """A child and all the processes that it forks. gunicorn's workers can outlive their master."""

    leader: int
    pipe: int  # Each member inherits the write end. Unlike a signal, this counts zombies as ended.

    def has_ended(self, within_seconds: float = 0) -> bool:
        poll = select.poll()
        poll.register(self.pipe)
        return bool(poll.poll(within_seconds * 1000))

    def end(self) -> None:
        if not self.has_ended():  # The id of a group that has ended may have been reused.
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.leader, signal.SIGKILL)
            self.has_ended(KILL_SECONDS)
        os.close(self.pipe)


@dataclasses.dataclass
class Child:
    name: str
    argv: Sequence[str]
    pass_fds: Sequence[int] = ()
    # The signal should end the child at once. Unfinished work is in the database, and is retried.
    stop_signal: signal.Signals = signal.SIGTERM
    process: subprocess.Popen[bytes] | None = None
    started_at: float = 0
    _groups: list[ProcessGroup] = dataclasses.field(default_factory=list, init=False)

    def start(self) -> None:
        # Survivors of an earlier start are left running, since they may be receiving an entry.
        for group in [group for group in self._groups if group.has_ended()]:
            self._groups.remove(group)
            group.end()
        prctl = ctypes.CDLL(None).prctl if sys.platform == "linux" else None
        self.started_at = time.monotonic()
        read_end, write_end = os.pipe()
        try:
            self.process = subprocess.Popen(
                self.argv,
                stdin=subprocess.DEVNULL,
                pass_fds=[*self.pass_fds, write_end],
                start_new_session=True,  # Ctrl-C reaches us alone, and we stop the children in order.
                preexec_fn=(lambda: prctl(PR_SET_PDEATHSIG, int(self.stop_signal))) if prctl else None,
            )
        finally:
            os.close(write_end)
        self._groups.append(ProcessGroup(self.process.pid, read_end))

    def stop(self) -> None:
        if self.process:
            self.process.send_signal(self.stop_signal)
            try:
                self.process.wait(STOP_SECONDS)
            except subprocess.TimeoutExpired:
                self.process.kill()
                self.process.wait()
        while self._groups:
            self._groups.pop().end()


class Supervisor:
    """Use this from the main thread only: Linux signals a child when the thread that started it ends."""

    def __init__(self) -> None:
        self.children: list[Child] = []

    def add(self, child: Child) -> None:
        child.start()
        self.children.append(child)

    def restart_ended(self) -> None:
        for child in self.children:
            status = child.process.poll() if child.process else None
            if status is not None and time.monotonic() - child.started_at > RESTART_PAUSE_SECONDS:
                print(f"The {child.name} ended with status {status}. Starting it again.", file=sys.stderr)
                child.start()

    def stop(self) -> None:
        for child in reversed(self.children):
            child.stop()
