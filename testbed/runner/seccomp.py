"""The system calls that a sandbox refuses, as the BPF program that bubblewrap loads."""

from __future__ import annotations

import errno
import struct

from .faults import SiteFault

# Each machine's AUDIT_ARCH value (linux/audit.h) and its column in NUMBERS. All are little-endian.
MACHINES = {
    "x86_64": (0xC000003E, 0),
    "aarch64": (0xC00000B7, 1),
    "riscv64": (0xC00000F3, 1),
    "ppc64le": (0xC0000015, 2),
}
NUMBERS = {
    "add_key": (248, 217, 269),
    "bpf": (321, 280, 361),
    "clone": (56, 220, 120),
    "clone3": (435, 435, 435),
    "io_uring_setup": (425, 425, 425),
    "ioprio_set": (251, 30, 273),
    "keyctl": (250, 219, 271),
    "memfd_create": (319, 279, 360),
    "memfd_secret": (447, 447, 447),
    "msgget": (68, 186, 399),
    "perf_event_open": (298, 241, 319),
    "prlimit64": (302, 261, 325),
    "request_key": (249, 218, 270),
    "sched_setaffinity": (203, 122, 222),
    "sched_setattr": (314, 274, 355),
    "sched_setparam": (142, 118, 154),
    "sched_setscheduler": (144, 119, 156),
    "setpriority": (141, 140, 97),
    "unshare": (272, 97, 282),
    "userfaultfd": (323, 282, 364),
}
# These fail as on a kernel that lacks them, so that libraries fall back to something else.
ABSENT = (
    *("add_key", "keyctl", "request_key"),  # A keyring outlives the sandbox.
    *("memfd_create", "memfd_secret", "msgget"),  # Memory that sampling can't see.
    *("bpf", "io_uring_setup", "perf_event_open", "userfaultfd"),  # Common ways into the kernel.
    "clone3",  # A filter can't read its flags.
)
# These can name a whole user, and so the clock.
REFUSED = ("ioprio_set", "setpriority")
REFUSED_ON_CLOCK = ("prlimit64", "sched_setaffinity", "sched_setattr", "sched_setparam", "sched_setscheduler")

LOAD, IF_EQUAL, IF_AT_LEAST, IF_ANY_BIT, RETURN = 0x20, 0x15, 0x35, 0x45, 0x06
CALL, ARCHITECTURE, FIRST_ARGUMENT = 0, 4, 16  # Offsets in struct seccomp_data.
ALLOW, FAIL = 0x7FFF0000, 0x00050000
X32_CALLS = 0x40000000
CLONE_NEWUSER = 0x10000000


def program(machine: str, *, fixed_cpus: bool) -> bytes:
    """With `fixed_cpus`, a program can't change the CPUs that it was given."""
    if machine not in MACHINES:
        raise SiteFault(f"The sandbox works on {', '.join(MACHINES)}, and this node is {machine}.")
    architecture, column = MACHINES[machine]
    absent, refuse, allow = (
        (RETURN, 0, 0, action) for action in (FAIL | errno.ENOSYS, FAIL | errno.EPERM, ALLOW)
    )
    # Other ABIs number their calls differently, and would pass everything below.
    code = [(LOAD, 0, 0, ARCHITECTURE), (IF_EQUAL, 1, 0, architecture), absent]
    code += [(LOAD, 0, 0, CALL), (IF_AT_LEAST, 0, 1, X32_CALLS), absent]

    def on(call: str, *steps: tuple[int, int, int, int]) -> None:
        code.extend([(IF_EQUAL, 0, len(steps), NUMBERS[call][column]), *steps])

    for call in ABSENT:
        on(call, absent)
    for call in (*REFUSED, "sched_setaffinity") if fixed_cpus else REFUSED:
        on(call, refuse)
    for call in REFUSED_ON_CLOCK:
        on(call, (LOAD, 0, 0, FIRST_ARGUMENT), (IF_EQUAL, 0, 1, 1), refuse, allow)
    for call in ("clone", "unshare"):
        on(call, (LOAD, 0, 0, FIRST_ARGUMENT), (IF_ANY_BIT, 0, 1, CLONE_NEWUSER), refuse, allow)
    return b"".join(struct.pack("<HBBI", *step) for step in [*code, allow])
