"""Start one program, enforce its limits and time it, as process 1 of its sandbox.

The time ends when the program's last process does. The report goes to standard output, which the program
can't reach, as frames that each start with their length on a line: "started", the figures, the program's
output and errors, then a path, a mode and the content for each file that a build left, and "ended".

A run on several nodes has a clock on each, with a control socket. The clock says READY, starts the program
on GO, says ENDED when its time ends, and stops the program if it hears anything else.
"""

import ctypes
import os
import resource
import select
import stat
import sys
import time

from . import procfs
from .memory import Meter
from .procfs import signal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .gate import Gate
    from .supervisor import Supervisor

SAMPLE_EVERY = 0.02
MAX_SAMPLE_PAUSE = 0.2
MAX_FILES = 50_000
MAX_DEPTH = 64
MAX_ERRORS = 1024 * 1024
MAX_STACK = 256 * 1024 * 1024
PR_SET_DUMPABLE, PR_SET_SECCOMP, PR_SET_CHILD_SUBREAPER, PR_SET_NO_NEW_PRIVS = 4, 22, 36, 38
FILTER_MODE = 2
WAIT_FOR_ALL = 0x40000000  # __WALL: also children that were cloned to send no SIGCHLD.
READY, GO, ENDED, STOP = b"r", b"g", b"e", b"s"


class Stream:
    """A pipe from the program, of which the first `limit` bytes are kept, and copied to `live`."""

    def __init__(self, limit: int, live: int = 0) -> None:
        # The reading end stays open and the writing end too, so a read never meets the end of the file.
        self.reader, self.writer = os.pipe()
        os.set_blocking(self.reader, False)
        self.limit, self.live = limit, live
        self.kept = bytearray()
        self.overflowed = False

    def read(self) -> bool:
        try:
            chunk = os.read(self.reader, 1 << 16)
        except BlockingIOError:
            return False
        room = self.limit - len(self.kept)
        self.kept += chunk[:room]
        self.overflowed |= len(chunk) > room
        unsent = chunk[:room] if self.live else b""
        while unsent:
            unsent = unsent[os.write(self.live, unsent) :]
        return True


