"""The runner's command line."""

from __future__ import annotations

import argparse
import dataclasses
import json
import os
import platform
import signal
import sys
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from . import practice, probe, startup
from .distributed import launchers
from .distributed.launcher import Launcher
from .faults import Fault, SiteFault, Stopped
from .host import files, machine
from .job import VERSION, Job, Progress, read_job
from .judging import multi_site, ready
from .judging.judge import Judge
from .sandbox import needs
from .sandbox.executor import Executor, compiled_clock

# Schedulers send these before they kill a job.
STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGXCPU, signal.SIGUSR1, signal.SIGUSR2, signal.SIGHUP)

compiled_clock()  # The pilot imports this module once, and each run that it forks inherits the result.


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
    commands.add_parser("needs", help="say, as JSON, what the toolchain needs. Run it in the work folder")
    relay = commands.add_parser(
        "relay", help="on a front end: start RUN's relay, and say where it is, as JSON"
    )
    relay.add_argument("RUN", type=Path)
    relay.add_argument("SECONDS", type=float, help="it ends with the run, or at the latest after this time")
    arguments = parser.parse_args()
    os.umask(0o077)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # If inherited as ignored, no child could be waited for.
    if arguments.command == "sandbox-check":
        return sandbox_check(arguments.extra_paths)
    if arguments.command == "needs":
        print(json.dumps(needs.report(Path.cwd())))
        return 0
    if not arguments.RUN.is_dir():
        parser.error(f"{arguments.RUN} is not a folder")
    if arguments.command == "relay":
        return start_relay(arguments.RUN.resolve(), arguments.SECONDS)
    return run(arguments.RUN.resolve())


def run(folder: Path) -> int:
    """Do the job in `folder`. The exit status is 0 whenever a result was written, even if that is a fault."""
    result: dict[str, Any] = {
        "version": VERSION,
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
        details = {"kind": fault.kind, "code": fault.code, "message": str(fault), "log": fault.log}
        result.update(status="fault", fault=details | {"entry": fault.entry})
    if not startup.is_first_node():  # Other nodes' faults go to the job's log.
        if result["fault"]:
            print(f"{result['node']}: {result['fault']['message']}", file=sys.stderr)
        return 0
    try:
        files.write_json(folder / "result.json", result, durable=True)
    except OSError as error:
        print(f"The result can't be written: {error}.", file=sys.stderr)
        return 1
    return 0


def start_relay(folder: Path, seconds: float) -> int:
    from .distributed.network import relay

    try:
        print(relay.start(folder, seconds))
    except (Fault, OSError) as error:
        print(error, file=sys.stderr)
        return 1
    return 0


def sandbox_check(extra_paths: list[str]) -> int:
    try:
        with startup.work_folder(Path.cwd()) as work:
            executor = Executor(work, sandbox=True, extra_paths=extra_paths, private=[])
            probe.start_clock(executor)
        ok, code, message, kind = True, "", "The sandbox works.", executor.isolation.kind
    except Exception as error:
        fault = _as_fault(error)
        ok, code, message, kind = False, fault.code, str(fault), ""
    print(json.dumps({"ok": ok, "code": code, "message": message, "sandbox_kind": kind}))
    return 0 if ok else 1


def _work(folder: Path, result: dict[str, Any]) -> None:
    def progress(stage: str, done: int, total: int) -> None:
        if startup.is_first_node():
            files.write_json(folder / "progress.json", {"stage": stage, "done": done, "total": total})

    result["cpu"] = machine.cpu_model()
    job = read_job(folder)
    result["isolation"] = "sandbox" if job.sandbox else "none"
    if job.data.get("chooses_launcher"):
        job = dataclasses.replace(job, mpi_launcher=launchers.recognise())
    if job.data.get("finds_needs"):
        found = needs.report(job.cache_dir.parent if job.cache_dir else folder, job.variables)
        result["needs"] = {**found, "mpi_launcher": job.mpi_launcher or launchers.of_mpiexec()}
    if job.cache_dir and startup.is_first_node():
        ready.remove_stale(job.cache_dir)
    progress("waiting", 0, 1)
    start = startup.on_several_sites if job.plan else startup.on_one_site

    def work(launcher: Launcher) -> None:
        began = time.monotonic()
        result.update(_do(job, launcher, progress))
        result["seconds"] = round(time.monotonic() - began, 6)

    start(job, result, work)
    progress("done", 1, 1)


def _do(job: Job, launcher: Launcher, progress: Progress) -> dict[str, Any]:
    """Practise, probe or judge, and return the fields that this adds to the result."""
    if job.is_practice:
        return practice.run(job, launcher, progress)
    if not job.problem:
        progress("building", 0, 1)
        return {"probe": probe.run(job, launcher)}
    peers = launcher.sites.peers if launcher.sites else None
    if peers and not (peers.plan.leads and peers.index == 0):
        multi_site.follow(job, job.problem, launcher, peers, progress)
        return {}
    if job.shape.type == "java" and not (job.labels or job.prepares):  # No entry will show that Java works.
        probe.check_shape(launcher)
    return Judge(job, job.problem, launcher, progress).run()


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
        if signal.getsignal(number) != signal.SIG_IGN:  # An ignored signal stays ignored, as under nohup.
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
