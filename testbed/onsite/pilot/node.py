"""A node's workers. They are all one process, so an idle worker is only a count, and uses no CPU."""

from __future__ import annotations

import contextlib
import signal
import sys
import time
from pathlib import Path
from typing import Any

from . import files
from .launcher import Launcher
from .run import Run, claim

VERSION = 1
STALE_SECONDS = 120  # The portal renews its offers at every poll. Without the portal, a block soon ends.
MARGIN_SECONDS = 15
IDLE_TICK, BUSY_TICK = 0.25, 1
# SIGCONT follows a suspension, after which no time can be trusted. Schedulers send the rest before they kill.
STOP_SIGNALS = (
    *(signal.SIGCONT, signal.SIGTERM, signal.SIGINT, signal.SIGHUP),
    *(signal.SIGXCPU, signal.SIGUSR1, signal.SIGUSR2),
)


class Node:
    def __init__(self, folder: Path, index: int) -> None:
        self.folder, self.index, self.began = folder, index, time.monotonic()
        self.block = files.read(folder / "job.json")
        if self.block.get("version") != VERSION:
            sys.exit(f"The block's job.json can't be read, or doesn't have version {VERSION}.")
        self.launcher = Launcher(folder / f"runner-of-node-{index}.pyz")
        self.runs: list[Run] = []
        self.is_closing = self.is_interrupted = False
        self.reported: dict[str, Any] = {}
        self.report()
        # This is on the file server's clock, as is the time at which the offers were renewed.
        self.began_at = (folder / f"node-{index}.json").stat().st_mtime

    def work(self) -> None:
        for number in STOP_SIGNALS:
            signal.signal(number, self.interrupt)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        try:
            while self.runs or not self.is_closing:
                self.reap()
                if not self.is_closing and not any(run.offer["timed"] for run in self.runs):
                    self.claim_runs()
                self.report()
                self.sleep()
        finally:
            for run in self.runs:
                run.process.kill()
        self.report()

    def interrupt(self, *_: object) -> None:
        self.is_closing = self.is_interrupted = True

    def sleep(self) -> None:
        """Sleep until a run ends, a stop signal comes, or it is time to read the offers again."""
        awaited = {signal.SIGCHLD, *STOP_SIGNALS}
        signal.pthread_sigmask(signal.SIG_BLOCK, awaited)
        if all(run.process.is_alive() for run in self.runs):
            woken = signal.sigtimedwait(awaited, BUSY_TICK if self.runs else IDLE_TICK)
            if woken and woken.si_signo in STOP_SIGNALS:
                self.interrupt()
        signal.pthread_sigmask(signal.SIG_UNBLOCK, awaited)

    def reap(self) -> None:
        for run in list(self.runs):
            has_ended = not run.process.is_alive()
            if self.is_interrupted:
                run.stop("interrupted")
            if has_ended:
                self.runs.remove(run)
                run.report()
                self.is_closing |= run.was_killed  # It may have left processes behind.
            else:
                run.watch()

    def claim_runs(self) -> None:
        listed = files.read(self.folder / "offers.json")
        elapsed, renewed_at = time.monotonic() - self.began, self.began_at
        with contextlib.suppress(OSError):
            renewed_at = (self.folder / "offers.json").stat().st_mtime
        is_stale = self.began_at + elapsed - renewed_at > STALE_SECONDS
        if listed.get("close") or is_stale or not self.folder.exists():
            self.is_closing = True
            return
        if (self.folder.parent.parent / "pause").exists():
            return
        seconds_left, is_too_late = self.block["wall_seconds"] - elapsed - MARGIN_SECONDS, False
        for offer in listed.get("runs", []):
            folder = self.folder.parent / offer["key"]
            if not (folder / "ticket").exists():
                continue
            if offer["wall_seconds"] > seconds_left:
                is_too_late = True
            elif not self.has_room(offer):
                return  # No overtaking, or untimed runs could keep a timed run waiting for ever.
            elif claim(folder, self.folder.name, self.index):
                self.runs.append(Run(folder, offer, self.launcher))
                if offer["timed"]:
                    return
        self.is_closing |= is_too_late and not self.runs

    def has_room(self, offer: dict[str, Any]) -> bool:
        if self.is_closing or (offer["timed"] and self.runs):
            return False
        memory = offer["memory_mb"] + sum(run.offer["memory_mb"] for run in self.runs)
        return bool(len(self.runs) < self.block["workers"] and memory <= self.block["memory_mb"])

    def report(self) -> None:
        has_left = self.is_closing and not self.runs
        state = {
            "workers": 0 if has_left else self.block["workers"],
            "busy": len(self.runs),
            "finished": has_left and not self.is_interrupted,
        }
        if state != self.reported:
            with contextlib.suppress(FileNotFoundError):
                files.write(self.folder / f"node-{self.index}.json", state)
            self.reported = state
