"""Run one program under the clock, and read the clock's report."""

from __future__ import annotations

import copy
import dataclasses
import errno
import io
import os
import platform
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypedDict

from .. import clock
from ..faults import ClockLost, Fault, SiteFault
from ..host import cgroups, files, machine
from ..host.contents import Content, OnDisk
from ..host.gpus import THREADS_PER_GPU, Gpu, choose_gpus
from ..host.page_cache import PageCache
from ..job import MB, Limits
from . import precompiled, seccomp, toolchain
from .isolation import Access, Mesh, Sandbox, Unconfined, as_descriptor

CLOCK_MODULES = ("__init__", "clock", "procfs", "memory", "buffers")
SUPERVISOR_MODULES = ("supervisor", "loopback")
PEER_MODULES = (*SUPERVISOR_MODULES, "gate", "mesh")
CLOCK_MEMORY = 16 * MB
GRACE_SECONDS = 60  # For starting the sandbox and reporting, on a node that is struggling.
OUTPUT_VARIABLE = "GRIDCHALLENGE_OUTPUT"  # Of the shared file to which a program writes its answer.
Sink = Callable[[bytes], object]


class Cause(TypedDict):
    """Something that disturbed a measurement."""

    text: str  # For organisers only, as it may name an account.
    is_load: bool  # The machine was busy, as opposed to a person's account being at work on the site.
    delay: float  # The seconds that it is known to have added, or 0.


@dataclass(frozen=True)
class Outcome:
    status: int = 0  # The first started process to fail: its exit status, or minus its signal.
    stopped: str = ""  # The limit that was passed: time, memory, output, scratch or processes.
    unstarted: int = 0  # The errno, if the program couldn't be executed.
    seconds: float = 0.0
    cpu_seconds: float = 0.0
    wait_seconds: float = 0.0  # Time queued for a CPU, summed over threads, less the clock's CPU time.
    peak_memory: int = 0
    memory_method: str = "sampling"
    page_cache: str = ""  # Whether an input on disk was warm or cold.
    output: bytes = b""
    errors: bytes = b""
    errors_cut: bool = False
    files: list[tuple[str, int, bytes]] = field(default_factory=list)
    causes: list[Cause] = field(default_factory=list)  # What disturbed it, if it was watched.

    @property
    def succeeded(self) -> bool:
        return not (self.status or self.stopped or self.unstarted)


