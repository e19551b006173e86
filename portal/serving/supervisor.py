"""Keeps child processes running, and takes them along when it ends, even by `kill -9`."""

import ctypes
import dataclasses
import signal
import subprocess
import sys
import time
from collections.abc import Sequence

PR_SET_PDEATHSIG = 1
RESTART_PAUSE_SECONDS = 1
STOP_SECONDS = 5


@dataclasses.dataclass
class Child:
    name: str
    argv: Sequence[str]
    pass_fds: Sequence[int] = ()
    # Ends it at once. Nothing needs to finish its work first: the database holds all of it.
    stop_signal: signal.Signals = signal.SIGTERM
    process: subprocess.Popen[bytes] | None = None
    started_at: float = 0

    def start(self) -> None:
        prctl = ctypes.CDLL(None).prctl if sys.platform == "linux" else None
        self.started_at = time.monotonic()
        self.process = subprocess.Popen(
            self.argv,
            stdin=subprocess.DEVNULL,
            pass_fds=self.pass_fds,
            start_new_session=True,  # Ctrl-C reaches us alone, and we stop the children in order.
            preexec_fn=(lambda: prctl(PR_SET_PDEATHSIG, int(self.stop_signal))) if prctl else None,
        )


class Supervisor:
    """Use it from the main thread: Linux signals a child when the thread that started it ends."""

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
            if child.process:
                child.process.send_signal(child.stop_signal)
                try:
                    child.process.wait(STOP_SECONDS)
                except subprocess.TimeoutExpired:
                    child.process.kill()
                    child.process.wait()
