"""The filter's logic on every machine, of which the zoo can try only this one."""

import errno
import os
import platform
import struct
import subprocess

import pytest

from testbed.onsite.runner.faults import SiteFault
from testbed.onsite.runner.sandbox import seccomp

ALLOWED = None


def decide(code, architecture, call, *arguments):
    """Run classic BPF as the kernel does, and return the errno."""
    data = struct.pack("<IIQ6Q", call, architecture, 0, *(*arguments, *[0] * 6)[:6])
    steps = list(struct.iter_unpack("<HBBI", code))
    at = value = 0
    while True:
        operation, if_true, if_false, operand = steps[at]
        at += 1
        if operation == 0x06:
            return ALLOWED if operand == 0x7FFF0000 else operand - 0x50000
        if operation == 0x20:
            (value,) = struct.unpack_from("<I", data, operand)
        elif operation == 0x54:
            value &= operand
        else:
            holds = {0x15: value == operand, 0x35: value >= operand, 0x45: value & operand}[operation]
            at += if_true if holds else if_false


@pytest.mark.parametrize("machine", seccomp.MACHINES)
@pytest.mark.parametrize(
    ("call", "argument", "expected"),
    [
        ("prlimit64", 0, ALLOWED),
        ("prlimit64", 1, errno.EPERM),
        ("prlimit64", 1 << 32 | 1, errno.EPERM),
        ("sched_setaffinity", 2, ALLOWED),
        ("sched_setaffinity", 1, errno.EPERM),
        ("setpriority", 2, errno.EPERM),
        ("clone", 0x3D0F00, ALLOWED),
        ("clone", 0x10000011, errno.EPERM),
        ("clone", 0x3D0B00, errno.EPERM),
        ("clone", 0x4111, ALLOWED),
        ("unshare", 0x400, errno.EPERM),
        ("clone3", 0, errno.ENOSYS),
        ("keyctl", 0, errno.ENOSYS),
    ],
)
def test_decides_by_call_and_argument(machine, call, argument, expected):
    architecture, column = seccomp.MACHINES[machine]
    code = seccomp.program(machine, seccomp.Rules(fixed_cpus=False))
    assert decide(code, architecture, seccomp.NUMBERS[call][column], argument) == expected


@pytest.mark.parametrize(
    ("call", "arguments", "network", "expected"),
    [
        ("sched_setaffinity", (0,), False, 0),
        ("mmap", (0, 4096, 3, 0x21), False, ALLOWED),
        ("mmap", (0, 4096, 3, 0x40021), False, errno.ENOMEM),
        ("madvise", (0, 4096, 4), False, ALLOWED),
        ("madvise", (0, 4096, 21), False, errno.EINVAL),
        ("close_range", (3, 9, 0), False, ALLOWED),
        ("close_range", (3, 9, 2), False, errno.EINVAL),
        ("setsockopt", (3, 1, 7), False, 0),
        ("setsockopt", (3, 1, 8), False, 0),
        ("setsockopt", (3, 1, 2), False, ALLOWED),
        ("setsockopt", (3, 6, 7), False, ALLOWED),
        ("setsockopt", (3, 1, 7), True, ALLOWED),
    ],
)
def test_decides_by_later_arguments_and_lets_some_calls_do_nothing(call, arguments, network, expected):
    code = seccomp.program("x86_64", seccomp.Rules(fixed_cpus=True, network=network))
    assert decide(code, seccomp.MACHINES["x86_64"][0], seccomp.NUMBERS[call][0], *arguments) == expected


@pytest.mark.parametrize("machine", seccomp.MACHINES)
def test_allows_every_other_call_but_no_other_abi(machine):
    architecture, column = seccomp.MACHINES[machine]
    code = seccomp.program(machine, seccomp.Rules(fixed_cpus=True))
    others = set(range(500)) - {numbers[column] for numbers in seccomp.NUMBERS.values()}
    assert {decide(code, architecture, call, 1) for call in others} == {ALLOWED}
    assert decide(code, 0x40000003, 1) == decide(code, architecture, 0x40000001) == errno.ENOSYS


@pytest.mark.parametrize("machine", seccomp.MACHINES)
@pytest.mark.parametrize(
    ("call", "arguments", "can_supervise", "expected"),
    [
        ("socketpair", (1, 1 | os.O_CLOEXEC), True, ALLOWED),
        ("socketpair", (1, 5), False, ALLOWED),
        ("socketpair", (1, 2), True, errno.EPERM),
        ("socketpair", (1, 3), True, errno.EPERM),
        ("socketpair", (30, 1), True, errno.EPERM),
        ("sendto", (3, 0, 0, 0x4000), True, ALLOWED),
        ("sendto", (3, 0, 0, 0x20000000), True, errno.EPERM),
        ("sendmsg", (3, 0, 0x20000000), True, errno.EPERM),
        ("sendmmsg", (3, 0, 1, 0x20000000), True, errno.EPERM),
        ("setsockopt", (3, 6, 1), True, 0),
        ("setsockopt", (3, 0, 1), True, 0),
        ("setsockopt", (3, 1, 7), True, 0),
        ("setsockopt", (3, 1, 2), True, ALLOWED),
        *((call, (1, 1), False, errno.EPERM) for call in ("socket", "bind", "connect", "listen")),
    ],
)
def test_guards_sockets_where_there_is_no_network_namespace(
    machine, call, arguments, can_supervise, expected
):
    architecture, column = seccomp.MACHINES[machine]
    code = seccomp.program(machine, seccomp.Rules(has_network_namespace=False, can_supervise=can_supervise))
    assert decide(code, architecture, seccomp.NUMBERS[call][column], *arguments) == expected


def test_powerpcs_one_call_for_all_sockets_is_refused_with_the_others():
    code = seccomp.program("ppc64le", seccomp.Rules(has_network_namespace=False, can_supervise=True))
    assert decide(code, seccomp.MACHINES["ppc64le"][0], 102) == errno.ENOSYS


def test_the_usual_run_has_no_supervisor():
    assert seccomp.supervised("x86_64", seccomp.Rules(can_supervise=True)) == {}


def test_the_numbers_are_those_of_this_machines_headers():
    source = "#include <asm/unistd.h>\n" + " ".join(f"__NR_{call}" for call in seccomp.NUMBERS)
    found = subprocess.check_output(["cpp", "-P"], input=source, text=True).split()
    column = seccomp.MACHINES[platform.machine()][1]
    assert found == [str(numbers[column]) for numbers in seccomp.NUMBERS.values()]


def test_an_unknown_machine_is_named():
    with pytest.raises(SiteFault, match="this node is s390x"):
        seccomp.program("s390x", seccomp.Rules(fixed_cpus=False))
