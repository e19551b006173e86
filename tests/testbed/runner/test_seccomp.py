"""The filter's logic on every machine, of which the zoo can try only this one."""

import errno
import platform
import struct
import subprocess

import pytest

from testbed.runner import seccomp
from testbed.runner.faults import SiteFault

ALLOWED = None


def decide(code, architecture, call, argument=0):
    """Run classic BPF as the kernel does, and return the errno."""
    data = struct.pack("<IIQ6Q", call, architecture, 0, argument, 0, 0, 0, 0, 0)
    steps = list(struct.iter_unpack("<HBBI", code))
    at = value = 0
    while True:
        operation, if_true, if_false, operand = steps[at]
        at += 1
        if operation == 0x06:
            return ALLOWED if operand == 0x7FFF0000 else operand - 0x50000
        if operation == 0x20:
            (value,) = struct.unpack_from("<I", data, operand)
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
        ("clone3", 0, errno.ENOSYS),
        ("keyctl", 0, errno.ENOSYS),
    ],
)
def test_decides_by_call_and_argument(machine, call, argument, expected):
    architecture, column = seccomp.MACHINES[machine]
    code = seccomp.program(machine, fixed_cpus=False)
    assert decide(code, architecture, seccomp.NUMBERS[call][column], argument) == expected


@pytest.mark.parametrize("machine", seccomp.MACHINES)
def test_allows_every_other_call_but_no_other_abi(machine):
    architecture, column = seccomp.MACHINES[machine]
    code = seccomp.program(machine, fixed_cpus=True)
    others = set(range(500)) - {numbers[column] for numbers in seccomp.NUMBERS.values()}
    assert {decide(code, architecture, call, 1) for call in others} == {ALLOWED}
    assert decide(code, 0x40000003, 1) == decide(code, architecture, 0x40000001) == errno.ENOSYS


def test_the_numbers_are_those_of_this_machines_headers():
    source = "#include <asm/unistd.h>\n" + " ".join(f"__NR_{call}" for call in seccomp.NUMBERS)
    found = subprocess.check_output(["cpp", "-P"], input=source, text=True).split()
    column = seccomp.MACHINES[platform.machine()][1]
    assert found == [str(numbers[column]) for numbers in seccomp.NUMBERS.values()]


def test_an_unknown_machine_is_named():
    with pytest.raises(SiteFault, match="this node is s390x"):
        seccomp.program("s390x", fixed_cpus=False)
