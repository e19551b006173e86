"""Stand in for bubblewrap on a node that has none, by making the same namespaces with ctypes.

This is a program of its own, which takes the options of bubblewrap that the runner uses. It always acts as
if given --unshare-all, --cap-drop ALL, --die-with-parent, --new-session and --as-pid-1.
"""

import ctypes
import errno
import os
import select
import stat
import struct
import sys

# Each option, and how many values it takes.
OPTIONS = {
    **dict.fromkeys(("--unshare-all", "--unshare-user", "--share-net"), 0),
    **dict.fromkeys(("--die-with-parent", "--new-session", "--as-pid-1"), 0),
    **dict.fromkeys(("--cap-drop", "--hostname", "--chdir", "--size", "--remount-ro"), 1),
    **dict.fromkeys(("--proc", "--dev", "--tmpfs", "--dir"), 1),
    **dict.fromkeys(("--symlink", "--file", "--bind", "--ro-bind", "--dev-bind"), 2),
    **dict.fromkeys(("--bind-try", "--ro-bind-try", "--dev-bind-try"), 2),
}
DEVICES = [f"/dev/{name}" for name in ("null", "zero", "full", "random", "urandom", "tty")]
DEVICE_LINKS = {
    "ptmx": "pts/ptmx",
    "fd": "/proc/self/fd",
    **{name: f"/proc/self/fd/{number}" for number, name in enumerate(("stdin", "stdout", "stderr"))},
}
NEW_USER, NEW_MOUNT, NEW_PID, NEW_IPC, NEW_UTS = 0x10000000, 0x20000, 0x20000000, 0x8000000, 0x4000000
NEW_NETWORK, NEW_CGROUP = 0x40000000, 0x2000000
READ_ONLY, NO_SUID, NO_DEVICES, NO_EXEC, REMOUNT = 1, 2, 4, 8, 32  # statvfs has the first four too.
BIND, RECURSIVE, PRIVATE, DETACH = 0x1000, 0x4000, 0x40000, 2
PR_SET_PDEATHSIG, PR_CAPBSET_DROP, PR_SET_NO_NEW_PRIVS, SIGKILL = 1, 24, 38, 9
SIOCSIFFLAGS, IFF_UP = 0x8914, 1

libc = ctypes.CDLL(None, use_errno=True)
Step = tuple[str, list[str]]


def parse(arguments: list[str]) -> tuple[list[Step], list[str]]:
    """Split bubblewrap's arguments into its options, each with its values, and the command."""
    steps, at = [], 0
    while at < len(arguments) and arguments[at].startswith("--"):
        count = OPTIONS[arguments[at]]
        steps.append((arguments[at], arguments[at + 1 : at + 1 + count]))
        at += 1 + count
    return steps, arguments[at:]


def mount_points(proc: str) -> list[str]:
    with open(f"{proc}/self/mountinfo", "rb") as file:
        return [os.fsdecode(line.split(b" ")[4].decode("unicode_escape").encode("latin-1")) for line in file]


def main() -> None:
    steps, command = parse(sys.argv[1:])
    given = dict(steps)
    try:
        _unshare(own_network="--share-net" not in given)
        _become_first_process()
        for name in given.get("--hostname", []):
            _check(libc.sethostname(name.encode(), len(name)), "set the host name")
        _enter_new_root(steps)
        os.chdir(given.get("--chdir", ["/"])[0])
        # The capabilities end with exec, and these two keep it from granting any, even to root.
        with open("/proc/sys/kernel/cap_last_cap") as file:
            for capability in range(int(file.read()) + 1):
                prctl(PR_CAPBSET_DROP, capability)
        prctl(PR_SET_NO_NEW_PRIVS, 1)
        os.execv(command[0], command)
    except OSError as error:
        sys.exit(f"sandbox: {error}")


def _unshare(*, own_network: bool) -> None:
    user, group = os.getuid(), os.getgid()
    kinds = NEW_USER | NEW_MOUNT | NEW_PID | NEW_IPC | NEW_UTS | (NEW_NETWORK if own_network else 0)
    _check(libc.unshare(kinds), "create namespaces")
    libc.unshare(NEW_CGROUP)  # It only hides the cgroup's name.
    maps = {"setgroups": "deny", "uid_map": f"{user} {user} 1", "gid_map": f"{group} {group} 1"}
    for name, text in maps.items():
        with open(f"/proc/self/{name}", "w") as file:
            file.write(text)
    if own_network:
        socket = libc.socket(2, 2, 0)
        _check(libc.ioctl(socket, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP)), "start the loopback")
        os.close(socket)


def _become_first_process() -> None:
    """Only the child returns. The parent stays outside, and each dies with its own parent."""
    prctl(PR_SET_PDEATHSIG, SIGKILL)
    reader, writer = os.pipe()
    if child := os.fork():
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        os._exit(status if status >= 0 else 128 - status)
    os.close(writer)
    prctl(PR_SET_PDEATHSIG, SIGKILL)
    if select.select([reader], [], [], 0)[0]:  # The parent has died already.
        os._exit(1)
    os.setsid()


