"""Notice who else used the node's CPUs during a measurement."""

from __future__ import annotations

import os
import pwd
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

TICKS_PER_SECOND = os.sysconf("SC_CLK_TCK")
KERNEL_THREAD = 0x00200000
# Use counts from a quarter of one CPU, as one busy CPU holds back a whole parallel program. The floor is
# a few of the kernel's ticks.
SHARE, FLOOR_SECONDS = 0.25, 0.05
SLOW_RATIO, SLOW_SECONDS = 1.25, 0.02


@dataclass(frozen=True)
class Usage:
    uid: int
    parent: int
    started: int
    ticks: int  # With those of the children that it has waited for, so short-lived processes count.


class Watch:
    """Watches from when it is made until `causes` is called."""

    def __init__(self) -> None:
        self.start = time.monotonic()
        self.processes = _processes()
        self.unexplained = _unexplained_seconds()

    def causes(self) -> list[str]:
        elapsed = time.monotonic() - self.start
        threshold = max(FLOOR_SECONDS, SHARE * elapsed)
        now = _processes()
        if 1 not in now:  # /proc is mounted with hidepid. The node's totals are coarser.
            seconds = _unexplained_seconds() - self.unexplained
            hidden = f"processes that this node hides used {seconds:.2f} s of CPU"
            return [hidden] if seconds >= 2 * threshold else []
        return [
            f"{_account(uid)} used {ticks / TICKS_PER_SECOND:.2f} s of CPU"
            for uid, ticks in ticks_by_account(self.processes, now).most_common()
            if uid != os.getuid() and ticks / TICKS_PER_SECOND >= threshold
        ]


def ticks_by_account(before: dict[int, Usage], after: dict[int, Usage]) -> Counter[int]:
    survivors = {pid for pid, usage in before.items() if pid in after and after[pid].started == usage.started}
    used = {pid: usage.ticks - (before[pid].ticks if pid in survivors else 0) for pid, usage in after.items()}
    for pid in before.keys() - survivors:
        # Its whole life has been added to an ancestor's count, though only the end of it is news.
        heir = pid
        for _ in before:
            if heir in survivors or heir not in before:
                break
            heir = before[heir].parent
        if heir in survivors:
            used[heir] -= before[pid].ticks
    totals: Counter[int] = Counter()
    for pid, ticks in used.items():
        totals[after[pid].uid] += max(ticks, 0)
    return totals


def slow_reference(seconds: float, usual: float) -> list[str]:
    if seconds > usual * SLOW_RATIO and seconds > usual + SLOW_SECONDS:
        return [f"the reference took {seconds:.3f} s, against its usual {usual:.3f} s"]
    return []


def _processes() -> dict[int, Usage]:
    found = {}
    for name in filter(str.isdigit, os.listdir("/proc")):
        try:
            uid = os.stat(f"/proc/{name}").st_uid
            with open(f"/proc/{name}/stat", "rb") as file:
                fields = file.read().rpartition(b")")[2].split()
        except OSError:
            continue
        if fields and not int(fields[6]) & KERNEL_THREAD:  # Those mostly work for the run itself.
            found[int(name)] = Usage(uid, int(fields[1]), int(fields[19]), sum(map(int, fields[11:15])))
    return found


def _unexplained_seconds() -> float:
    """A counter of the CPU time that the node has spent on anything but the runner and its programs."""
    user, nice, system = map(int, Path("/proc/stat").read_text().split(None, 4)[1:4])
    return (user + nice + system) / TICKS_PER_SECOND - sum(os.times()[:4])


def _account(uid: int) -> str:
    try:
        return f"account {pwd.getpwuid(uid).pw_name}"
    except KeyError:
        return f"uid {uid}"
