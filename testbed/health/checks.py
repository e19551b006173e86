"""Turns what a front end reported into checks that say what was seen and what to try."""

import dataclasses
import json
from collections import Counter
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Literal

from cryptography import x509

from testbed.connection import untrusted
from testbed.connection.disk import defect
from testbed.connection.untrusted import number, text
from testbed.models.health import SANDBOX
from testbed.onsite.frontend import Answer
from testbed.onsite.runner import faults
from testbed.schedulers.adapter import Node

LOW_FREE_BYTES, LOW_FREE_SHARE = 1 << 30, 0.1
MAX_LOAD_PER_CPU = 4
MAX_SKEW_SECONDS = 30
CERTIFICATE_NOTICE = timedelta(days=14)
NAMED_NODES = 5


@dataclasses.dataclass(frozen=True)
class Check:
    name: str
    state: Literal["ok", "warning", "down"]  # "down" defers the site's ranked runs.
    seen: str
    advice: str = ""
    plain: str = ""  # The failure for the public. It names no host, account or path.


def count(amount: int, noun: str) -> str:
    return f"{amount:,} {noun}{'' if amount == 1 else 's'}"


def login(facts: Answer) -> Check:
    return Check(
        "Login", "ok", f"Logged in to {text(facts, 'host')}, which has Python {text(facts, 'python')}."
    )


def disk(facts: Answer) -> Check:
    free, inodes = number(facts, "free_bytes"), number(facts, "free_inodes")
    unusable = "The work disk can't be used."
    if free is None:
        seen = f"The work folder can't be examined: {text(facts, 'error') or 'the reply made no sense'}."
        return Check("Disk", "down", seen, "Check the file system of the work folder.", unusable)
    space = f"{free / 2**30:,.1f} GB" if free >= 2**30 else f"{free / 2**20:.0f} MB"
    advice = f"Free some space on the file system of {text(facts, 'work_dir')}."
    full, short = "The work disk is full.", f"Only {space} free in the work folder."
    if defect(facts) == "space":
        return Check("Disk", "down", short, advice, full)
    if defect(facts) == "inodes":
        return Check("Disk", "down", f"Only {inodes:.0f} more files fit in the work folder.", advice, full)
    if error := text(facts, "write_error"):
        advice = "Check the judge account's quota, and that the file system isn't read-only."
        return Check("Disk", "down", f"Nothing can be written in the work folder: {error}.", advice, unusable)
    if free < min(LOW_FREE_BYTES, LOW_FREE_SHARE * (number(facts, "total_bytes") or 0)):
        return Check("Disk", "warning", short, advice, "The work disk is nearly full.")
    files = "" if inodes is None else f", and room for {inodes:,.0f} more files"
    return Check("Disk", "ok", f"{space} free in the work folder{files}.")


def load(facts: Answer, *, is_lab: bool) -> Check:
    average, cpus = number(facts, "load") or 0, int(number(facts, "cpus") or 1)
    seen = f"Load {average:.1f} on the front end's {count(cpus, 'CPU')}."
    if is_lab:
        return Check("Load", "ok", f"{seen} A lab site shares them with the portal.")
    if average > MAX_LOAD_PER_CPU * cpus:
        advice = "Look for programs running on the front end, outside the batch system."
        return Check("Load", "warning", seen, advice, "The front end is overloaded.")
    return Check("Load", "ok", seen)


def clock(facts: Answer, asked_at: float, answered_at: float) -> Check:
    theirs = number(facts, "time") or 0
    skew = max(asked_at - theirs, theirs - answered_at, 0)
    if skew > MAX_SKEW_SECONDS:
        seen = f"The clock is {skew:,.0f} s {'behind' if theirs < asked_at else 'ahead of'} the portal's."
        advice = "Check NTP on the site and on the portal: certificates and schedulers depend on it."
        return Check("Clock", "warning", seen, advice, "The site's clock is wrong.")
    return Check("Clock", "ok", "The clock agrees with the portal's.")


