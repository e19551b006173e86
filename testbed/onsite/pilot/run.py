"""One run that a worker has taken."""

from __future__ import annotations

import contextlib
import time
from pathlib import Path
from typing import Any

from . import files
from .launcher import Launcher

KILL_SECONDS = 10


def claim(folder: Path, block: str, node: int) -> bool:
    mine = folder / f"taken-{block}-{node}"
    if not (folder / "ticket").exists():
        return False
    try:
        (folder / "ticket").rename(mine)
    except OSError:
        return mine.exists()  # NFS reports an error if it had to send a rename twice.
    return True


class Run:
    def __init__(self, folder: Path, offer: dict[str, Any], launcher: Launcher) -> None:
        self.folder, self.offer = folder, offer
        self.began = self.counted_from = time.monotonic()
        self.has_machine = self.was_killed = False
        self.stopped_for, self.stopped_at = "", 0.0
        (folder / "started").mkdir()
        self.process = launcher.start(folder)

    def watch(self) -> None:
        now = time.monotonic()
        if not self.has_machine:  # Waiting for the machine's lock is queueing, and isn't counted.
            stage = files.read(self.folder / "progress.json").get("stage")
            self.has_machine = stage not in (None, "waiting")
            if stage == "waiting":
                self.counted_from = now
        if self.stopped_for and now - self.stopped_at > KILL_SECONDS:
            self.was_killed = True
            self.process.kill()
        elif now - self.counted_from > self.offer["wall_seconds"]:
            self.stop("wall_time")
        elif (self.folder / "cancel").exists():
            self.stop("cancelled")

    def stop(self, reason: str) -> None:
        if not self.stopped_for:
            self.stopped_for, self.stopped_at = reason, time.monotonic()
            self.process.terminate()

    def report(self) -> None:
        with contextlib.suppress(FileNotFoundError):  # The portal has removed the run's folder.
            seconds = time.monotonic() - self.began
            files.write(self.folder / "ended.json", {"seconds": seconds, "stopped_for": self.stopped_for})
