"""The system calls that a sandbox refuses, as the BPF program that the clock loads."""

from __future__ import annotations

import errno
import functools
import os
import platform
import struct
from dataclasses import dataclass
from pathlib import Path

from ..clock import clock, procfs
from ..faults import SiteFault
from ..host.machine import kernel

# Each machine's AUDIT_ARCH value (linux/audit.h) and its column in NUMBERS. All are little-endian.
MACHINES = {
    "x86_64": (0xC000003E, 0),
    "aarch64": (0xC00000B7, 1),
    "riscv64": (0xC00000F3, 1),
    "ppc64le": (0xC0000015, 2),
}
NUMBERS = {
    "accept": (43, 202, 330),
    "accept4": (288, 242, 344),
    "add_key": (248, 217, 269),
    "bind": (49, 200, 327),
    "bpf": (321, 280, 361),
    "clone": (56, 220, 120),
    "clone3": (435, 435, 435),
    "close_range": (436, 436, 436),
    "connect": (42, 203, 328),
    "getpeername": (52, 205, 332),
    "getsockname": (51, 204, 331),
    "io_uring_setup": (425, 425, 425),
    "ioprio_set": (251, 30, 273),
    "keyctl": (250, 219, 271),
    "listen": (50, 201, 329),
    "madvise": (28, 233, 205),
    "memfd_create": (319, 279, 360),
    "memfd_secret": (447, 447, 447),
    "mmap": (9, 222, 90),
    "msgget": (68, 186, 399),
    "perf_event_open": (298, 241, 319),
    "prlimit64": (302, 261, 325),
    "process_madvise": (440, 440, 440),
    "request_key": (249, 218, 270),
    "sched_setaffinity": (203, 122, 222),
    "sched_setattr": (314, 274, 355),
    "sched_setparam": (142, 118, 154),
    "sched_setscheduler": (144, 119, 156),
    "seccomp": (317, 277, 358),
    "sendmmsg": (307, 269, 349),
    "sendmsg": (46, 211, 341),
    "sendto": (44, 206, 335),
    "setpriority": (141, 140, 97),
    "setsockopt": (54, 208, 339),
    "socket": (41, 198, 326),
    "socketpair": (53, 199, 333),
    "unshare": (272, 97, 282),
    "userfaultfd": (323, 282, 364),
    "vmsplice": (278, 75, 285),
}
# These fail as on a kernel that lacks them, so that libraries fall back to something else.
ABSENT = (
    *("add_key", "keyctl", "request_key"),  # A keyring outlives the sandbox.
    *(
        "memfd_create",
        "memfd_secret",
        "msgget",
        "process_madvise",
        "vmsplice",
    ),  # Memory that sampling can't see.
    *("bpf", "io_uring_setup", "perf_event_open", "userfaultfd"),  # Common ways into the kernel.
    "clone3",  # A filter can't read its flags.
)
# These can name a whole user, and so the clock.
REFUSED = ("ioprio_set", "setpriority")
REFUSED_ON_CLOCK = ("prlimit64", "sched_setaffinity", "sched_setattr", "sched_setparam", "sched_setscheduler")

LOAD, IF_EQUAL, IF_AT_LEAST, IF_ANY_BIT, KEEP_BITS, RETURN = 0x20, 0x15, 0x35, 0x45, 0x54, 0x06
CALL, ARCHITECTURE, ARGUMENTS = 0, 4, (16, 24, 32, 40)  # Offsets in struct seccomp_data.
ALLOW, FAIL = 0x7FFF0000, 0x00050000
X32_CALLS = 0x40000000
CLONE_FILES, CLONE_THREAD, CLONE_NEWUSER, CLOSE_RANGE_UNSHARE = 0x400, 0x10000, 0x10000000, 2
MAP_HUGETLB, MADV_PAGEOUT = 0x40000, 21
SOL_SOCKET, SO_SNDBUF, SO_RCVBUF = 1, 7, 8
AF_UNIX, SOCK_STREAM, SOCK_SEQPACKET, TYPE_BITS = 1, 1, 5, 0xF
IPPROTO_IP, IPPROTO_TCP, IP_OPTIONS, MSG_FASTOPEN = 0, 6, 4, 0x20000000
POWERPC_SOCKETCALL = 102
SOCKET_CALLS = ("socket", "bind", "connect", "listen", "getsockname", "getpeername", "sendto")
Step = tuple[int, int, int, int]


@dataclass(frozen=True)
class Rules:
    fixed_cpus: bool = False  # A program must stay on the CPUs that it was given.
    network: bool = False
    has_network_namespace: bool = True
    can_supervise: bool = False  # The clock can make calls for the program. Otherwise they do nothing.
    closed_port: int = 0
    has_mesh: bool = False  # It has real TCP sockets, which the clock keeps to its peers.

    @property
    def guards_sockets(self) -> bool:
        return self.has_mesh or not (self.network or self.has_network_namespace)


@functools.cache
def can_supervise() -> bool:
    """Whether the clock can make system calls for a program. Yama may keep it from the program's memory."""
    scope = Path("/proc/sys/kernel/yama/ptrace_scope")
    if kernel() < (5, 9) or (scope.exists() and int(scope.read_text()) > 1):
        return False
    if not procfs.number(procfs.read("/proc/self/status"), b"Seccomp"):
        return True
    from ..clock.supervisor import Supervisor, checked

    # A container's filter may refuse these calls, or have the only supervisor that a process can have.
    if not (child := os.fork()):
        try:
            clock.prctl(clock.PR_SET_NO_NEW_PRIVS, 1)
            listener = Supervisor(supervised(platform.machine(), Rules(True, can_supervise=True)), 0).listener
            handle = procfs.libc.syscall(procfs.PIDFD_OPEN, os.getpid(), 0)
            checked(procfs.libc.syscall(procfs.PIDFD_GETFD, handle, listener, 0))
            os._exit(0)
        finally:
            os._exit(1)
    return not os.waitpid(child, 0)[1]


