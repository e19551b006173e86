"""What the agent's own accounts use. Nothing about the site's other users leaves the site."""

from __future__ import annotations

import time
from typing import Any

from ..core import system
from ..core.policy import Policy
from ..core.record import Entry, Record, homes_of
from ..host import passwd
from . import processes
from .processes import Process

DISK_SECONDS = 30
MAX_PROCESSES = 50
REPORTED = ("pid", "command", "cpu_seconds", "memory_bytes")


def usage(policy: Policy, record: Record) -> dict[str, dict[str, Any]]:
    database = passwd.Database()
    accounts = {name: entry for name, entry in record.live().items() if database.owner(entry["uid"]) == name}
    running = processes.running()
    by_uid: dict[int, list[Process]] = {}
    for process in sorted(running.values(), key=lambda process: -process.cpu_seconds):
        by_uid.setdefault(process.uid, []).append(process)
    deadline = time.monotonic() + DISK_SECONDS
    sizes = system.in_parallel(lambda entry: _disk_bytes(entry, deadline), accounts.values(), 4)
    batch = _batch_seconds(policy, list(accounts))
    report = {}
    for (name, entry), size in zip(accounts.items(), sizes):
        own = by_uid.get(entry["uid"], [])
        outside = [process for process in own if not processes.is_in_job(process, running)][:MAX_PROCESSES]
        report[name] = {
            "cpu_seconds": round(sum(process.cpu_seconds for process in own), 2),
            "batch_cpu_seconds": None if batch is None else batch.get(name, 0),
            "disk_bytes": size,
            "processes": [{field: getattr(process, field) for field in REPORTED} for process in outside],
        }
    return report


def _disk_bytes(entry: Entry, deadline: float) -> int | None:
    seconds, uid = min(deadline - time.monotonic(), DISK_SECONDS / 3), entry["uid"]
    if seconds <= 0:
        return None
    ran = system.run(["du", "-skx", f"{homes_of(entry)[-1]}/"], seconds=seconds, user=uid, group=uid, env={})
    size = ran.output.partition("\t")[0]
    return int(size) * 1024 if ran.ok and size.isdigit() else None


def _batch_seconds(policy: Policy, names: list[str]) -> dict[str, int] | None:
    if policy.scheduler != "slurm" or not names:
        return None
    argv = [
        "sacct",
        "-nPX",
        "--starttime=now-365days",
        "--format=User,CPUTimeRAW",
        f"--user={','.join(names)}",
    ]
    ran = system.run(argv, seconds=20)
    totals: dict[str, int] = {}
    for name, _, seconds in (line.partition("|") for line in ran.output.splitlines()):
        totals[name] = totals.get(name, 0) + (int(seconds) if seconds.isdigit() else 0)
    return totals if ran.ok else None