def _enter_new_root(steps: list[Step]) -> None:
    _mount("", "/", "", RECURSIVE | PRIVATE)
    needed = [values[0] for option, values in steps if option.endswith("-bind")]
    wanted = [values[0] for option, values in steps if option.endswith("-try") and os.path.exists(values[0])]
    sources = {path: os.open(path, os.O_PATH) for path in {"/", *DEVICES, *needed, *wanted}}
    # While the tree is built, an absolute path or link stays inside it, and the sources are under self/fd.
    _mount("tmpfs", "/tmp", "tmpfs", NO_SUID | NO_DEVICES, "mode=755")
    os.chdir("/proc")
    os.chroot("/tmp")
    _restrict(_build(steps, sources))
    os.fchdir(sources["/"])
    os.chroot(".")
    os.chdir("/tmp")
    _check(libc.pivot_root(b".", b"."), "change the root")
    _check(libc.umount2(b".", DETACH), "leave the old root")


def _build(steps: list[Step], sources: dict[str, int]) -> dict[str, int]:
    """Make the mounts. Return the flags of those that are not to be read-only and without devices."""
    flags, size = {"/": NO_DEVICES}, ""

    def bind(source: str, target: str) -> None:
        if stat.S_ISDIR(os.fstat(sources[source]).st_mode):
            os.makedirs(target, exist_ok=True)
        elif not os.path.exists(target):
            os.close(_create(target))
        _mount(f"self/fd/{sources[source]}", target, "", BIND | RECURSIVE)

    def fresh(kind: str, target: str, limits: int, settings: str = "") -> None:
        os.makedirs(target, exist_ok=True)
        _mount(kind, target, kind, NO_SUID | limits, settings)
        flags[os.path.realpath(target)] = limits

    for option, values in steps:
        target = values[-1] if values else ""
        if "bind" in option and values[0] in sources:
            bind(*values)
            if not option.startswith("--ro-"):
                flags[os.path.realpath(target)] = 0 if option.startswith("--dev-") else NO_DEVICES
        elif option == "--size":
            size = f",size={target}"
        elif option == "--tmpfs":
            fresh("tmpfs", target, NO_DEVICES, f"mode=755{size}")
            size = ""
        elif option == "--proc":
            fresh("proc", target, NO_DEVICES | NO_EXEC)
            for path in (f"{target}/{name}" for name in ("sys", "sysrq-trigger", "irq", "bus")):
                if os.path.exists(path):  # Root could write to these without any capability.
                    _mount(path, path, "", BIND)
        elif option == "--dev":
            fresh("tmpfs", target, NO_DEVICES, "mode=755")
            fresh("devpts", f"{target}/pts", NO_EXEC, "newinstance,ptmxmode=666,mode=620")
            for device in DEVICES:
                bind(device, device)
                flags[device] = 0
            for name, place in DEVICE_LINKS.items():
                os.symlink(place, f"{target}/{name}")
        elif option == "--dir":
            os.makedirs(target, exist_ok=True)
        elif option == "--symlink":
            os.symlink(values[0], target)
        elif option == "--file":
            source, copy = int(values[0]), _create(target)
            while os.sendfile(copy, source, None, 1 << 30):
                pass
            os.close(copy)
            os.close(source)
        elif option == "--remount-ro":
            flags.pop(os.path.realpath(target), None)
    return flags


def _restrict(flags: dict[str, int]) -> None:
    """Go by the kernel's list, as a folder that is shown brings along whatever is mounted inside it."""
    for place in mount_points("."):
        try:
            locked = os.statvfs(place).f_flag & (READ_ONLY | NO_DEVICES | NO_EXEC)
            _mount(
                "", place, "", REMOUNT | BIND | NO_SUID | locked | flags.get(place, READ_ONLY | NO_DEVICES)
            )
        except OSError as error:
            # These mean that the mount is covered by another, or that this account can't reach it.
            if error.errno not in (errno.ENOENT, errno.EINVAL, errno.EACCES):
                raise


def _create(path: str) -> int:
    os.makedirs(os.path.dirname(path), exist_ok=True)
    return os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666)


def _mount(source: str, target: str, kind: str, flags: int, settings: str = "") -> None:
    names = map(os.fsencode, (source, target, kind))
    _check(libc.mount(*names, ctypes.c_ulong(flags), settings.encode()), f"mount {target}")


def prctl(option: int, value: int) -> None:
    _check(libc.prctl(option, *map(ctypes.c_ulong, (value, 0, 0, 0))), "drop privileges")


def _check(result: int, action: str) -> None:
    if result < 0:
        raise OSError(ctypes.get_errno(), f"Can't {action}: {os.strerror(ctypes.get_errno())}")
