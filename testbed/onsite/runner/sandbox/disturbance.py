"""Notice what else used the node's CPUs, or a run's GPUs, during a measurement."""

from __future__ import annotations

import os
import pwd
import threading
import time
import weakref
from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ..faults import SiteFault
from ..host import gpus as nvidia
from .executor import Cause, Outcome

TICKS_PER_SECOND = os.sysconf("SC_CLK_TCK")
KERNEL_THREAD = 0x00200000
# Use counts from a quarter of one CPU, as one busy CPU holds back a whole parallel program. The floor is
# a few of the kernel's ticks.
SHARE, FLOOR_SECONDS = 0.25, 0.05
# A run that was kept from its CPUs counts as disturbed from this share of its time, and this many seconds.
DELAY_SHARE, DELAY_SECONDS = 0.05, 0.02
SLOW_RATIO, SLOW_SECONDS = 1.25, 0.02
FIRST_PERSONAL_UID, NOBODY = 1000, 65534
QUIET_SECONDS = 0.25  # How long a node has to be quiet before the next try.
GPU_POLL_SECONDS = 2  # Each look starts nvidia-smi, so a short run has none while it is timed.


@dataclass(frozen=True)
class Usage:
    uid: int
    parent: int
    started: int
    ticks: int  # With those of the children that it has waited for, so short-lived processes count.


class GpuWatch:
    """Looks for other processes on some GPUs: at its start and end, and now and then in between."""

    def __init__(self, gpus: Sequence[nvidia.Gpu], ours: Collection[int]) -> None:
        self.gpus, self.ours = gpus, ours
        self.rivals = self._while_idle()
        self.ended = threading.Event()
        self.thread = threading.Thread(target=self._poll, daemon=True)
        self.thread.start()

    def causes(self) -> list[Cause]:
        self.ended.set()
        self.thread.join()
        return [_gpu_use_by(uid) for uid in self.rivals | self._while_idle()]

    def _poll(self) -> None:
        while not self.ended.wait(GPU_POLL_SECONDS):
            with suppress(SiteFault):  # If it lasts, the last look reports it.
                # A process that /proc doesn't show may be one of the run's own that has just ended.
                self.rivals |= self._owners() - {None, *self.ours}

    def _while_idle(self) -> set[int | None]:
        """The run has no process now, so even the judge's own account can be a rival."""
        if None in (owners := self._owners()):  # The driver may be slow to forget a process.
            time.sleep(QUIET_SECONDS)
            owners = (owners - {None}) | self._owners()
        return owners - ({*self.ours} - {os.getuid()})

    def _owners(self) -> set[int | None]:
        return set(map(_owner, nvidia.processes(self.gpus)))


class Watch:
    """Watches the node's CPUs, and `gpus`, from its creation until `causes` is called."""

    def __init__(self, neighbours: Collection[int] = (), gpus: Sequence[nvidia.Gpu] = ()) -> None:
        """`neighbours` are the uids of other judges who run their part of the same entry on this machine."""
        self.ours = {os.getuid(), *neighbours}
        self.gpus = GpuWatch(gpus, self.ours) if gpus else None
        if self.gpus:  # A run that ends in a fault never asks for the causes.
            weakref.finalize(self, self.gpus.ended.set)
        self.start = time.monotonic()
        self.processes = _processes()
        self.before = _node_seconds()

    def causes(self, run: Outcome | None = None, cpus: int = 1) -> list[Cause]:
        """What else used them. `run` is what was measured meanwhile, on `cpus` CPUs."""
        threshold = max(FLOOR_SECONDS, SHARE * (time.monotonic() - self.start))
        now = _processes()
        busy, own, stolen = (after - before for after, before in zip(_node_seconds(), self.before))
        # The children of a program that ignores SIGCHLD are in the clock's count, but not in ours.
        unexplained = busy - max(own, run.cpu_seconds if run else 0)
        found: list[Cause] = []
        if 1 in now:
            found += [
                _use_by(uid, f"used {ticks / TICKS_PER_SECOND:.2f} s of CPU")
                for uid, ticks in ticks_by_account(self.processes, now).most_common()
                if uid not in self.ours and ticks / TICKS_PER_SECOND >= threshold
            ]
        elif unexplained >= 2 * threshold:  # /proc is mounted with hidepid. The node's totals are coarser.
            found.append(_load(f"processes that this node hides used {unexplained:.2f} s of CPU"))
        if stolen >= threshold:
            found.append(_load(f"the hypervisor took {stolen:.2f} s of CPU"))
        if run and (delay := known_delay(run, cpus, unexplained)):
            text = f"other work kept the run from its CPUs for {delay:.2f} s of {run.seconds:.2f} s"
            found.append(_load(text, delay))
        return found + (self.gpus.causes() if self.gpus else [])


