"""Facts about the machine that the runner is on, and the lock that keeps it to one job."""

from __future__ import annotations

import fcntl
import os
import platform
import re
import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ..faults import SiteFault


def cpu_model() -> str:
    info = _cpu_info()
    if "CPU part" in info and "model name" not in info:  # ARM gives only numbers.
        return f"{platform.machine()} (implementer {info.get('CPU implementer')}, part {info['CPU part']})"
    return info.get("model name") or info.get("cpu") or info.get("uarch") or platform.machine()


def describe(cpus: int) -> str:
    return f"{cpus} × {cpu_model()}"


def cpu_features() -> str:
    """What -march=native depends on."""
    info = _cpu_info()
    return " ".join([cpu_model(), *(info.get(name, "") for name in ("flags", "Features", "isa"))])


def choose_cpus(count: int) -> list[int]:
    """Take `count` of the runner's CPUs, on separate cores while there are any; 0 takes all."""
    allowed = sorted(os.sched_getaffinity(0))
    if count > len(allowed):
        raise SiteFault(f"The problem needs {count} CPUs, and the job was given {len(allowed)}.")
    return sorted(sorted(allowed, key=_is_second_thread)[:count]) if count else allowed


def usable_cpus() -> set[int]:
    """The CPUs to which a program could move itself: more than the job's, unless a cpuset holds it."""
    given = os.sched_getaffinity(0)
    try:
        os.sched_setaffinity(0, range(max(os.sysconf("SC_NPROCESSORS_CONF"), max(given) + 1, 1024)))
        return os.sched_getaffinity(0)
    finally:
        os.sched_setaffinity(0, given)


def tasks_charged_to_sandbox(*, has_user_namespace: bool) -> int:
    """A process limit also counts the user's processes outside, but for a user namespace from Linux 5.14."""
    if has_user_namespace and kernel() >= (5, 14):
        return 0
    tasks = 0 if has_user_namespace else 64  # Apptainer's own threads are still to come.
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            tasks += len(os.listdir(folder / "task")) if folder.stat().st_uid == os.getuid() else 0
    return tasks


@contextmanager
def locked(lock: Path | None, *, seconds: float = 0) -> Iterator[None]:
    """Wait for the machine's lock, for ever if `seconds` is 0. The kernel releases it if the runner dies."""

    def give_up(*_: object) -> None:
        raise SiteFault("Another job kept the machine for too long.")

    if lock is None:
        yield
        return
    try:
        descriptor = _open_lock(lock)
    except OSError as error:
        raise SiteFault(f"The machine's lock {lock} can't be opened: {error.strerror}.") from error
    try:
        signal.signal(signal.SIGALRM, give_up)
        signal.setitimer(signal.ITIMER_REAL, seconds)
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        signal.setitimer(signal.ITIMER_REAL, 0)
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        os.close(descriptor)


def _open_lock(lock: Path) -> int:
    # Sites on one machine share the file, so it may belong to another account and be only readable.
    with suppress(OSError):
        lock.parent.mkdir(parents=True, exist_ok=True)
        os.close(os.open(lock, os.O_CREAT | os.O_EXCL, 0o644))
    try:
        return os.open(lock, os.O_RDWR)  # NFS locks only what is open for writing.
    except OSError:
        return os.open(lock, os.O_RDONLY)


def kernel() -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", platform.release())[:2]))


def _is_second_thread(cpu: int) -> bool:
    try:
        siblings = Path(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list").read_text()
    except OSError:
        return False
    return re.split(r"\D", siblings)[0] != str(cpu)


def _cpu_info() -> dict[str, str]:
    first = Path("/proc/cpuinfo").read_text().split("\n\n")[0]
    return {
        name.strip(): value.strip() for name, _, value in (row.partition(":") for row in first.splitlines())
    }
