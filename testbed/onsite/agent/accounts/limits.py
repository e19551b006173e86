"""The cap on each participant's processes, which pam_limits applies when they log in."""

from __future__ import annotations

from ..core import files, system
from ..core.policy import Policy
from ..core.record import Record

FILE = "/etc/security/limits.d/90-gridchallenge.conf"
HEADER = "# Written by gridchallenge-agent, which undoes any change.\n"
LOWEST = 32  # Threads count, and with fewer a Java program can't start.


def set_cap(policy: Policy, record: Record, cap: int | None) -> None:
    # A line for one user overrides the site's wildcard, so the policy bounds it from above.
    allowed = min(max(cap, LOWEST), policy.max_process_cap) if cap else 0
    if allowed != record.process_cap:
        record.process_cap = allowed
        record.save()
    write(record)


def write(record: Record) -> None:
    names = sorted(record.live()) if record.process_cap else []
    lines = "".join(f"{name} - nproc {record.process_cap}\n" for name in names)
    if put((HEADER + lines).encode() if lines else b""):
        system.log(f"process cap: {record.process_cap or 'none'}, for {len(names)} accounts")


def put(content: bytes) -> bool:
    """Return whether the file had to change."""
    if content == files.read(FILE):
        return False
    if content:
        files.rewrite(FILE, content)
    else:
        files.remove(FILE)
    return True