def known_delay(run: Outcome, cpus: int, others_seconds: float) -> float:
    """How much longer a run took because others had its CPUs, or 0 if that is too little to matter.

    A program with more threads than CPUs also waits for itself. So only as much of its wait is put down to
    others as they really used, and as the program's own CPU time leaves room for.
    """
    if run.seconds <= 0:
        return 0
    lost = min(run.wait_seconds, others_seconds, cpus * run.seconds - run.cpu_seconds)
    delay = lost / min(cpus, max(1, (run.cpu_seconds + run.wait_seconds) / run.seconds))
    return delay if delay >= max(DELAY_SECONDS, DELAY_SHARE * run.seconds) else 0


def await_quiet(seconds: float, gpus: Sequence[nvidia.Gpu] = ()) -> float:
    """Wait until no other account is busy, or for `seconds`. Returns how long that took."""
    start = time.monotonic()
    while time.monotonic() - start < seconds:
        watch = Watch(gpus=gpus)
        time.sleep(QUIET_SECONDS)
        if not watch.causes():
            break
    return time.monotonic() - start


def ticks_by_account(before: dict[int, Usage], after: dict[int, Usage]) -> Counter[int]:
    survivors = {pid for pid, usage in before.items() if pid in after and after[pid].started == usage.started}
    used = {pid: usage.ticks - (before[pid].ticks if pid in survivors else 0) for pid, usage in after.items()}
    for pid in before.keys() - survivors:
        # Its whole life has been added to an ancestor's count, though only the end of it was watched.
        ancestor = pid
        for _ in before:
            if ancestor in survivors or ancestor not in before:
                break
            ancestor = before[ancestor].parent
        if ancestor in survivors:
            used[ancestor] -= before[pid].ticks
    totals: Counter[int] = Counter()
    for pid, ticks in used.items():
        totals[after[pid].uid] += max(ticks, 0)
    return totals


def slow_reference(seconds: float, usual: float, witness: str = "the reference") -> list[Cause]:
    if seconds > usual * SLOW_RATIO and seconds > usual + SLOW_SECONDS:
        return [_load(f"{witness} took {seconds:.3f} s, against its usual {usual:.3f} s")]
    return []


def _load(text: str, delay: float = 0) -> Cause:
    return {"text": text, "is_load": True, "delay": delay}


def _processes() -> dict[int, Usage]:
    found = {}
    for name in filter(str.isdigit, os.listdir("/proc")):
        try:
            uid = os.stat(f"/proc/{name}").st_uid
            with open(f"/proc/{name}/stat", "rb") as file:
                fields = file.read().rpartition(b")")[2].split()
        except OSError:
            continue
        if fields and not int(fields[6]) & KERNEL_THREAD:  # Kernel threads mostly work for the run.
            found[int(name)] = Usage(uid, int(fields[1]), int(fields[19]), sum(map(int, fields[11:15])))
    return found


def _node_seconds() -> tuple[float, float, float]:
    """Counters of CPU time: the whole node's, the runner's with its programs, and what a hypervisor took."""
    user, nice, system, _, _, _, _, stolen = map(int, Path("/proc/stat").read_text().split(None, 9)[1:9])
    return (user + nice + system) / TICKS_PER_SECOND, sum(os.times()[:4]), stolen / TICKS_PER_SECOND


def _owner(pid: int) -> int | None:
    try:
        return os.stat(f"/proc/{pid}").st_uid
    except OSError:
        return None


def _gpu_use_by(uid: int | None) -> Cause:
    if uid is None:
        return _load("a process that this node hides was on the GPU")
    if uid == os.getuid():
        return _load("another of the judge's processes was on the GPU")
    return _use_by(uid, "had a process on the GPU")


def _use_by(uid: int, what: str) -> Cause:
    try:
        text = f"account {pwd.getpwuid(uid).pw_name} {what}"
    except KeyError:  # The uid has no account on this site. It may be a container's.
        return _load(f"uid {uid} {what}")
    return {"text": text, "is_load": uid < FIRST_PERSONAL_UID or uid == NOBODY, "delay": 0}
