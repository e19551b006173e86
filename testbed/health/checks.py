"""Turns what a front end reported into checks that say what was seen and what to try."""

import dataclasses
import json
from typing import Literal

from testbed.frontend.program import Answer

MIN_FREE_BYTES = 16 << 20  # Below this a job can't be unpacked and built.
LOW_FREE_BYTES = 1 << 30
MIN_FREE_INODES = 1000
MAX_SKEW_SECONDS = 30


@dataclasses.dataclass(frozen=True)
class Check:
    name: str
    state: Literal["ok", "warning", "down"]  # "down" holds the site's ranked runs.
    seen: str
    advice: str = ""


def disk(facts: Answer) -> Check:
    free, inodes = facts["free_bytes"], facts["free_inodes"]
    seen = f"{free / 2**30:.1f} GB" if free >= 2**30 else f"{free / 2**20:.0f} MB"
    seen += " free in the work folder."
    advice = f"Free some space on the file system of {facts['work_dir']}."
    if inodes is not None and inodes < MIN_FREE_INODES:
        return Check("Disk", "down", f"Only {inodes} more files fit in the work folder.", advice)
    if free < LOW_FREE_BYTES:
        return Check("Disk", "down" if free < MIN_FREE_BYTES else "warning", f"Only {seen}", advice)
    return Check("Disk", "ok", seen)


def load(facts: Answer) -> Check:
    seen = f"Load {facts['load']:.1f} on the front end's {facts['cpus']} CPUs."
    if facts["load"] > 4 * facts["cpus"]:
        return Check("Load", "warning", seen, "Look for programs running on the front end.")
    return Check("Load", "ok", seen)


def clock(facts: Answer, asked_at: float, answered_at: float) -> Check:
    skew = max(asked_at - facts["time"], facts["time"] - answered_at, 0)
    if skew > MAX_SKEW_SECONDS:
        advice = "Check NTP on the site and on the portal: certificates and schedulers depend on it."
        return Check("Clock", "warning", f"The clock differs from the portal's by {skew:.0f} s.", advice)
    return Check("Clock", "ok", "The clock agrees with the portal's.")


def sandbox(answer: Answer, *, trusts_entries: bool) -> Check:
    if trusts_entries:
        return Check("Sandbox", "ok", "Not used: entries are trusted here, and are not isolated.")
    try:
        report = json.loads(answer["stdout"])
    except (KeyError, ValueError):
        report = {"ok": False, "message": (answer.get("stderr") or answer.get("error") or "")[-300:]}
    if report["ok"]:
        return Check("Sandbox", "ok", "A program ran in the sandbox.")
    advice = (
        "Install bubblewrap and allow unprivileged user namespaces, or declare the site's entries trusted."
    )
    return Check("Sandbox", "down", f"The sandbox doesn't work: {report['message']}", advice)


def compiler(answer: Answer) -> Check:
    if answer.get("status") == 0:
        return Check("Compiler", "ok", answer["stdout"].partition("\n")[0])
    seen = answer.get("stderr", "")[-300:]
    return Check("Compiler", "warning", f"gcc doesn't run: {seen}", "Install it, or load it in the preamble.")