def sandbox(answer: Answer) -> Check:
    output = untrusted.output(answer)
    try:
        report = dict(json.loads(output.stdout))
    except (TypeError, ValueError, RecursionError):
        report = {"message": output.message[-300:]}
    if report.get("ok") is True:
        return Check(SANDBOX, "ok", "A program ran in the sandbox.")
    said = text(report, "message", 500)
    advice = "Send the message above to the site's administrator, or declare the site's entries trusted."
    return Check(
        SANDBOX,
        "down",
        f"The sandbox doesn't work: {said}",
        "Correct the extra paths in the site's settings."
        if report.get("code") == faults.EXTRA_PATHS
        else advice,
        "The sandbox for entries doesn't work.",
    )


def queue(waiting: int, running: int) -> Check:
    return Check("Queue", "ok", f"The portal has {count(waiting, 'job')} waiting and {running:,} running.")


def probed(listed: Sequence[Node], connections: Answer) -> list[Node]:
    """Believe a refused connection over the scheduler, which calls a dead node idle for minutes."""
    places, found = untrusted.part(connections, "places"), []
    for node in listed:
        if (error := text(places, node.name, 100)) and node.state in ("idle", "busy", "unknown"):
            node = dataclasses.replace(node, state="down", note=f"Probed: {error}")
        elif node.name in places and node.state == "unknown":
            node = dataclasses.replace(node, state="idle")
        found.append(node)
    return found


def nodes(found: Sequence[Node]) -> Check:
    tally = Counter(node.state for node in found)
    up = tally["idle"] + tally["busy"] + tally["asleep"]
    seen = f"{up:,} of {count(len(found), 'node')} up: "
    seen += ", ".join(f"{amount:,} {state}" for state, amount in tally.most_common()) + "."
    out = [node for node in found if node.state == "down" or not up]
    if not out:
        return Check("Nodes", "ok", seen)
    named = ", ".join(f"{node.name} ({node.note or node.state})" for node in out[:NAMED_NODES])
    seen += f" {untrusted.one_line(named, 600)}{' and others' if len(out) > NAMED_NODES else ''}."
    advice = (
        "Check that these nodes are on and their batch daemon is running, then resume any that are drained."
    )
    if not up:
        return Check("Nodes", "down", seen, advice, "No compute node is available.")
    return Check("Nodes", "warning", seen, advice, f"Nodes down: {len(out):,} of {len(found):,}.")


def gatekeeper(connection: Answer, place: str) -> Check:
    if error := text(untrusted.part(connection, "places"), "gatekeeper"):
        seen = f"{place} can't be reached from the front end: {error}."
        advice = "Start globus-gatekeeper, and read its log."
        return Check("Gatekeeper", "warning", seen, advice, "The Globus gatekeeper is down.")
    return Check("Gatekeeper", "ok", f"{place} accepts connections.")


def certificate(sources: Sequence[Answer], now: datetime) -> Check:
    """Check the expiry of the certificate in the first source that printed one."""
    name = "Host certificate"
    for source in sources:
        try:
            expiry = x509.load_pem_x509_certificate(
                untrusted.output(source).stdout.encode()
            ).not_valid_after_utc
        except (ValueError, x509.InvalidVersion):
            continue
        when = f"{expiry.day} {expiry:%b %Y, %H:%M} UTC"
        if expiry - now > CERTIFICATE_NOTICE:
            return Check(name, "ok", f"The gatekeeper's certificate is valid until {when}.")
        seen = f"The gatekeeper's certificate {'expires' if expiry > now else 'expired'} on {when}."
        advice = "Ask its authority for a new one, and replace /etc/grid-security/hostcert.pem."
        return Check(name, "warning", seen, advice, seen)
    return Check(
        name,
        "warning",
        "The gatekeeper showed no certificate, and /etc/grid-security/hostcert.pem can't be read.",
        "Check that file, and that openssl is installed on the front end.",
        "The gatekeeper's certificate can't be checked.",
    )
