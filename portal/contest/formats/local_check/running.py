"""Start a built program in a case's shape, with all its processes on this machine, and time it."""

from __future__ import annotations

import contextlib
import math
import os
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from portal.contest.formats.local_check.building import Program
from portal.contest.formats.local_check.settings import Case, CheckFailed, Settings

CLOCK_VARIABLE, OUTPUT_VARIABLE = "GRIDCHALLENGE_CLOCK", "GRIDCHALLENGE_OUTPUT"
STACK_BYTES = 256 * 1024 * 1024
MAX_MESSAGE_BYTES = 4096
RANK = 'export GRIDCHALLENGE_RANK=${PMI_RANK:-$OMPI_COMM_WORLD_RANK}; exec "$@" </dev/null'
# Open MPI would refuse more ranks than this machine has cores.
OVERSUBSCRIBE = {
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
}


@dataclass(frozen=True)
class Run:
    failure: str  # Empty if it ended well.
    seconds: float
    output: Path


def available_cpus() -> list[int]:
    has_affinity = hasattr(os, "sched_getaffinity")
    return sorted(os.sched_getaffinity(0)) if has_affinity else list(range(os.cpu_count() or 1))


def raise_stack_limit() -> None:
    """Deep recursion that works on a site should work here, as far as this system allows."""
    with contextlib.suppress(ImportError, ValueError, OSError):
        import resource

        hard = resource.getrlimit(resource.RLIMIT_STACK)[1]
        wanted = STACK_BYTES if hard == resource.RLIM_INFINITY else min(hard, STACK_BYTES)
        resource.setrlimit(resource.RLIMIT_STACK, (wanted, hard))


def run(settings: Settings, program: Program, case: Case, given: list[Path], folder: Path) -> Run:
    """`given` has each rank's input. `folder` is emptied for the run's files. A limit of 0 s means none."""
    shutil.rmtree(folder, ignore_errors=True)
    (folder / "output").mkdir(parents=True)
    output, clock = folder / "output" / (settings.output_file or "printed"), folder / "clock"
    output.touch()
    environment, more = _environment(settings, case), [str(output)] if settings.output_file else []
    commands = [[*program.command, *([] if settings.stdin else [str(own)]), *more] for own in given]
    if settings.output_file:
        environment[OUTPUT_VARIABLE] = str(output)
    if is_timed_by_harness := settings.scoring["clock"] == "harness":
        clock.touch()
        environment[CLOCK_VARIABLE] = str(clock)
    is_mpi = settings.type == "mpi"
    if is_mpi:
        if not shutil.which("mpiexec"):
            raise CheckFailed("mpiexec is not installed. This problem needs an MPI, such as MPICH.")
        commands = [["mpiexec", "-n", str(case.count), "sh", "-c", RANK, "sh", *commands[0]]]
    printed = [folder / f"rank-{rank}" for rank in range(len(commands))]
    with _on_cpus(case.cpus):
        # MPICH's mpiexec dies if its input ends and the ranks have already finished.
        stdin = None if is_mpi else given[0] if settings.stdin else Path(os.devnull)
        status, seconds = _run_timed(commands, program.folder, environment, stdin, printed, case.seconds)
    if status is None:
        return Run(f"stopped at the time limit of {case.seconds} s", seconds, output)
    if status:
        cause = signal.strsignal(-status) if status < 0 else f"exit status {status}"
        return Run(f"crashed: {cause}", seconds, output)
    if not settings.output_file:
        with output.open("wb") as joined:
            for part in printed[:1] if settings.has_peers else printed:
                with part.open("rb") as file:
                    shutil.copyfileobj(file, joined)
    return _by_harness(clock, seconds, output) if is_timed_by_harness else Run("", seconds, output)


def _by_harness(clock: Path, process_seconds: float, output: Path) -> Run:
    reported = clock.read_bytes()[:100].decode(errors="replace").strip()
    try:
        seconds = float(reported)
    except ValueError:
        seconds = math.nan
    if 1e-9 <= seconds <= process_seconds:
        return Run("", seconds, output)
    what = "longer than the program ran" if seconds > process_seconds else "no positive number of seconds"
    return Run(f"failed: the harness reported {reported!r}, which is {what}", process_seconds, output)


