"""Start one program, hold it to its limits and time it, as process 1 of its sandbox.

The time ends when the program's last process does. The report goes to standard output, which the program
can't reach, as frames that each start with their length on a line: "started", the figures, the program's
output and errors, then a path, a mode and the content for each file that a build left, and "ended".

A run on several nodes has a clock on each, with a control socket. The clock says READY, starts the program
on GO, says ENDED when its time ends, and stops the program if it hears anything else.

A job starts dozens of clocks, so this module imports only what loads at once.
"""

import ctypes
import os
import resource
import select
import stat
import sys
import time

from . import census

TYPE_CHECKING = False
if TYPE_CHECKING:
    import signal
else:  # The same functions, without the enumerations that would be a sixth of a sandbox's start.
    import _signal as signal

SAMPLE_EVERY = 0.02
MAX_FILES = 50_000
MAX_DEPTH = 64
MAX_ERRORS = 1024 * 1024
MAX_STACK = 256 * 1024 * 1024
PR_SET_DUMPABLE, PR_SET_CHILD_SUBREAPER = 4, 36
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
    ) -> None:
        self.time_limit, self.memory_limit = seconds, memory
        self.scratch_limit, self.process_limit = scratch, processes
        self.filesystems = filesystems
        self.output_limit, self.live, self.control = output, live, control
        self.drops_output = drops_output
        self.outputs: list[Stream] = []  # One for each copy, so that their lines never mix.
        self.errors = Stream(MAX_ERRORS, live)
        self.started: set[int] = set()
        self.status = 0
        self.seconds = self.cpu_seconds = 0.0
        self.peak_memory = 0
        self.stopped = ""

    def run(self, argv: list[str], copies: list[dict[str, str]]) -> None:
        """Start `argv` once for each of `copies`, with those further variables."""
        self.outputs = [Stream(self.output_limit, self.live) for _ in copies]
        wakeups = Stream(0)
        os.set_blocking(wakeups.writer, False)
        signal.set_wakeup_fd(wakeups.writer, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        signal.pthread_sigmask(signal.SIG_SETMASK, [])
        streams = {stream.reader: stream for stream in (wakeups, *self.outputs, self.errors)}
        watched = [*streams, self.control] if self.control else list(streams)
        environments, defaults = [{**os.environ, **variables} for variables in copies], range(1, 32)
        if self.control:
            os.write(self.control, READY)
            if os.read(self.control, 1) != GO:
                self._stop("called_off")
                return

        start = time.monotonic()
        for index, output in enumerate(self.outputs):
            redirections = [
                (os.POSIX_SPAWN_DUP2, output.writer, 1),
                (os.POSIX_SPAWN_DUP2, self.errors.writer, 2),
            ]
            pid = os.posix_spawnp(
                argv[0], argv, environments[index], file_actions=redirections, setpgroup=0, setsigdef=defaults
            )
            self.started.add(pid)
        next_sample = start + SAMPLE_EVERY
        while self._reap() and not self.stopped:
            now = time.monotonic()
            if now >= next_sample:
                self._sample()
                next_sample = time.monotonic() + SAMPLE_EVERY
            else:
                for reader in select.select(watched, [], [], next_sample - now)[0]:
                    if reader in streams:
                        streams[reader].read()
                    else:
                        self._stop("called_off")
            self._check(now - start)
        self.seconds = time.monotonic() - start
        if self.control and not self.stopped:
            os.write(self.control, ENDED)

        self.end_all()
        for stream in (*self.outputs, self.errors):
            while stream.read():
                pass
        self._sample()
        self._check(self.seconds)

    def end_all(self) -> None:
        while self._reap():
            for pid in [-1] if os.getpid() == 1 else [process.pid for process in census.descendants()]:
                try:
                    os.kill(pid, signal.SIGKILL)
                except ProcessLookupError:
                    continue
            time.sleep(0.001)

    def _reap(self) -> bool:
        """Collect the processes that have ended, and say whether any is left."""
        for _ in range(
            1000
        ):  # Bounded, so that a stream of orphans can't keep the limits from being checked.
            try:
                pid, status, usage = os.wait4(-1, os.WNOHANG | WAIT_FOR_ALL)
            except ChildProcessError:
                return False
            if not pid:
                break
            self.cpu_seconds += usage.ru_utime + usage.ru_stime
            self.peak_memory = max(self.peak_memory, usage.ru_maxrss * 1024)
            if pid in self.started:
                self.started.remove(pid)
                self.status = self.status or os.waitstatus_to_exitcode(status)
        return True

    def _sample(self) -> None:
        processes = census.descendants()
        segments = census.detached_segments() if os.getpid() == 1 else 0
        memory = segments + sum(process.resident for process in processes)
        if memory > self.memory_limit:  # The sum counts a page once for each process that shares it.
            memory = segments + sum(process.share() for process in processes)
        self.peak_memory = max(self.peak_memory, memory)
        size, files = census.stored(self.filesystems)
        if sum(process.threads for process in processes) > self.process_limit:
            self._stop("processes")
        if size > self.scratch_limit or files > MAX_FILES or self.status == -signal.SIGXFSZ:
            self._stop("scratch")

    def _check(self, elapsed: float) -> None:
        if self.peak_memory > self.memory_limit:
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
    copies: list[dict[str, str]],
    live: int,
    control: int,
) -> None:
    for descriptor in filter(None, (live, control)):
        os.set_inheritable(descriptor, False)
    os.umask(0o022)
    os.mkdir(work)
    os.chdir(work)
    if building:
        argv = ["/bin/sh", "-c", 'cp -R "$0"/. . && exec "$@" >&2', program, *argv]
    else:  # A program finds its own files in the current folder, and can also write there.
        for name in os.listdir(program):
            os.symlink(f"{program}/{name}", name)
    _limit(resource.RLIMIT_CORE, 0)
    _limit(resource.RLIMIT_STACK, min(memory, MAX_STACK))
    _limit(resource.RLIMIT_NOFILE, 1024)
    _limit(resource.RLIMIT_FSIZE, scratch + census.PAGE)
    _limit(resource.RLIMIT_MSGQUEUE, 0)
    if max_tasks:
        _limit(resource.RLIMIT_NPROC, max_tasks)
    _protect()

    clock = Clock(seconds, memory, output, scratch, processes, filesystems, live, control, drops_output)
    _send([b"started"])
    unstarted = 0
    try:
        clock.run(argv, copies)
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
        f"peak_memory={clock.peak_memory} stopped={clock.stopped} unstarted={unstarted} "
        f"errors_cut={int(clock.errors.overflowed)}"
    )
    printed = b"".join(stream.kept for stream in clock.outputs)[:output]
    _send([figures.encode(), printed, bytes(clock.errors.kept), *files, b"ended"])
    os._exit(0)  # Skips the interpreter's slow shutdown.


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
        signal.signal(signal.SIGTERM, _give_up)
    prctl = ctypes.CDLL(None, use_errno=True).prctl
    # Not being dumpable closes the clock's memory and descriptors to other processes of the same user.
    for option, value in ((PR_SET_DUMPABLE, 0), (PR_SET_CHILD_SUBREAPER, 1)):
        if prctl(option, *map(ctypes.c_ulong, (value, 0, 0, 0))):
            raise OSError(ctypes.get_errno(), "prctl failed")


def _give_up(*_: object) -> None:
    signal.signal(
        signal.SIGTERM, signal.SIG_IGN
    )  # A second one must not interrupt the ending of the program.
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
