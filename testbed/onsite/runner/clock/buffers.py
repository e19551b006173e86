"""Count what a program has written to pipes, sockets and terminals, and not yet read."""

import ctypes
import os
import stat
import termios

from . import procfs
from .procfs import libc

ASSUMED_BYTES = 256 * 1024  # For a buffer that can't be looked into: a little over a socket's usual size.
LARGEST_PIPE = 1024 * 1024
PIDFD_OPEN, PIDFD_GETFD = 434, 438  # These calls have the same numbers on every architecture.
SOL_SOCKET, SO_MEMINFO = 1, 55
RECEIVED, SENT, QUEUED = 0, 2, 5  # In SO_MEMINFO's answer.
TERMINALS = os.makedev(5, 2)  # /dev/ptmx


def unread_bytes(processes: list[procfs.Process], *, own_network: bool) -> int:
    """With `own_network`, every socket that the kernel lists is the program's."""
    pipes: dict[tuple[int, int], int] = {}
    sockets: dict[int, int] = {}
    total = sum(_inspect(process, pipes, sockets) for process in processes if process.has_memory)
    total += sum(pipes.values()) + sum(sockets.values())
    return total + (_without_descriptors(sockets) if own_network else 0)


def _inspect(process: procfs.Process, pipes: dict[tuple[int, int], int], sockets: dict[int, int]) -> int:
    """Add the process's pipes and sockets to those that are known, and return its other buffered bytes."""
    try:
        numbers = os.listdir(f"{process.folder}/fd")
    except OSError:  # The process hides them, unless it has just ended, or is in exec with only a stack.
        status = procfs.read_if_there(f"{process.folder}/status")
        is_hiding = procfs.size(status, b"VmSize") > procfs.size(status, b"VmStk")
        return ASSUMED_BYTES * procfs.number(status, b"FDSize") if is_hiding else 0
    other = 0
    handle = libc.syscall(PIDFD_OPEN, process.pid, 0)
    for number in numbers:
        try:
            found = os.stat(f"{process.folder}/fd/{number}")
        except OSError:
            continue
        if stat.S_ISFIFO(found.st_mode) and (found.st_dev, found.st_ino) not in pipes:
            pipes[found.st_dev, found.st_ino] = _content(handle, process.folder, number, is_socket=False)
        elif stat.S_ISSOCK(found.st_mode) and found.st_ino not in sockets:
            # The descriptors that are on their way through it may be pipes that no process has.
            passing = procfs.number(procfs.read_if_there(f"{process.folder}/fdinfo/{number}"), b"scm_fds")
            content = _content(handle, process.folder, number, is_socket=True)
            sockets[found.st_ino] = content + passing * LARGEST_PIPE
        elif found.st_rdev == TERMINALS:
            other += ASSUMED_BYTES
    if handle >= 0:
        os.close(handle)
    return other


def _content(handle: int, folder: str, number: str, *, is_socket: bool) -> int:
    """Read a buffer's size through a copy of its descriptor, which needs Linux 5.6.

    Opening a named pipe instead would wake its writer.
    """
    copy = libc.syscall(PIDFD_GETFD, handle, int(number), 0)
    if copy < 0:
        return (
            (ASSUMED_BYTES if is_socket else 16 * procfs.PAGE)
            if os.path.exists(f"{folder}/fd/{number}")
            else 0
        )
    answer = (ctypes.c_uint32 * 6)()
    if is_socket:
        libc.getsockopt(copy, SOL_SOCKET, SO_MEMINFO, answer, ctypes.byref(ctypes.c_uint32(24)))
    else:
        libc.ioctl(copy, ctypes.c_ulong(termios.FIONREAD), answer)
    os.close(copy)
    return int(answer[RECEIVED] + answer[SENT] + answer[QUEUED])


def _without_descriptors(sockets: dict[int, int]) -> int:
    """A socket holds data before it is accepted, after it is closed, and while it is being passed on."""
    words = procfs.read_if_there("/proc/net/sockstat").split()  # It starts: sockets: used N
    count = int(words[2]) - len(sockets) if words else 0
    if count <= 0:
        return 0
    total = count * ASSUMED_BYTES
    for table in ("tcp", "tcp6") if count > 1 else ():  # Their buffers grow. The tables are slow to read.
        for row in map(bytes.split, procfs.read_if_there(f"/proc/net/{table}").splitlines()[1:]):
            if int(row[9]) not in sockets:
                total += sum(int(queue, 16) for queue in row[4].split(b":"))
    return total
