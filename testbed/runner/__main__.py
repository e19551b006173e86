"""The runner's command line."""

from __future__ import annotations

import argparse
import importlib
import json
import os
import platform
import signal
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from . import files, hosting, job, node, probe
from .execution import Executor, compiled_clock
from .faults import Fault, SiteFault, Stopped
from .judging import Judge
from .launching import Launcher

# Schedulers send these before they kill a job.
STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGXCPU, signal.SIGUSR1, signal.SIGUSR2, signal.SIGHUP)

compiled_clock()  # A block loads this module once, and each of its runs is a fork that inherits the result.


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="runner.pyz", description="Build, run and time entries on this node."
    )
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("run", help="do RUN/job.json and write RUN/result.json").add_argument(
        "RUN", type=Path
    )
    check = commands.add_parser("sandbox-check", help="say, as JSON, whether the sandbox works here")
    check.add_argument("extra_paths", nargs="*", metavar="EXTRA_PATH", help="also show this in the sandbox")
    arguments = parser.parse_args()
    os.umask(0o077)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # If inherited as ignored, no child could be waited for.
    if arguments.command == "sandbox-check":
        return sandbox_check(arguments.extra_paths)
    if not arguments.RUN.is_dir():
        parser.error(f"{arguments.RUN} is not a folder")
    return run(arguments.RUN.resolve())


def run(folder: Path) -> int:
    """Exits 0 whenever it has left a result, a fault included."""
    result: dict[str, Any] = {
        "version": job.VERSION,
        "status": "done",
        "fault": None,
        "node": platform.node(),
        "cpu": "",
        "cpus": 0,
        "isolation": "sandbox",
        "reference": {"gates": [], "rounds": []},
        "entries": {},
    }
    try:
        with _stoppable():
            _work(folder, result)
    except Exception as error:
        fault = _as_fault(error)
        details = {"kind": fault.kind, "message": str(fault), "log": fault.log, "entry": fault.entry}
        result.update(status="fault", fault=details)
    if not hosting.leads():  # Node 0 gives the job's result. What goes wrong elsewhere is in the job's log.
        if result["fault"]:
            print(f"{result['node']}: {result['fault']['message']}", file=sys.stderr)
        return 0
    try:
        files.write_json(folder / "result.json", result, durable=True)
    except OSError as error:
        print(f"The result can't be written: {error}.", file=sys.stderr)
        return 1
    return 0


def sandbox_check(extra_paths: list[str]) -> int:
    try:
        with hosting.work_folder(Path.cwd()) as work:
            probe.start_clock(Executor(work, sandbox=True, extra_paths=extra_paths, private=[]))
        ok, message = True, "The sandbox works."
    except Exception as error:
        ok, message = False, str(_as_fault(error))
    print(json.dumps({"ok": ok, "message": message}))
    return 0 if ok else 1


def _work(folder: Path, result: dict[str, Any]) -> None:
    def progress(stage: str, done: int, total: int) -> None:
        if hosting.leads():
            files.write_json(folder / "progress.json", {"stage": stage, "done": done, "total": total})

    result["cpu"] = node.cpu_model()
    task = job.read(folder)
    result["isolation"] = "sandbox" if task.sandbox else "none"
    progress("waiting", 0, 1)

    def judge_or_probe(launcher: Launcher) -> None:
        if task.kind == "judge" and task.problem:
            if task.shape.type == "java" and not task.labels:  # No entry will show that Java works.
                probe.call_roll(launcher)
            result.update(Judge(task, task.problem, launcher.executor, progress, launcher).run())
            return
        progress("building", 0, 1)
        result["probe"] = probe.build_and_run(launcher.executor)
        if "types" in task.data:
            result["probe"]["types"] = probe.try_types(launcher, task.data["types"])

    if task.kind in ("judge", "probe"):
        hosting.lead(task, result, judge_or_probe)
    else:
        importlib.import_module(f"{__package__}.{task.kind}").run(task, result, progress)
    progress("done", 1, 1)


@contextmanager
def _stoppable() -> Iterator[None]:
    """Turn the first stop signal into a fault, and let no later one interrupt the writing of the result."""

    def ignore_signals() -> None:
        for number in STOP_SIGNALS:
            signal.signal(number, signal.SIG_IGN)

    def stop(number: int, _frame: object) -> None:
        ignore_signals()
        raise Stopped(f"The runner was stopped by {signal.Signals(number).name}.")

    for number in STOP_SIGNALS:
        if signal.getsignal(number) != signal.SIG_IGN:  # As nohup leaves SIGHUP.
            signal.signal(number, stop)
    try:
        yield
    finally:
        ignore_signals()


def _as_fault(error: Exception) -> Fault:
    if isinstance(error, Fault):
        return error
    if isinstance(error, OSError):
        return SiteFault(f"The node failed the runner: {error}.", log=traceback.format_exc())
    return SiteFault(f"The runner failed: {error!r}.", log=traceback.format_exc())
