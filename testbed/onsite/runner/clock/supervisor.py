"""Make the system calls that a program may not make for itself, as a filter can't read their arguments.

The kernel holds the calling thread and notifies the clock, which copies the arguments, checks the copy, and
makes the call. The program can't change what was checked. This needs Linux 5.9.
"""

import ctypes
import errno
import os
import struct

from . import procfs
from .procfs import libc, signal

SET_MODE_FILTER, NEW_LISTENER, WAIT_KILLABLE = 1, 8, 32
WRITES = 1 << (31 if os.uname().machine == "ppc64le" else 30)  # An ioctl's direction.
RECEIVE, SEND, IS_VALID, ADD_DESCRIPTOR = 0xC0502100, 0xC0182101, WRITES | 0x82102, WRITES | 0x182103
LOAD, IF_EQUAL, RETURN = 0x20, 0x15, 0x06
CALL, SIXTH_ARGUMENT = 0, 56  # Offsets in struct seccomp_data.
ALLOW, NOTIFY = 0x7FFF0000, 0x7FC00000
CONTINUE = 1
MAX_MASK_BYTES, MAX_ADDRESS = 1024, 128
MAX_WAIT = 0.002  # For a connection. The clock has to go on, and tries again later.


class Call:
    """One system call, for whose answer `thread` waits."""

    def __init__(self, listener: int, notice: bytes) -> None:
        self.listener = listener
        self.id, self.thread, _, self.number, _, _, *self.arguments = struct.unpack("QIIiIQ6Q", notice)

    def integer(self, index: int) -> int:
        return ctypes.c_int(self.arguments[index]).value

    def read(self, index: int, size: int) -> bytes:
        """The memory to which an argument points."""
        buffer = ctypes.create_string_buffer(size)
        self._copy("process_vm_readv", buffer, index)
        return buffer.raw

    def address(self, index: int = 1) -> bytes:
        """The socket address in this argument and the next, as the clock has to name it."""
        if not 2 <= self.integer(index + 1) <= MAX_ADDRESS:
            raise OSError(errno.EINVAL, "")
        address = self.read(index, self.integer(index + 1))
        if address.startswith(b"\1\0") and address[2:3] not in b"/\0":  # A Unix socket's relative path.
            return b"\1\0/proc/%d/cwd/%s" % (self.thread, address[2:].partition(b"\0")[0])
        return address

    def write(self, index: int, content: bytes) -> None:
        self._copy("process_vm_writev", ctypes.create_string_buffer(content, len(content)), index)

    def write_address(self, address: bytes) -> None:
        """Answer as getsockname does, in the second and third arguments."""
        self.write(1, address[: int.from_bytes(self.read(2, 4), "little")])
        self.write(2, len(address).to_bytes(4, "little"))

    def _copy(self, function: str, buffer: "ctypes.Array[ctypes.c_char]", index: int) -> None:
        here = struct.pack("PN", ctypes.addressof(buffer), len(buffer))
        there = struct.pack("PN", self.arguments[index], len(buffer))
        one, flags = ctypes.c_ulong(1), ctypes.c_ulong(0)
        if checked(getattr(libc, function)(self.thread, here, one, there, one, flags)) < len(buffer):
            raise OSError(errno.EFAULT, "")

    def descriptor(self) -> int:
        """A copy of the descriptor in the first argument. A process's threads share their descriptors."""
        process = procfs.number(procfs.read(f"/proc/{self.thread}/status"), b"Tgid")
        handle = checked(libc.syscall(procfs.PIDFD_OPEN, process, 0))
        try:
            return checked(libc.syscall(procfs.PIDFD_GETFD, handle, self.integer(0), 0))
        finally:
            os.close(handle)

    def give(self, descriptor: int, flags: int) -> int:
        """Give the caller a copy of the descriptor, and return its number there."""
        request = struct.pack("QIIII", self.id, 0, descriptor, 0, flags)
        return checked(libc.ioctl(self.listener, ctypes.c_ulong(ADD_DESCRIPTOR), request))


