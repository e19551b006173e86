"""What the agent's own accounts use. Nothing about the site's other users leaves the site."""

from __future__ import annotations

import contextlib
import json
import os
import re
import time
from collections import Counter
from typing import Any

from ..core import files, system
from ..core.policy import Policy
from ..core.record import FOLDER, Entry, Record, homes_of
from ..host import passwd
from . import processes
from .processes import Process

FILE = f"{FOLDER}/usage.json"
FIRST_LOOK_SECONDS = 365 * 86400
SETTLING_SECONDS = 3600  # A job's end reaches Slurm's database late while that is busy.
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
    """Totals of the jobs that ended a while ago are kept, so that only the latest need to be listed."""
    if policy.scheduler != "slurm" or not names:
        return None
    now = int(time.time())
    since, settled = _settled(now)
    argv = ["sacct", "-nPX", "--format=User,End,CPUTimeRAW", f"--user={','.join(names)}"]
    argv.append(time.strftime("--starttime=%Y-%m-%dT%H:%M:%S", time.gmtime(since - 1)))
    ran = system.run(argv, seconds=20, env={**os.environ, "TZ": "UTC0", "SLURM_TIME_FORMAT": "%s"})
    if not ran.ok:
        return None
    until = max(since, now - SETTLING_SECONDS)
    recent: Counter[str] = Counter()
    for name, end, seconds in re.findall(r"(?m)^([^|\n]+)\|([^|\n]*)\|([0-9]+)$", ran.output):
        ended_at = int(end) if end.isdecimal() else until
        if ended_at >= since:
            (settled if ended_at < until else recent)[name] += int(seconds)
    kept = {"until": until, "seconds": {name: settled[name] for name in names}}
    with contextlib.suppress(OSError):  # The next call then lists more.
        files.replace(FILE, json.dumps(kept).encode(), 0o600)
    return settled + recent


def _settled(now: int) -> tuple[int, Counter[str]]:
    """A moment, and each account's seconds in the jobs that ended before it."""
    try:
        kept = json.loads(files.read(FILE))
        return int(kept["until"]), Counter({name: int(used) for name, used in kept["seconds"].items()})
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        return now - FIRST_LOOK_SECONDS, Counter()