class Clock:
    def __init__(
        self,
        seconds: float,
        memory: int,
        output: int,
        scratch: int,
        processes: int,
        filesystems: list[str],
        live: int = 0,
        control: int = 0,
        drops_output: bool = False,
        network: str = "",
        mapped: int = 0,
        lent: int = 0,
        stops_on_failure: bool = False,
        supervisor: "Supervisor | None" = None,
        gate: "Gate | None" = None,
    ) -> None:
        """`mapped` is the size of the run's files on disk. Mapping them takes none of its memory."""
        self.time_limit = seconds
        self.filesystems = [os.open(path, os.O_PATH) for path in filesystems]  # It might bar their paths.
        self.memory = Meter(memory, self.filesystems, network=network, counts_files=not mapped, lent=lent)
        self.mapped, self.stops_on_failure, self.supervisor = mapped, stops_on_failure, supervisor
        self.scratch_limit, self.process_limit = scratch, processes
        self.output_limit, self.live, self.control = output, live, control
        self.drops_output, self.gate = drops_output, gate
        self.outputs: list[Stream] = []  # One for each copy, so that their lines never mix.
        self.errors = Stream(MAX_ERRORS, live)
        self.started: set[int] = set()
        self.status = 0
        self.seconds = self.cpu_seconds = self.wait_seconds = 0.0
        self.last_end = 0.0
        self.thread_times = procfs.ThreadTimes()
        self.stopped = ""

    def run(self, argv: list[str], copies: list[dict[str, str]], stdin: str = "", stdout: int = 0) -> None:
        """Start `argv` once for each of `copies`, with those further variables.

        Each opens the file `stdin` for itself, if one is named. Output that goes to `stdout` has no limit.
        """
        self.outputs = [Stream(self.output_limit, self.live) for _ in copies]
        wakeups = Stream(0)
        os.set_blocking(wakeups.writer, False)
        signal.set_wakeup_fd(wakeups.writer, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        signal.pthread_sigmask(signal.SIG_SETMASK, [])
        streams = {stream.reader: stream for stream in (wakeups, *self.outputs, self.errors)}
        watched = [*streams, self.control] if self.control else list(streams)
        watched += [self.supervisor.listener] if self.supervisor else []
        watched += [self.gate.descriptor] if self.gate else []
        environments, defaults = [{**os.environ, **variables} for variables in copies], range(1, 32)
        if self.control:
            os.write(self.control, READY)
            if os.read(self.control, 1) != GO:
                self._stop("called_off")
                return

        own_cpu = time.process_time()
        start = time.monotonic()
        for index, output in enumerate(self.outputs):
            redirections: list[tuple[object, ...]] = [
                (os.POSIX_SPAWN_DUP2, stdout or output.writer, 1),
                (os.POSIX_SPAWN_DUP2, self.errors.writer, 2),
                *([(os.POSIX_SPAWN_OPEN, 0, stdin, os.O_RDONLY, 0)] if stdin else []),
            ]
            pid = os.posix_spawnp(
                argv[0], argv, environments[index], file_actions=redirections, setpgroup=0, setsigdef=defaults
            )
            self.started.add(pid)
        next_sample, next_check = start + SAMPLE_EVERY, start + self.memory.safe_seconds()
        while self._reap() and not (self.stopped or (self.status and self.stops_on_failure)):
            now, due = time.monotonic(), min(next_sample, next_check)
            if now >= due:
                if now >= next_sample or self.memory.may_be_over():
                    next_sample = self._sample()
                next_check = time.monotonic() + self.memory.safe_seconds()
                if self.supervisor:
                    self.supervisor.retry()
            else:
                for reader in select.select(watched, [], [], due - now)[0]:
                    if reader in streams:
                        streams[reader].read()
                    elif self.supervisor and reader == self.supervisor.listener:
                        self.supervisor.receive()
                    elif not (self.gate and reader == self.gate.descriptor and self.gate.answer()):
                        self._stop("called_off")
            self._check(now - start)
            if self.memory.seems_over:
                self._stop("crowded")  # Becomes "memory" below, if the memory was the program's own.
        self.seconds = (time.monotonic() if self.stopped else self.last_end) - start
        if self.control and not self.stopped:
            os.write(self.control, ENDED)
        own_cpu = time.process_time() - own_cpu

        if self.stopped:  # Threads leave nothing to read once they are killed.
            self.thread_times.record(procfs.descendants())
        self.end_all()
        # The children of a process that ignores SIGCHLD are in nobody's resource usage.
        self.cpu_seconds = max(self.cpu_seconds, self.thread_times.running())
        self.wait_seconds = max(self.thread_times.waiting() - own_cpu, 0.0)
        for stream in (*self.outputs, self.errors):
            while stream.read():
                pass
        self.memory.settle()
        if self.stopped in ("time", "crowded") and self.memory.peak > self.memory.limit:
            self.stopped = "memory"
        self._sample()
        self._check(self.seconds)

    def end_all(self) -> None:
        while self._reap():
            for pid in [-1] if os.getpid() == 1 else [process.pid for process in procfs.descendants()]:
                try:
                    os.kill(pid, signal.SIGKILL)
                except ProcessLookupError:
                    continue
            time.sleep(0.001)

    def _reap(self) -> bool:
        """Collect the processes that have ended, and say whether any is left."""
        # Bounded, so that a stream of orphans can't keep the limits from being checked.
        for _ in range(1000):
            try:
                ended = os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT | WAIT_FOR_ALL)
            except ChildProcessError:
                return False
            if not ended:
                break
            self.last_end = time.monotonic()
            self.thread_times.record_thread(ended.si_pid, ended.si_pid)
            pid, status, usage = os.wait4(ended.si_pid, os.WNOHANG | WAIT_FOR_ALL)
            if not pid or os.WIFSTOPPED(status):  # It asked to be traced, and hasn't ended.
                continue
            self.cpu_seconds += usage.ru_utime + usage.ru_stime
            self.memory.peak = max(self.memory.peak, usage.ru_maxrss * 1024 - self.mapped)
            if pid in self.started:
                self.started.remove(pid)
                self.status = self.status or os.waitstatus_to_exitcode(status)
        return True

    def _sample(self) -> float:
        """Measure the program. Return when the next sample is due, which is later if this one was slow."""
        before = time.process_time()
        processes = procfs.descendants()
        self.memory.sample(processes)
        pause = min(max(50 * (time.process_time() - before), SAMPLE_EVERY), MAX_SAMPLE_PAUSE)
        self.thread_times.record_if_due(processes)
        size, files = procfs.stored(self.filesystems)
        if sum(process.threads for process in processes) > self.process_limit:
            self._stop("processes")
        if size > self.scratch_limit or files > MAX_FILES or self.status == -signal.SIGXFSZ:
            self._stop("scratch")
        return time.monotonic() + pause

    def _check(self, elapsed: float) -> None:
        if self.memory.peak > self.memory.limit:
            self._stop("memory")
        kept = sum(len(stream.kept) for stream in self.outputs)
        overflowed = kept > self.output_limit or any(stream.overflowed for stream in self.outputs)
        if overflowed and not self.drops_output:
            self._stop("output")
        if elapsed > self.time_limit:
            self._stop("time")

    def _stop(self, reason: str) -> None:
        self.stopped = self.stopped or reason


