"""Count what a running program holds. Part of the clock, so it imports next to nothing."""

import os

PAGE = os.sysconf("SC_PAGE_SIZE")


class Process:
    def __init__(self, pid: int) -> None:
        fields = _stat(f"/proc/{pid}")
        self.pid = pid
        self.folder = f"/proc/{pid}"
        self.parent = int(fields[1])
        self.threads = int(fields[17])
        self.resident = int(fields[21]) * PAGE
        if self.threads > 1 and not self.resident:
            self._look_at_threads()

    def _look_at_threads(self) -> None:
        """A process whose first thread has exited shows its memory only under the others."""
        for thread in os.listdir(f"/proc/{self.pid}/task"):
            folder = f"/proc/{self.pid}/task/{thread}"
            try:
                self.resident = int(_stat(folder)[21]) * PAGE
            except (OSError, IndexError):
                continue
            if self.resident:
                self.folder = folder
                return

    def share(self) -> int:
        """Resident memory, with shared pages divided among their users. Ten times slower to read."""
        try:
            return int(_read(f"{self.folder}/smaps_rollup").split(b"\nPss:")[1].split()[0]) * 1024
        except (ProcessLookupError, IndexError):
            return 0
        except OSError:  # The process hides it, or the kernel is older than 4.14.
            return self.resident if os.path.exists(self.folder) else 0


def descendants() -> list[Process]:
    me = os.getpid()
    found = []
    for name in os.listdir("/proc"):
        if name.isdigit() and int(name) != me:
            try:
                found.append(Process(int(name)))
            except (OSError, IndexError):  # It has just ended.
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


def detached_segments() -> int:
    """Bytes of System V shared memory that no process has attached, and so none is charged for."""
    try:
        header, *rows = (line.split() for line in _read("/proc/sysvipc/shm").splitlines())
    except OSError:
        return 0
    attached, resident = header.index(b"nattch"), header.index(b"rss")
    return sum(int(row[resident]) for row in rows if row[attached] == b"0")


def stored(filesystems: list[str]) -> tuple[int, int]:
    """Return the bytes and the files that these file systems hold."""
    usage = [os.statvfs(path) for path in filesystems]
    return (
        sum((one.f_blocks - one.f_bfree) * one.f_frsize for one in usage),
        sum(one.f_files - one.f_ffree for one in usage),
    )


def _stat(folder: str) -> list[bytes]:
    # The fields follow the process's name, which it chooses and which may hold brackets and spaces.
    return _read(f"{folder}/stat").rpartition(b")")[2].split()


def _read(path: str) -> bytes:
    with open(path, "rb", buffering=0) as file:
        return file.readall()
