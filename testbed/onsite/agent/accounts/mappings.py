"""Plan and make the changes to the site's grid-mapfile.

Marker comments don't survive the stock editing tools, so a mapping is ours if its account is.
"""

from __future__ import annotations

import os

from ..account import Account
from ..core import files
from ..core.policy import Policy
from ..host import gridmap

GATEKEEPERS = ("/usr/local/sbin/globus-gatekeeper", "/usr/sbin/globus-gatekeeper")
LIBRARY_FOLDERS = ("/usr/lib64", "/usr/lib", f"/usr/lib/{os.uname().machine}-linux-gnu")


def openssl(policy: Policy) -> str:
    """Return the version whose spelling of subjects this site's Globus looks up."""
    if policy.openssl != "auto":
        return policy.openssl
    for gatekeeper in GATEKEEPERS:
        program = files.read(gatekeeper)
        if b"libcrypto.so." in program:
            return "1.1" if b"libcrypto.so.1" in program else "3"
    found = {v for v in ("1.1", "3") for f in LIBRARY_FOLDERS if os.path.exists(f"{f}/libcrypto.so.{v}")}
    return "1.1" if found == {"1.1"} else "3"


def plan(path: str, accounts: dict[str, Account]) -> None:
    # The subjects that map to another account or to none, each with its line number.
    theirs: dict[str, int] = {}
    mapped: dict[str, dict[str, str]] = {name: {} for name in accounts}
    working = set()
    for number, line in enumerate(gridmap.parse(files.read(path)), 1):
        if line.subject is None:
            continue
        subject = gridmap.fold(line.subject)
        names = [name.strip() for name in line.accounts if name.strip()]
        ours = [name for name in names if name in accounts and _is_ours(accounts[name], subject)]
        for name in ours:
            mapped[name][subject] = line.subject
        if names and ours == names:
            working.add((subject, line.accounts[0]))
        else:
            theirs.setdefault(subject, number)
    wanted_by: dict[str, str] = {}
    for account in accounts.values():
        for dn in account.subjects:  # If two accounts ask for one subject, whichever has it keeps it.
            subject = gridmap.fold(dn)
            if subject not in wanted_by or (subject, account.name) in working:
                wanted_by[subject] = account.name
    for name, account in accounts.items():
        recorded = account.entry["subjects"] if account.entry else []
        stay = set()
        for dn in list(account.subjects):
            subject = gridmap.fold(dn)
            if subject in theirs or wanted_by[subject] != name:
                cause = f"line {theirs[subject]} of {path}" if subject in theirs else wanted_by[subject]
                account.subject_conflicts.append(account.subjects.pop(dn))
                account.messages.append(f"{dn} is not mapped to this account: {cause} already has it.")
            elif subject not in stay:
                stay.add(subject)
                if (subject, name) not in working:
                    account.change("add_subject", dn, dn in recorded)
        for subject, dn in mapped[name].items():
            if subject not in stay:
                account.change("remove_subject", dn, subject not in map(gridmap.fold, recorded))


def apply(path: str, accounts: list[Account]) -> None:
    """Read the file again and rewrite it at once: the stock tools take no lock that we could share."""
    changes = [(account, change) for account in accounts for change in account.changes]
    # An addition may replace a line that no longer works, such as one that gained a CR.
    drop = {(gridmap.fold(c["detail"]), a.name) for a, c in changes if c["action"].endswith("_subject")}
    add = [
        (c["detail"], a.name) for a, c in changes if c["action"] == "add_subject" and a.exists and a.active
    ]
    before = files.read(path)
    after = gridmap.edit(before, lambda dn, name: (gridmap.fold(dn), name.strip()) in drop, add)
    if after != before:
        files.rewrite(path, after)


def _is_ours(account: Account, subject: str) -> bool:
    return account.owned or bool(account.entry and subject in map(gridmap.fold, account.entry["subjects"]))
