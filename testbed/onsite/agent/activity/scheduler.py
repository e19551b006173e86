"""What the agent needs from a batch system: listing and cancelling jobs, and listing nodes.

The agent runs as root and takes no commands from the portal, so it can't use the portal's adapters.
"""

from __future__ import annotations

import os
import pwd
import re
from typing import NamedTuple

from ..account import Account
from ..core import system

SECONDS = 20
NODE = r"^\w[\w.-]*\s*$"

JOB_DAEMONS = ("slurmstepd", "sge_shepherd", "condor_starter", "pbs_mom")  # Jobs descend from these.


class Commands(NamedTuple):
    jobs: str  # Lists the jobs of {owners}.
    job_pattern: str
    cancel: str
    nodes: str
    job_lines: str = ""  # The lines that matter, where a listing is too long to keep.


COMMANDS = {
    "slurm": Commands(
        "squeue --all --noheader --format=%F:%U",
        r"(?m)^(?P<id>\d+):(?P<owner>\d+)",
        "scancel",
        "sinfo -ahN -o %N",
    ),
    "gridengine": Commands(  # Only the XML has whole user names.
        "qstat -xml -u {owners}",
        r"(?s)<JB_job_number>(?P<id>\d+)<.*?<JB_owner>(?P<owner>[^<]+)<",
        "qdel",
        "qconf -sel",
        "<JB_job_number>|<JB_owner>",
    ),
    "condor": Commands(
        'condor_q -allusers -constraint stringListMember(Owner,"{owners}") -af ClusterId Owner',
        r"(?m)^(?P<id>\d+) (?P<owner>\S+)",
        "condor_rm",
        'condor_status -constraint SlotType=!="Dynamic" -af Machine',
    ),
    "pbs": Commands("qselect -u {owners}", r"(?m)^(?P<id>\d\S*)$", "qdel", "pbsnodes -a"),
}


def detect() -> str:
    """Guess for a new policy file. Installed commands aren't enough: a daemon must be set up or answer."""
    configs = ("/etc/slurm/slurm.conf", "/etc/slurm-llnl/slurm.conf", "/run/slurm/conf/slurm.conf")
    if system.which("squeue") and any(map(os.path.exists, configs)):
        return "slurm"
    for name in ("gridengine", "condor", "pbs"):
        ran = system.run(COMMANDS[name].nodes.split(), seconds=5, keep=NODE)
        if ran.ok or ran.was_stopped:  # A scheduler that isn't set up fails at once.
            return name
    return "none"


def jobs(scheduler: str, accounts: list[Account]) -> dict[str, list[str]]:
    """Return the ids of these accounts' jobs, by account."""
    if scheduler == "none" or not accounts:
        return {}
    commands = COMMANDS[scheduler]
    names = {key: account.name for account in accounts for key in (account.name, str(account.uid))}
    owners = ",".join(account.name for account in accounts)
    argv = commands.jobs.format(owners=owners).split()
    if scheduler == "slurm" and all(map(_is_known, accounts)):  # squeue lists nothing for a deleted user.
        argv.append("--user=" + ",".join(str(account.uid) for account in accounts))
    listing = system.check(argv, seconds=SECONDS, keep=commands.job_lines)
    found: dict[str, set[str]] = {}
    for job in re.finditer(commands.job_pattern, listing):
        owner = job.groupdict().get("owner", owners)
        if "," in owner:  # qselect doesn't say whose a job is.
            half = len(accounts) // 2
            return {**jobs(scheduler, accounts[:half]), **jobs(scheduler, accounts[half:])}
        if owner in names:
            found.setdefault(names[owner], set()).add(job["id"])
    return {name: sorted(ids) for name, ids in found.items()}


def _is_known(account: Account) -> bool:
    try:
        return bool(pwd.getpwuid(account.uid))
    except KeyError:
        return False


def cancel(scheduler: str, ids: list[str]) -> None:
    """Ignores failure, which a job that has just ended causes. Callers list the jobs again."""
    system.run([COMMANDS[scheduler].cancel, *ids], seconds=SECONDS)


def nodes(scheduler: str) -> list[str]:
    if scheduler == "none":
        return []
    return sorted(set(system.check(COMMANDS[scheduler].nodes.split(), seconds=SECONDS, keep=NODE).split()))
