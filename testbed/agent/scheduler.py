"""The little that the agent asks of a batch system: whose jobs it holds, cancelling them, and its nodes."""

from __future__ import annotations

import os
import re
from typing import NamedTuple

from . import system
from .account import Account

SECONDS = 20


class Commands(NamedTuple):
    jobs: str
    job_pattern: str
    cancel: str
    nodes: str
    node_pattern: str = r"(?m)^(\w[\w.-]*)\s*$"


COMMANDS = {
    "slurm": Commands(
        "squeue --all --noheader --format=%F:%U",
        r"(?m)^(?P<id>\d+):(?P<owner>\d+)",
        "scancel",
        "sinfo -ahN -o %N",
    ),
    "gridengine": Commands(  # Only the XML has whole user names.
        "qstat -u * -xml",
        r"(?s)<JB_job_number>(?P<id>\d+)<.*?<JB_owner>(?P<owner>[^<]+)<",
        "qdel",
        "qconf -sel",
    ),
    "condor": Commands(
        "condor_q -allusers -af ClusterId Owner",
        r"(?m)^(?P<id>\d+) (?P<owner>\S+)",
        "condor_rm",
        "condor_status -af Machine",
    ),
    "pbs": Commands(
        "qstat -f",
        r"(?ms)^Job Id: (?P<id>\d\S*)$.*?^ +Job_Owner = (?P<owner>[^@\s]+)",
        "qdel",
        "pbsnodes -a",
    ),
}


def detect() -> str:
    """Guess for a new policy file. Installed commands aren't enough: a daemon must be set up or answer."""
    configs = ("/etc/slurm/slurm.conf", "/etc/slurm-llnl/slurm.conf", "/run/slurm/conf/slurm.conf")
    if system.which("squeue") and any(map(os.path.exists, configs)):
        return "slurm"
    for name in ("gridengine", "condor", "pbs"):
        if system.run(COMMANDS[name].nodes.split(), seconds=5).ok:
            return name
    return "none"


def jobs(scheduler: str, accounts: list[Account]) -> dict[str, list[str]]:
    """Return the ids of these accounts' jobs, by account."""
    if scheduler == "none" or not accounts:
        return {}
    names = {key: account.name for account in accounts for key in (account.name, str(account.uid))}
    commands = COMMANDS[scheduler]
    found: dict[str, set[str]] = {}
    for job in re.finditer(commands.job_pattern, system.check(commands.jobs.split(), seconds=SECONDS)):
        if job["owner"] in names:
            found.setdefault(names[job["owner"]], set()).add(job["id"])
    return {name: sorted(ids) for name, ids in found.items()}


def cancel(scheduler: str, ids: list[str]) -> None:
    """It fails for a job that has just ended, so callers list the jobs again to see what happened."""
    system.run([COMMANDS[scheduler].cancel, *ids], seconds=SECONDS)


def nodes(scheduler: str) -> list[str]:
    if scheduler == "none":
        return []
    commands = COMMANDS[scheduler]
    return sorted(
        set(re.findall(commands.node_pattern, system.check(commands.nodes.split(), seconds=SECONDS)))
    )
