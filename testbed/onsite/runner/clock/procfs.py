"""Read a running program's processes, and their memory and CPU time, from /proc."""

import ctypes
import os
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    import signal as signal
else:  # The same functions, without the enumerations that would be a sixth of a sandbox's start.
    import _signal as signal  # noqa: F401

PIDFD_OPEN, PIDFD_GETFD = 434, 438  # These calls have the same numbers on every architecture.
PAGE = os.sysconf("SC_PAGE_SIZE")
KCMP, KCMP_VM = {"x86_64": 312, "aarch64": 272, "riscv64": 272, "ppc64le": 354}.get(os.uname().machine), 1

libc = ctypes.CDLL(None, use_errno=True)


class Filter(ctypes.Structure):
    """A seccomp filter, as the kernel takes it."""

    _fields_ = [("length", ctypes.c_ushort), ("code", ctypes.c_char_p)]

    def __init__(self, code: bytes) -> None:
        super().__init__(len(code) // 8, code)


class Process:
    def __init__(self, pid: int) -> None:
        self.pid = pid
        self.folder = f"/proc/{pid}"
        self.status = read(f"{self.folder}/status")
        self.parent, self.threads = number(self.status, b"PPid"), number(self.status, b"Threads")
        if self.threads > 1 and not self.has_memory:
            self._look_at_threads()

    @property
    def has_memory(self) -> bool:
        return b"\nVmRSS:" in self.status

    def _look_at_threads(self) -> None:
        """A process whose first thread has exited shows its memory only under the others."""
        for thread in _names(f"/proc/{self.pid}/task"):
            self.folder = f"/proc/{self.pid}/task/{thread}"
            self.status = read_if_there(f"{self.folder}/status")
            if self.has_memory:
                return

    def resident(self, with_files: bool = True) -> tuple[int, int]:
        """The process's private and shared memory. A page that other processes map counts in full."""
        shared = size(self.status, b"RssShmem")
        files = 0 if with_files else size(self.status, b"RssFile")
        return size(self.status, b"VmRSS", b"VmSwap", b"VmPTE") - shared - files, shared

    def resident_now(self, with_files: bool = True) -> tuple[int, int]:
        """As `resident`, read afresh. Zero if the process has ended, or uses its parent's memory (vfork)."""
        is_whole = self.folder == f"/proc/{self.pid}"  # Processes without a first thread all look alike.
        if KCMP and is_whole and not libc.syscall(KCMP, self.pid, self.parent, KCMP_VM, 0, 0):
            return 0, 0
        self.status = read_if_there(f"{self.folder}/status")
        return self.resident(with_files)

    def proportional(self, with_files: bool = True) -> tuple[int, int]:
        """As `resident`, with each page divided among its users. Ten times slower to read."""
        try:
            total = read(f"{self.folder}/smaps_rollup")
            shared = size(total, b"Pss_Shmem") if b"\nPss_Shmem:" in total else self._proportional_shared()
        except ProcessLookupError:
            return 0, 0
        except OSError:  # It has ended, or it hides its mappings, or the kernel is older than 4.14.
            return self.resident_now(with_files)
        private = size(total, b"Pss", b"SwapPss") - shared
        if not with_files:  # Before Linux 5.3, the whole of each anonymous page is the nearest figure.
            private = min(private - size(total, b"Pss_File"), size(total, b"Anonymous", b"SwapPss"))
        return max(private, 0) + size(self.status, b"VmPTE"), shared

    def _proportional_shared(self) -> int:
        """Before Linux 5.3, only the list of mappings tells shared pages from private ones."""
        mappings = read(f"{self.folder}/smaps").split(b"\nSize:")
        return sum(size(one, b"Pss") for one in mappings if b" ms " in one.partition(b"\nVmFlags:")[2][:40])

    def shares_anonymously(self) -> bool:
        """Whether it may have shared memory that is in no folder and no System V segment."""
        try:
            mappings = read(f"{self.folder}/maps")
        except OSError as error:
            return isinstance(error, PermissionError)
        return b"/dev/zero (deleted)" in mappings or b"[anon_shmem:" in mappings


class ThreadTimes:
    """How long each thread has run on a CPU, and how long it has waited for one."""

    def __init__(self) -> None:
        self.threads: dict[int, tuple[int, int]] = {}  # In nanoseconds, as last seen.
        self.due = 0.0

    def record_if_due(self, processes: list[Process]) -> None:
        """However many threads there are, reading them takes at most a hundredth of the time."""
        if time.monotonic() >= self.due:
            before = time.process_time()
            self.record(processes)
            self.due = time.monotonic() + 100 * (time.process_time() - before)

    def record(self, processes: list[Process]) -> None:
        for process in processes:
            for thread in _names(f"/proc/{process.pid}/task") if process.threads > 1 else [str(process.pid)]:
                self.record_thread(process.pid, int(thread))

    def record_thread(self, pid: int, thread: int) -> None:
        try:
            running, waiting, _ = read(f"/proc/{pid}/task/{thread}/schedstat").split()
        except (OSError, ValueError):  # It has just ended, or the kernel keeps no such count.
            return
        self.threads[thread] = int(running), int(waiting)

    def running(self) -> float:
        return sum(running for running, _ in self.threads.values()) / 1e9

    def waiting(self) -> float:
        return sum(waiting for _, waiting in self.threads.values()) / 1e9


def descendants() -> list[Process]:
    me = os.getpid()
    found = []
    for name in os.listdir("/proc"):
        if name.isdigit() and int(name) != me:
            try:
                found.append(Process(int(name)))
            except OSError:  # It has just ended.
                continue
    if me == 1:
        return found
    family: list[Process] = []
    parents = {me}
    while parents:
        children = [process for process in found if process.parent in parents]
        family += children
        parents = {process.pid for process in children}
    return family


def system_v(kind: str, *columns: bytes) -> int:
    """The sum of these columns over the sandbox's System V objects of one kind."""
    header, *rows = (line.split() for line in read_if_there(f"/proc/sysvipc/{kind}").splitlines() or [b""])
    return sum(int(row[header.index(column)]) for row in rows for column in columns)


def stored(filesystems: list[int]) -> tuple[int, int]:
    """Return the bytes and the files that these file systems hold."""
    usage = [os.statvfs(descriptor) for descriptor in filesystems]
    return (
        sum((one.f_blocks - one.f_bfree) * one.f_frsize for one in usage),
        sum(one.f_files - one.f_ffree for one in usage),
    )


def number(text: bytes, name: bytes) -> int:
    """The number on the line `name` of a file in /proc, or 0. A process's name can't hold a line break."""
    at = text.find(b"\n%s:" % name)
    return int(text[at + len(name) + 2 : at + 64].split(None, 1)[0]) if at >= 0 else 0


def size(text: bytes, *names: bytes) -> int:
    return 1024 * sum(number(text, name) for name in names)


def read(path: str) -> bytes:
    with open(path, "rb", buffering=0) as file:
        return file.readall()


def read_if_there(path: str) -> bytes:
    try:
        return read(path)
    except OSError:
        return b""


def _names(folder: str) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError:
        return []