class Executor:
    def __init__(
        self,
        work: Path,
        *,
        sandbox: bool,
        extra_paths: list[str],
        private: list[Path],
        cpus: int = 0,
        gpus: int = 0,
        variables: Sequence[str] = (),
    ) -> None:
        """`private` folders are never shown to a program. It gets `cpus` CPUs, or all if that is 0."""
        self.work = work
        self.sandbox, self.extra_paths, self.private = sandbox, extra_paths, private
        self.variables = variables  # The site's own, for `toolchain.environment`.
        self.cpus, self.usable_cpus = machine.choose_cpus(cpus), machine.usable_cpus()
        self.gpus = choose_gpus(gpus)
        self.page_cache = PageCache()
        self.wrapper: list[str] = []  # A command that starts each sandbox from outside, such as a profiler.
        self.cgroup = cgroups.delegated()
        self.versions: dict[tuple[str, ...], str] = {}  # Compilers' versions, cached for all builders.
        installed = precompiled.install(work / "clock/inside", clock.__name__, CLOCK_MODULES).parent
        self.isolation: Sandbox | Unconfined
        if sandbox:
            hidden = [*private, work, Path.home()]
            self.isolation = Sandbox(installed, extra_paths, hidden)
        else:
            self.isolation = Unconfined(installed)

    def another(self, work: Path) -> Executor:
        """A second executor, for a program that runs at the same time as this executor's."""
        private = [*self.private, self.work]
        return Executor(
            work,
            sandbox=self.sandbox,
            extra_paths=self.extra_paths,
            private=private,
            variables=self.variables,
        )

    def restricted(self, cpus: int, gpus: int) -> Executor:
        """This executor with only some of its GPUs, and of its CPUs unless `cpus` is 0."""
        smaller = copy.copy(self)
        smaller.gpus = self.gpus[:gpus]
        if cpus:
            smaller.cpus = machine.choose_cpus(cpus)
        return smaller

    @property
    def can_close_ports(self) -> bool:
        return self.sandbox and seccomp.can_supervise()

    @property
    def can_run_several(self) -> bool:
        """Whether threads may call `run` at once. Other kinds lay each run out in the same folder."""
        return self.sandbox and not self.isolation.is_setuid

    def empty_folder(self) -> Path:
        """The folder to start a command from when it needs no files."""
        folder = self.work / "empty"
        folder.mkdir(exist_ok=True)
        return folder

    def input_path(self, name: str) -> str:
        return f"{self.isolation.root}/input/{name}"

    def run(
        self,
        argv: list[str],
        program: Path,
        limits: Limits,
        *,
        inputs: Mapping[str, Content] | None = None,
        stdin: bytes | str | None = b"",
        stdout: Sink | None = None,
        building: bool = False,
        environment: Mapping[str, str] | None = None,
        network: bool = False,
        live: Sink | None = None,
        shared: Mapping[str, Path] | None = None,
        copies: Sequence[Mapping[str, str]] = ({},),
        control: int = 0,
        gpus: Sequence[Gpu] = (),
        paths: Sequence[str] = (),
        devices: Sequence[str] = (),
        open_files: int = 1024,
        stops_on_failure: bool = False,
        closed_port: int = 0,
        gate: Sequence[int] = (),
        mesh: Mesh | None = None,
    ) -> Outcome:
        """Run `argv` among the files of `program`. A build gets a copy, and returns what it leaves.

        `live` gets the output and errors as they come, in another thread. Each of `shared` is a file or
        folder that the program may write, by the variable that gives it the path. One process is started for
        each of `copies`, with those variables. `control` is the clock's control socket. If `stdin` is None,
        it stays open and silent, and as text it names one of `inputs`. `stdout` takes the output, however
        long. Of the executor's GPUs, the program gets only `gpus`.

        Those of `paths` and `devices` that exist are shown too. With `stops_on_failure`, a copy that fails
        ends the others. With the `network`, no connection can be made to `closed_port`. Without it, `gate`
        gives a way to peers: the socket over which the clock hands their ports out, the rank, and the size.
        A `mesh` does so for MPI.
        """
        if (closed_port or mesh) and not self.can_close_ports:
            raise SiteFault(
                "Closing a port needs the sandbox, Linux 5.9 and kernel.yama.ptrace_scope below 2."
            )
        if gate or mesh:
            precompiled.install(self.isolation.clock / "inside", clock.__name__, PEER_MODULES)
        inputs, shared = inputs or {}, shared or {}
        for file in shared.values():
            file.touch()
        # OpenMP and the JVM start threads by the number of CPUs, which a problem's author can't know.
        threads = 2 * len(self.cpus) + THREADS_PER_GPU * len(gpus)
        limits = dataclasses.replace(limits, processes=limits.processes + threads)
        sandboxed = isinstance(self.isolation, Sandbox)
        others = machine.tasks_charged_to_sandbox(has_user_namespace=not self.isolation.is_setuid)
        scratch = f"{self.isolation.root}/tmp"
        on_disk = [(one.path, one.size) for one in inputs.values() if isinstance(one, OnDisk)]
        with ExitStack() as stack:
            for file in shared.values():
                stack.callback(_reclaim, file)
            access = Access(network, shared, gpus, paths, devices, mesh)
            setup = self.isolation.set_up(stack, program, inputs, limits.scratch, access)
            output_pipe = stack.enter_context(_piped_to(stdout)) if stdout else 0
            live_pipe = stack.enter_context(_piped_to(live)) if live else 0
            arguments = {
                "argv": argv,
                "program": setup.program,
                "work": f"{scratch}/work",
                "building": building,
                # A little above the limit, so that the clock sees it passed and can name it.
                "max_tasks": limits.processes + 8 + others if sandboxed else 0,
                "filesystems": setup.filesystems,
                "open_files": open_files + (2 * gate[2] if gate else 0),
                "stops_on_failure": stops_on_failure,
                **self._guards(network, closed_port, mesh),
                # Set by the clock: LD_PRELOAD, say, must not reach bubblewrap or the clock itself.
                "copies": [{**(environment or {}), **setup.variables, **own} for own in copies],
                "live": live_pipe,
                "control": control,
                "peers": list(gate),
                "stdin": self.input_path(stdin) if isinstance(stdin, str) else "",
                "stdout": output_pipe,
                "mapped": sum(size for _, size in on_disk)
                + (limits.scratch if OUTPUT_VARIABLE in shared else 0),
                "lent": sum(size for path, size in on_disk if files.is_in_memory(path)),
                **dataclasses.asdict(limits),
            }
            start = f"import inside.clock as c; c.main(**{arguments!a})"
            code = f"import sys; sys.path[:0] = [{setup.clock!a}]; {start}"
            overhead = sum(len(content) for content in inputs.values() if isinstance(content, bytes))
            group = None
            if self.cgroup:
                memory = limits.memory + overhead + CLOCK_MEMORY + 2 * limits.output
                group = stack.enter_context(cgroups.limited(self.cgroup, memory))
            typed = b"" if isinstance(stdin, str) else stdin
            report, stderr = self._communicate(
                [*self.wrapper, *setup.launcher, os.path.realpath(sys.executable), "-IS", "-c", code],
                stdin=stack.enter_context(_open_pipe() if typed is None else as_descriptor(typed, self.work)),
                descriptors=[*setup.descriptors, *filter(None, (live_pipe, output_pipe, control, *gate[:1]))],
                seconds=limits.seconds + GRACE_SECONDS,
                join=group.join if group else None,
            )
            outcome = _outcome(report)
            if group and group.ran_out():  # The kernel may have killed the clock instead of the program.
                outcome = dataclasses.replace(outcome or Outcome(), stopped="memory")
            if not outcome:
                raise _fault(report, stderr)
            peak = group.peak() if group else None
            if peak:
                outcome = dataclasses.replace(outcome, peak_memory=peak - overhead, memory_method="cgroup")
        if outcome.stopped == "crowded":
            raise SiteFault(
                "Another program filled the node's shared memory, so a run's couldn't be counted."
            )
        if outcome.unstarted in (errno.EAGAIN, errno.ENOMEM, errno.EIO, errno.ESTALE):
            raise SiteFault(f"The node could not start a program: {os.strerror(outcome.unstarted)}.")
        return outcome

    def _guards(self, network: bool, closed_port: int, mesh: Mesh | None) -> dict[str, object]:
        """The clock's arguments that say which system calls it refuses, and which it makes itself."""
        if not isinstance(self.isolation, Sandbox):
            return {"network": "", "seccomp": b"", "supervised": {}, "closed_port": 0, "mesh": None}
        rules = seccomp.Rules(
            fixed_cpus=not self.usable_cpus.issubset(self.cpus),
            network=network,
            has_network_namespace=self.isolation.chosen.has_network_namespace,
            can_supervise=seccomp.can_supervise(),
            closed_port=closed_port,
            has_mesh=bool(mesh),
        )
        code = seccomp.program(platform.machine(), rules)
        if supervised := seccomp.supervised(platform.machine(), rules):
            precompiled.install(self.isolation.clock / "inside", clock.__name__, SUPERVISOR_MODULES)
        return {
            "network": "" if network else "unix" if rules.guards_sockets else "own",
            "seccomp": code,
            "supervised": supervised,
            "closed_port": closed_port,
            "mesh": mesh and mesh.for_clock(),
        }

    def _communicate(
        self,
        command: list[str],
        *,
        stdin: int,
        descriptors: list[int],
        seconds: float,
        join: Callable[[], None] | None,
    ) -> tuple[list[bytes], str]:
        scratch = f"{self.isolation.root}/tmp"
        environment = {
            "PATH": os.defpath,
            **toolchain.environment(self.variables),
            "HOME": scratch,
            "TMPDIR": scratch,
            "LANG": "C.UTF-8",
            "OMP_NUM_THREADS": str(len(self.cpus)),
        }

        def prepare() -> None:
            os.sched_setaffinity(0, self.cpus)
            if join:
                join()

        is_plain = not join and os.sched_getaffinity(0) == set(self.cpus)  # Then no slow fork is needed.
        with subprocess.Popen(
            command,
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            pass_fds=descriptors,
            env=environment,
            cwd="/",
            preexec_fn=None if is_plain else prepare,
        ) as process:
            try:
                report, stderr = process.communicate(timeout=seconds)
            except subprocess.TimeoutExpired as error:
                report, stderr = error.stdout or b"", f"no answer within {seconds:g} s".encode()
            finally:
                _end(process)
        return _frames(report), stderr.decode(errors="replace").strip() or f"status {process.returncode}"