def supervised(machine: str, rules: Rules) -> dict[str, int]:
    """The calls that `program` leaves to the clock's supervisor, which also needs seccomp's number."""
    calls = ["sched_setaffinity"] if rules.fixed_cpus else []
    calls += SOCKET_CALLS if rules.guards_sockets else ["connect"] if rules.closed_port else []
    calls += ["accept", "accept4"] if rules.has_mesh else []
    if not (calls and rules.can_supervise):
        return {}
    return {call: NUMBERS[call][MACHINES[machine][1]] for call in (*calls, "seccomp")}


def program(machine: str, rules: Rules) -> bytes:
    if machine not in MACHINES:
        raise SiteFault(f"The sandbox works on {', '.join(MACHINES)}, and this node is {machine}.")
    architecture, column = MACHINES[machine]
    absent, refuse, invalid, no_memory, ignore = (
        (RETURN, 0, 0, FAIL | number) for number in (errno.ENOSYS, errno.EPERM, errno.EINVAL, errno.ENOMEM, 0)
    )
    allow = (RETURN, 0, 0, ALLOW)
    first, second, third, fourth = ((LOAD, 0, 0, offset) for offset in ARGUMENTS)
    # Other ABIs number their calls differently, and would pass everything below.
    code = [(LOAD, 0, 0, ARCHITECTURE), (IF_EQUAL, 1, 0, architecture), absent]
    code += [(LOAD, 0, 0, CALL), (IF_AT_LEAST, 0, 1, X32_CALLS), absent]

    def on(call: str, *steps: Step) -> None:
        code.extend([(IF_EQUAL, 0, len(steps), NUMBERS[call][column]), *steps])

    for call in ABSENT:
        on(call, absent)
    for call in REFUSED:
        on(call, refuse)
    if (
        rules.fixed_cpus and not rules.can_supervise
    ):  # LLVM's and Intel's OpenMP runtimes abort if this fails.
        on("sched_setaffinity", first, (IF_EQUAL, 0, 1, 1), refuse, ignore)
    for call in REFUSED_ON_CLOCK:
        on(call, first, (IF_EQUAL, 0, 1, 1), refuse, allow)
    # The clock looks at a process's descriptors once, so no thread may have its own.
    own_descriptors = ((IF_ANY_BIT, 0, 2, CLONE_THREAD), (IF_ANY_BIT, 1, 0, CLONE_FILES))
    on("clone", first, (IF_ANY_BIT, 2, 0, CLONE_NEWUSER), *own_descriptors, refuse, allow)
    on("unshare", first, (IF_ANY_BIT, 0, 1, CLONE_NEWUSER | CLONE_FILES), refuse, allow)
    on("close_range", third, (IF_ANY_BIT, 0, 1, CLOSE_RANGE_UNSHARE), invalid, allow)
    # Reserved huge pages, and shared pages in swap, are in none of the counts that the clock reads.
    on("mmap", fourth, (IF_ANY_BIT, 0, 1, MAP_HUGETLB), no_memory, allow)
    on("madvise", third, (IF_EQUAL, 0, 1, MADV_PAGEOUT), invalid, allow)
    if not rules.network:  # A socket that the clock can't look into is taken to have the usual size.
        sizes = (third, (IF_EQUAL, 1, 0, SO_SNDBUF), (IF_EQUAL, 0, 1, SO_RCVBUF))
        ignored: tuple[Step, ...] = ()
        if rules.has_mesh:  # A source route would send packets past any address.
            ignored = ((IF_EQUAL, 0, 2, IPPROTO_IP), third, (IF_EQUAL, 4, 5, IP_OPTIONS))
        elif rules.guards_sockets:  # What seems a TCP socket is a Unix one, which has none of TCP's options.
            ignored = ((IF_EQUAL, 5, 0, IPPROTO_IP), (IF_EQUAL, 4, 0, IPPROTO_TCP))
        on("setsockopt", second, *ignored, (IF_EQUAL, 0, 4, SOL_SOCKET), *sizes, ignore, allow)
    if rules.guards_sockets:  # A pair for datagrams could send them to the node's abstract sockets.
        streams = (
            (KEEP_BITS, 0, 0, TYPE_BITS),
            (IF_EQUAL, 2, 0, SOCK_STREAM),
            (IF_EQUAL, 1, 0, SOCK_SEQPACKET),
        )
        on("socketpair", first, (IF_EQUAL, 0, 4, AF_UNIX), second, *streams, refuse, allow)
        for call in () if rules.can_supervise else ("socket", "bind", "connect", "listen"):
            on(call, refuse)
    if rules.guards_sockets or rules.closed_port:  # These are other ways to connect.
        for call, flags in (("sendto", fourth), ("sendmsg", third), ("sendmmsg", fourth)):
            on(call, flags, (IF_ANY_BIT, 0, 1, MSG_FASTOPEN), refuse, allow)
        code += [(IF_EQUAL, 0, 1, POWERPC_SOCKETCALL), absent] if machine == "ppc64le" else []
    return b"".join(struct.pack("<HBBI", *step) for step in [*code, allow])