def main(
    *,
    argv: list[str],
    program: str,
    work: str,
    building: bool,
    max_tasks: int,
    filesystems: list[str],
    seconds: float,
    memory: int,
    output: int,
    scratch: int,
    processes: int,
    drops_output: bool,
    network: str,
    copies: list[dict[str, str]],
    live: int,
    control: int,
    stdin: str,
    stdout: int,
    mapped: int,
    lent: int,
    open_files: int,
    stops_on_failure: bool,
    seccomp: bytes,
    supervised: dict[str, int],
    closed_port: int,
    peers: list[int],
    mesh: "tuple[list[bytes], range, range, list[int]] | None",
) -> None:
    live, control, stdout = map(_taken, (live, control, stdout))
    os.umask(0o022)
    os.mkdir(work)
    os.chdir(work)
    if building:  # make goes by the files' times, so the copy keeps them.
        argv = ["/bin/sh", "-c", 'cp -Rp "$0"/. . && exec "$@" >&2', program, *argv]
    else:  # A program finds its own files in the current folder, and can also write there.
        for name in os.listdir(program):
            os.symlink(f"{program}/{name}", name)
    _limit(resource.RLIMIT_CORE, 0)
    _limit(resource.RLIMIT_STACK, min(memory, MAX_STACK))
    _limit(resource.RLIMIT_NOFILE, open_files)
    _limit(resource.RLIMIT_FSIZE, scratch + procfs.PAGE)
    _limit(resource.RLIMIT_MSGQUEUE, 0)
    if max_tasks:
        _limit(resource.RLIMIT_NPROC, max_tasks)
    _protect()
    supervisor = gate = None
    if peers:
        from .gate import Gate

        gate = Gate(_taken(peers[0]), *peers[1:], is_unix=network == "unix")
    if seccomp:
        prctl(PR_SET_NO_NEW_PRIVS, 1)
        rules = procfs.Filter(seccomp)
        prctl(PR_SET_SECCOMP, FILTER_MODE, ctypes.addressof(rules))
    if supervised:
        from .supervisor import Supervisor

        supervisor = Supervisor(supervised, closed_port)
        if mesh:
            from .mesh import Mesh

            Mesh(supervisor, *mesh)
        elif "socket" in supervised:
            from .loopback import Loopback

            Loopback(supervisor)
        if gate:
            gate.supervisor = supervisor

    clock = Clock(
        seconds,
        memory,
        output,
        scratch,
        processes,
        filesystems,
        live,
        control,
        drops_output,
        network,
        mapped,
        lent,
        stops_on_failure,
        supervisor,
        gate,
    )
    _send([b"started"])
    unstarted = 0
    try:
        clock.run(argv, copies, stdin, stdout)
    except OSError as error:
        if error.filename != argv[0]:
            raise
        unstarted = error.errno or 0
    finally:
        clock.end_all()
    files: list[bytes] = []
    if building and not (clock.stopped or clock.status):
        try:
            _collect(b"", scratch, files)
        except OSError:
            clock.stopped, files = "scratch", []
    figures = (
        f"status={clock.status} seconds={clock.seconds} cpu_seconds={clock.cpu_seconds} "
        f"peak_memory={clock.memory.peak} stopped={clock.stopped} unstarted={unstarted} "
        f"wait_seconds={clock.wait_seconds} errors_cut={int(clock.errors.overflowed)}"
    )
    printed = b"".join(stream.kept for stream in clock.outputs)[:output]
    _send([figures.encode(), printed, bytes(clock.errors.kept), *files, b"ended"])
    os._exit(0)  # Skips the interpreter's slow shutdown.