def describe(outcome: Outcome, limits: Limits) -> str:
    """Say how a program failed, to follow its name. The text includes nothing that it printed."""
    if outcome.stopped:
        return {
            "time": f"passed the time limit of {limits.seconds:g} s",
            "memory": f"passed the memory limit of {limits.memory / MB:g} MB",
            "output": f"printed more than the limit of {limits.output / 1024:g} kB",
            "scratch": f"wrote too many files, or more than {limits.scratch / MB:.0f} MB of them",
            "processes": f"passed the limit of {limits.processes} processes and threads",
        }[outcome.stopped]
    if outcome.unstarted:
        return f"could not be started ({os.strerror(outcome.unstarted)})"
    if outcome.status < 0:
        return f"was ended by signal {-outcome.status} ({signal.strsignal(-outcome.status)})"
    return f"exited with status {outcome.status}"


def _reclaim(file: Path) -> None:
    """A program owns its shared files, so it can close them to the runner, or open them to everyone."""
    with suppress(FileNotFoundError):
        file.chmod(0o700 if file.is_dir() else 0o600)


@contextmanager
def _open_pipe() -> Iterator[int]:
    reader, writer = os.pipe()
    with open(reader, "rb"), open(writer, "wb"):
        yield reader


@contextmanager
def _piped_to(sink: Sink) -> Iterator[int]:
    """A descriptor whose bytes go to `sink`. If the sink fails, the pipe is still drained."""
    reader, writer = os.pipe()
    failures: list[Exception] = []

    def pump() -> None:
        while chunk := os.read(reader, 1 << 16):
            try:
                if not failures:
                    sink(chunk)
            except Exception as error:
                failures.append(error)
        os.close(reader)

    thread = threading.Thread(target=pump, daemon=True)
    thread.start()
    try:
        yield writer
    finally:
        os.close(writer)
        thread.join(GRACE_SECONDS)
    if failures:
        raise failures[0]