class Supervisor:
    def __init__(self, numbers: dict[str, int], closed_port: int) -> None:
        """`numbers` has the calls to supervise, by name, and seccomp itself."""
        self.numbers, self.closed_port = numbers, closed_port
        self.waiting: list[Call] = []
        self.names = {number: name for name, number in numbers.items() if name != "seccomp"}
        self.cpus = sum(1 << cpu for cpu in os.sched_getaffinity(0))
        # The filter binds the clock too. Its own calls pass by this secret, in an argument that none uses.
        self.secret = int.from_bytes(os.urandom(8), "little")
        code = [(LOAD, 0, 0, CALL)]
        if "sendto" in numbers:  # With no address, it is a plain send, which must stay fast.
            code += [(IF_EQUAL, 0, 4, numbers["sendto"]), (LOAD, 0, 0, SIXTH_ARGUMENT), (IF_EQUAL, 0, 1, 0)]
            code += [(RETURN, 0, 0, ALLOW), (LOAD, 0, 0, CALL)]
        code += [(IF_EQUAL, len(self.names) - at, 0, number) for at, number in enumerate(self.names)]
        code += [(RETURN, 0, 0, ALLOW)]
        code += [(LOAD, 0, 0, SIXTH_ARGUMENT), (IF_EQUAL, 0, 3, self.secret & 0xFFFFFFFF)]
        code += [(LOAD, 0, 0, SIXTH_ARGUMENT + 4), (IF_EQUAL, 0, 1, self.secret >> 32)]
        code += [(RETURN, 0, 0, ALLOW), (RETURN, 0, 0, NOTIFY)]
        program = procfs.Filter(b"".join(struct.pack("HBBI", *step) for step in code))
        try:  # From Linux 5.19, a signal can't make a thread repeat a call that the clock has made.
            flags = NEW_LISTENER | WAIT_KILLABLE
            self.listener = self.call("seccomp", SET_MODE_FILTER, flags, ctypes.byref(program))
        except OSError:
            self.listener = self.call("seccomp", SET_MODE_FILTER, NEW_LISTENER, ctypes.byref(program))
        self.handlers = {"sched_setaffinity": self._pin, "connect": self._connect_unless_closed}
        signal.signal(signal.SIGALRM, lambda *_: None)

    def call(self, name: str, first: int, second: object, third: object = 0) -> int:
        secret = ctypes.c_uint64(self.secret)
        return checked(libc.syscall(self.numbers[name], first, second, third, 0, 0, secret))

    def connect(self, socket: int, address: bytes) -> int:
        return self.may_wait("connect", socket, address, len(address))

    def may_wait(self, name: str, first: int, second: object, third: object) -> int:
        """Make a call that can block. It raises InterruptedError if it does."""
        signal.setitimer(signal.ITIMER_REAL, MAX_WAIT, MAX_WAIT)
        try:
            return self.call(name, first, second, third)
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)

    def receive(self) -> None:
        notice = ctypes.create_string_buffer(80)
        if not libc.ioctl(self.listener, ctypes.c_ulong(RECEIVE), notice):  # Else it has been interrupted.
            self._answer(Call(self.listener, notice.raw))

    def retry(self) -> None:
        """Try again the call that has waited longest."""
        while self.waiting:
            call = self.waiting.pop(0)
            if not libc.ioctl(self.listener, ctypes.c_ulong(IS_VALID), struct.pack("Q", call.id)):
                self._answer(call)
                return

    def _answer(self, call: Call) -> None:
        """A handler returns the call's result, or None to have the kernel make the call."""
        try:
            result, error = self.handlers[self.names[call.number]](call), 0
        except InterruptedError:
            self.waiting.append(call)
            return
        except OSError as failure:
            result, error = 0, failure.errno or errno.EINVAL
        reply = struct.pack("QqiI", call.id, result or 0, -error, CONTINUE if result is None else 0)
        libc.ioctl(self.listener, ctypes.c_ulong(SEND), reply)

    def _connect_unless_closed(self, call: Call) -> "int | None":
        address = call.address()
        if address[:2] in (b"\2\0", b"\12\0") and address[2:4] == self.closed_port.to_bytes(2, "big"):
            raise OSError(errno.ECONNREFUSED, "")  # IPv4 and IPv6 have the port in the same place.
        socket = call.descriptor()
        try:
            return self.connect(socket, address)
        finally:
            os.close(socket)

    def _pin(self, call: Call) -> "int | None":
        """As in a cpuset, a thread gets those of the CPUs that the run has, and there must be one."""
        try:
            asked = call.read(2, min(call.arguments[1] & 0xFFFFFFFF, MAX_MASK_BYTES))
        except PermissionError:  # The process hides its memory. LLVM's OpenMP would abort on an error.
            return 0
        mask = (int.from_bytes(asked, "little") & self.cpus).to_bytes(MAX_MASK_BYTES, "little")
        return self.call("sched_setaffinity", call.integer(0) or call.thread, len(mask), mask)


def checked(result: int) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result