def _environment(settings: Settings, case: Case) -> dict[str, str]:
    cpus = len(available_cpus())
    threads = {"OMP_NUM_THREADS": str(max(min(case.cpus or cpus, cpus) // case.count, 1))}
    # Where the problem fixes no number of CPUs, the participant may choose the number of threads.
    variables = {**os.environ, **threads} if case.cpus else {**threads, **os.environ}
    if settings.type == "mpi":
        variables.update(OVERSUBSCRIBE)
    if case.gpus:
        devices = variables.get("CUDA_VISIBLE_DEVICES") or ",".join(map(str, range(case.gpus)))
        variables["CUDA_VISIBLE_DEVICES"] = ",".join(devices.split(",")[: case.gpus])
    if settings.has_peers:
        sites = (rank * settings.sites // case.count + 1 for rank in range(case.count))
        variables["GRIDCHALLENGE_SITES"] = ",".join(f"site-{site}" for site in sites)
        variables["GRIDCHALLENGE_PEERS"] = ",".join(f"127.0.0.1:{port}" for port in _free_ports(case.count))
    return {**variables, **settings.environment, "GRIDCHALLENGE_SIZE": str(case.count)}


def _free_ports(count: int) -> list[int]:
    with contextlib.ExitStack() as stack:
        listeners = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [listener.getsockname()[1] for listener in listeners]


@contextlib.contextmanager
def _on_cpus(count: int) -> Iterator[None]:
    """Children inherit this. Where the system has no such call, only the number of threads is set."""
    before = available_cpus()
    if not (count and hasattr(os, "sched_setaffinity")):
        yield
        return
    os.sched_setaffinity(0, before[:count])
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)


def _run_timed(
    commands: list[list[str]],
    folder: Path,
    environment: dict[str, str],
    stdin: Path | None,
    printed: list[Path],
    limit: float,
) -> tuple[int | None, float]:
    """Return the first bad status, which ends the other processes, or None at the limit; and the time.

    With no `stdin`, the input stays open and silent.
    """
    processes: list[subprocess.Popen[bytes]] = []
    errors = printed[0].with_name("errors")
    with contextlib.ExitStack() as stack:
        stderr = stack.enter_context(errors.open("ab"))
        streams = [
            (
                stack.enter_context(stdin.open("rb")) if stdin else subprocess.PIPE,
                stack.enter_context(path.open("wb")),
            )
            for path in printed
        ]
        started = time.perf_counter()
        for rank, (source, target) in enumerate(streams):
            process = subprocess.Popen(
                commands[rank],
                cwd=folder,
                env={**environment, "GRIDCHALLENGE_RANK": str(rank)},
                stdin=source,
                stdout=target,
                stderr=stderr,
                start_new_session=True,
            )
            processes.append(stack.enter_context(process))
            stack.callback(_end, process)
        # A thread's wait is exact, where a wait with a timeout would poll.
        is_over = threading.Event()

        def watch(process: subprocess.Popen[bytes]) -> None:
            if process.wait() or all(one.returncode is not None for one in processes):
                is_over.set()

        for process in processes:
            threading.Thread(target=watch, args=(process,), daemon=True).start()
        is_over.wait(limit or None)
        seconds, statuses = time.perf_counter() - started, [process.returncode for process in processes]
    with errors.open("rb") as file:
        file.seek(max(errors.stat().st_size - MAX_MESSAGE_BYTES, 0))
        sys.stderr.write(file.read().decode(errors="replace"))
    return next(filter(None, statuses), None if None in statuses else 0), seconds


def _end(process: subprocess.Popen[bytes]) -> None:
    process.kill()
    with contextlib.suppress(OSError, AttributeError):  # Windows has no process groups.
        os.killpg(process.pid, signal.SIGKILL)