def _taken(descriptor: int) -> int:
    """Keep it from the program, under a low number. The leader of many nodes has some too high for select."""
    if not descriptor:
        return 0
    low = os.dup(descriptor)
    os.close(descriptor)
    return low


def _limit(kind: int, value: int) -> None:
    hard = resource.getrlimit(kind)[1]
    value = value if hard == resource.RLIM_INFINITY else min(value, hard)
    resource.setrlimit(kind, (value, value))


def _protect() -> None:
    # Inherited: a node that runs out of memory then ends the program before the runner or a daemon.
    with open("/proc/self/oom_score_adj", "w") as file:
        file.write("1000")
    if os.getpid() == 1:  # Process 1 gets only the signals that it handles, and Python handles this one.
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    else:
        signal.signal(signal.SIGTERM, _exit_on_signal)
    # Not being dumpable closes the clock's memory and descriptors to other processes of the same user.
    prctl(PR_SET_DUMPABLE, 0)
    prctl(PR_SET_CHILD_SUBREAPER, 1)


def prctl(option: int, first: int, second: int = 0) -> None:
    if procfs.libc.prctl(option, *map(ctypes.c_ulong, (first, second, 0, 0))):
        raise OSError(ctypes.get_errno(), f"prctl {option} failed")


def _exit_on_signal(*_: object) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # A second SIGTERM must not interrupt the cleanup.
    sys.exit(1)


def _collect(folder: bytes, room: int, frames: list[bytes]) -> int:
    """Add the files under `folder` to `frames`, following no link, and return the room that is left."""
    for name in os.listdir(folder or b"."):
        path = folder + name
        info = os.lstat(path)
        room -= info.st_size if stat.S_ISREG(info.st_mode) else 0
        if room < 0 or len(frames) > 3 * MAX_FILES or path.count(b"/") > MAX_DEPTH or len(path) > 2048:
            raise OSError("too much to keep")
        heading = [path, b"%d" % info.st_mode]
        if stat.S_ISDIR(info.st_mode):
            frames += [*heading, b""]
            room = _collect(path + b"/", room, frames)
        elif stat.S_ISLNK(info.st_mode):
            frames += [*heading, os.readlink(path)]
        elif stat.S_ISREG(info.st_mode):
            with open(path, "rb") as file:
                frames += [*heading, file.read()]
    return room


def _send(frames: list[bytes]) -> None:
    for frame in frames:
        sys.stdout.buffer.write(b"%d\n" % len(frame))
        sys.stdout.buffer.write(frame)
    sys.stdout.buffer.flush()
