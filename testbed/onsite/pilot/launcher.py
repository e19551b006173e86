"""Starts runners. Loading one takes longer than a short run, so it is loaded once, and each run is a fork."""

from __future__ import annotations

import importlib
import multiprocessing
import os
import signal
import sys
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import NoReturn

BLOCK_VARIABLES = ("GRIDCHALLENGE_NODE_INDEX", "GRIDCHALLENGE_NODE_COUNT")  # A run has only one node.


class Launcher:
    def __init__(self, copy: Path) -> None:
        self.copy = copy  # The runner is loaded from this copy, which outlasts the first run's folder.
        self.loaded = b""

    def start(self, folder: Path) -> BaseProcess:
        runner = (folder / "runner.pyz").read_bytes()
        if not self.loaded:
            self.copy.write_bytes(runner)
            sys.path.insert(0, str(self.copy))
            importlib.import_module("runner.__main__")
            self.loaded = runner
        process = multiprocessing.get_context("fork").Process(
            target=_run, args=(folder, runner == self.loaded)
        )
        process.start()
        return process


def _run(folder: Path, is_loaded: bool) -> NoReturn:
    for number in signal.valid_signals():
        if callable(signal.getsignal(number)):
            signal.signal(number, signal.SIG_DFL)
    for name in BLOCK_VARIABLES:
        os.environ.pop(name, None)
    os.chdir(folder)
    with open("job.log", "ab") as log:
        os.dup2(log.fileno(), 1)
        os.dup2(log.fileno(), 2)
    sys.argv = [str(folder / "runner.pyz"), "run", str(folder)]
    if not is_loaded:  # The portal has been upgraded since the block began.
        os.execv(sys.executable, [sys.executable, "-I", *sys.argv])
    sys.exit(sys.modules["runner.__main__"].main())