def compiled_clock() -> None:
    """Compile the clock ahead of the first run."""
    for module in CLOCK_MODULES:
        precompiled.compiled(clock.__name__, module)


def _end(process: subprocess.Popen[bytes]) -> None:
    process.terminate()  # A sandbox dies with bwrap, and a clock without one ends its program first.
    try:
        process.wait(5)
    except subprocess.TimeoutExpired:
        process.kill()


def _frames(report: bytes) -> list[bytes]:
    stream, frames = io.BytesIO(report), []
    while (line := stream.readline().strip()).isdigit() and int(line) <= len(report) - stream.tell():
        frames.append(stream.read(int(line)))
    return frames


def _outcome(frames: list[bytes]) -> Outcome | None:
    if len(frames) < 5 or frames[-1] != b"ended":
        return None
    figures = dict(pair.split("=") for pair in frames[1].decode().split())
    kept = frames[4:-1]
    return Outcome(
        status=int(figures["status"]),
        stopped=figures["stopped"],
        unstarted=int(figures["unstarted"]),
        seconds=float(figures["seconds"]),
        cpu_seconds=float(figures["cpu_seconds"]),
        wait_seconds=float(figures["wait_seconds"]),
        peak_memory=int(figures["peak_memory"]),
        output=frames[2],
        errors=frames[3],
        errors_cut=figures["errors_cut"] == "1",
        files=[(os.fsdecode(kept[at]), int(kept[at + 1]), kept[at + 2]) for at in range(0, len(kept), 3)],
    )


def _fault(frames: list[bytes], stderr: str) -> Fault:
    reason = stderr.splitlines()[-1].rstrip(".")
    if frames:
        return ClockLost(f"The clock ended without a report: {reason}.")
    return SiteFault(f"The clock could not be started: {reason}.")
