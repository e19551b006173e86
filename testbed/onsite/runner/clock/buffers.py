"""Count what a program has written to pipes, sockets and terminals, and not yet read."""

import ctypes
import os
import select
import stat
import termios

from . import procfs
from .procfs import PIDFD_GETFD, PIDFD_OPEN, libc

ASSUMED_BYTES = 256 * 1024  # For a buffer that can't be looked into: a little over a socket's usual size.
LARGEST_PIPE = 1024 * 1024
DOUBTFUL_BYTES = 4 * 1024 * 1024
SOL_SOCKET, SO_TYPE, SO_MEMINFO, SOCK_DGRAM = 1, 3, 55, 2
DATAGRAM_QUEUE, DATAGRAM_BYTES = "/proc/sys/net/unix/max_dgram_qlen", 2048
RECEIVED, SENT, QUEUED = 0, 2, 5  # In SO_MEMINFO's answer.
TERMINALS = os.makedev(5, 2)  # /dev/ptmx

listeners: dict[int, bytes] = {}  # The private loopback notes each one's path here, by its inode.
runners_sockets = 0  # Listeners on the sandbox's loopback that are not the program's.
tcp_ports = range(0)  # The program's, if it has TCP sockets among the node's.


def unread_bytes(processes: list[procfs.Process], network: str) -> int:
    """`network` is "own" if every socket that the kernel lists is the program's, "unix" if the program has
    its Unix sockets among the node's, and otherwise empty.
    """
    pipes: dict[tuple[int, int], int] = {}
    sockets: dict[int, int] = {}
    total = sum(_inspect(process, pipes, sockets, network) for process in processes if process.has_memory)
    total += sum(pipes.values()) + sum(sockets.values())
    total += _waiting_on_tcp_ports(sockets) if tcp_ports else 0
    return total + (_without_descriptors(sockets) if network == "own" else 0)


def _inspect(
    process: procfs.Process, pipes: dict[tuple[int, int], int], sockets: dict[int, int], network: str
) -> int:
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
            content = _content(handle, process.folder, number, is_socket=True, network=network)
            sockets[found.st_ino] = content + passing * LARGEST_PIPE
        elif found.st_rdev == TERMINALS:
            other += ASSUMED_BYTES
    if handle >= 0:
        os.close(handle)
    return other


def _content(handle: int, folder: str, number: str, *, is_socket: bool, network: str = "") -> int:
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
    abandoned = _abandoned(copy) if network == "unix" else 0
    os.close(copy)
    return int(answer[RECEIVED] + answer[SENT] + answer[QUEUED]) + abandoned


def _abandoned(socket: int) -> int:
    """What waits at a Unix socket is charged to its sender, and so is in no count once that is closed."""
    events = select.poll()
    events.register(socket, select.POLLIN)
    state = sum(flags for _, flags in events.poll(0))
    if not state & select.POLLIN:
        return 0
    if path := listeners.get(os.fstat(socket).st_ino):
        # The node's table has a row for each connection that waits, with inode 0 and the listener's path.
        return ASSUMED_BYTES * procfs.read_if_there("/proc/net/unix").count(b" 0 %s\n" % path)
    kind, size = ctypes.c_int(), ctypes.c_int(4)
    libc.getsockopt(socket, SOL_SOCKET, SO_TYPE, ctypes.byref(kind), ctypes.byref(size))
    if kind.value == SOCK_DGRAM:  # The clock sent them, and they are short.
        return int(procfs.read_if_there(DATAGRAM_QUEUE) or 512) * DATAGRAM_BYTES
    return ASSUMED_BYTES if state & select.POLLHUP else 0


def _without_descriptors(sockets: dict[int, int]) -> int:
    """A socket holds data before it is accepted, after it is closed, and while it is being passed on."""
    words = procfs.read_if_there("/proc/net/sockstat").split()  # It starts: sockets: used N
    count = int(words[2]) - len(sockets) - runners_sockets if words else 0
    if count <= 0:
        return 0
    total = count * ASSUMED_BYTES
    for table in ("tcp", "tcp6") if count > 1 else ():  # Their buffers grow. The tables are slow to read.
        total += _queued(table, range(1 << 16), sockets)
    return total


def _waiting_on_tcp_ports(sockets: dict[int, int]) -> int:
    """The same among the node's sockets. The table is read only if they hold more than is accounted for."""
    pages = procfs.read_if_there("/proc/net/sockstat").partition(b" mem ")[2].split()[:1]
    is_doubtful = pages and int(pages[0]) * procfs.PAGE > sum(sockets.values()) + DOUBTFUL_BYTES
    return _queued("tcp", tcp_ports, sockets) if is_doubtful else 0


def _queued(table: str, ports: range, known: dict[int, int]) -> int:
    rows = map(bytes.split, procfs.read_if_there(f"/proc/net/{table}").splitlines()[1:])
    unknown = (row for row in rows if int(row[9]) not in known and int(row[1][-4:], 16) in ports)
    return sum(int(queue, 16) for row in unknown for queue in row[4].split(b":"))
