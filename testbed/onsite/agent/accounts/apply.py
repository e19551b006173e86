"""Carry a plan out. Every step can be repeated, and one account's failure stops no other."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Iterator

from ..account import Account
from ..activity import crontabs, nodes, processes, scheduler, visits
from ..core import system
from ..core.errors import SiteError
from ..host import passwd
from . import homes, keys, limits, login_nodes, mappings
from .plan import ACCOUNT_ACTIONS, PASSING_ACTIONS, Plan

CANCEL_SECONDS = 10
END_ROUNDS = 5
PROCESSES_SURVIVED = "Some processes outlived SIGKILL; they may be waiting for a disk or a file server."


def apply(plan: Plan, process_cap: int | None = None) -> None:
    """With a `process_cap` of None, the cap stays as it is."""
    changing = [account for account in plan.accounts.values() if account.changes]

    def needing(*actions: str) -> list[Account]:
        return [account for account in changing if account.needs(*actions)]

    _record_pending(plan, changing)
    for change in plan.changes:
        system.log("{account}: {action}: {detail}".format(**change) + (" (drift)" if change["drift"] else ""))
    _set_logins(plan, needing(*ACCOUNT_ACTIONS))
    for account in changing:
        if account.exists or not account.active:
            _set_up_home_and_keys(plan, account)
    if plan.policy.grid_mapfile and (remapped := needing("add_subject", "remove_subject")):
        with blaming(remapped):
            mappings.apply(plan.policy.grid_mapfile, remapped)
    if to_push := needing("push"):
        with blaming(to_push):
            plan.policy.run_hook("push")
            for account in to_push:
                plan.record.accounts[account.name]["pushed"] = True
    if process_cap is not None:
        with blaming([account for account in plan.owned if account.active]):
            limits.set_cap(plan.policy, plan.record, process_cap)
    # Someone can log in or submit between planning and expiry, so the newly suspended are looked at again.
    evicted = [account for account in needing("suspend_account", *PASSING_ACTIONS) if not account.active]
    _evict(plan, evicted)
    logged_out = needing("end_sessions")
    demoted = [account for account in changing if account.lost_groups]
    _end_privileged_processes(demoted)
    _visit_nodes(plan, changing, evicted, logged_out, demoted)
    _log_out(plan, logged_out)
    _record_results(plan)


def note_unverified(plan: Plan) -> None:
    """A silent node casts doubt only on the accounts whose revocation it has missed."""
    has_hook = "on_node" in plan.policy.hooks
    for account in plan.owned if has_hook else plan.suspended:
        if account.exists or not account.active:
            seen = [n for n in plan.nodes if not (n.fault and has_hook) or visits.is_owed(account, n.name)]
            account.unverified += nodes.unverified(seen, account)
            missed = [node.name for node in seen if node.fault and node.name in plan.policy.login_nodes]
            if missed and not account.active:
                account.problems.append(f"It may still be open on {nodes.summary(missed)}, a login node.")


def _visit_nodes(
    plan: Plan,
    changing: list[Account],
    evicted: list[Account],
    logged_out: list[Account],
    demoted: list[Account],
) -> None:
    local = passwd.Table("passwd").rows if changing else {}
    changed = [account for account in changing if account.needs(*ACCOUNT_ACTIONS) and account.exists]
    closed = [account for account in evicted if account.needs("suspend_account", "cancel_jobs")]
    revoked = [*closed, *logged_out, *demoted]
    # A directory's new account reaches the nodes by itself.
    spreading = [
        account for account in changed if account.name in local or not account.needs("create_account")
    ]
    late: dict[str, list[Account]] = {}
    for account in (account for account in changing if account.active):
        for name in plan.late_nodes(account):
            late.setdefault(name, []).append(account)
    if revoked or (spreading and "on_node" in plan.policy.hooks):
        silent = {node.name: node for node in plan.nodes if node.fault}
        plan.nodes = [silent.get(node.name, node) for node in plan.visits.everywhere()]
    # Keys come first, or a session that is ended could be opened again.
    behind = login_nodes.update(plan, changed=changed)
    if changed or revoked or any(account.needs(*PASSING_ACTIONS, "push") for account in changing):
        plan.nodes = nodes.inspect(
            plan.policy,
            plan.nodes,
            [account for account in plan.owned if account.exists or not account.active],
            end=evicted,
            log_out=logged_out,
            demote=demoted,
            refresh=[account for account in spreading if account.name not in local],
            late=late,
        )
    # Sessions can be ended even where the agent is missing, but such a node is still owed the rest.
    plan.nodes = [behind.get(node.name, node) for node in plan.nodes]
    plan.visits.remember(plan.nodes, [a for a in plan.owned if a.exists or not a.active], revoked)


@contextlib.contextmanager
def blaming(accounts: list[Account]) -> Iterator[None]:
    """Mark these accounts as failed if the block raises OSError, and go on."""
    try:
        yield
    except OSError as error:
        system.log(f"{nodes.summary([account.name for account in accounts])}: failed: {error}")
        for account in accounts:
            account.fail(error)


def _record_pending(plan: Plan, changing: list[Account]) -> None:
    """Record changes before making them, so that the run after a killed one knows which are the agent's."""
    record = plan.record
    for account in (account for account in changing if account.owned):
        if account.entry is None:
            record.used_uids.append(account.uid)
            account.entry = record.accounts[account.name] = {
                "uid": account.uid,
                "home": account.home,
                "state": "pending",
                "keys": [],
                "subjects": [],
                "accounted": False,
                "pushed": False,
            }
        if not account.is_settled:
            account.entry["state"] = "pending"
        if account.needs("follow_home"):
            earlier = [home for home in account.entry.get("moved_to", []) if home != account.home]
            account.entry["moved_to"] = [*earlier, account.home]
        if account.needs("push"):
            account.entry["pushed"] = False
    try:
        record.save()
    except OSError as error:
        # A full disk, which a participant can bring about, must not keep their access alive.
        if not plan.suspended:
            raise
        for account in changing:
            if account.active:
                account.changes.clear()
                account.fail(error)


def _set_logins(plan: Plan, accounts: list[Account]) -> None:
    policy, create = plan.policy, {}
    for account in accounts:
        with blaming([account]):
            if not account.needs("create_account"):
                hook = "resume_account" if account.active else "suspend_account"
                policy.run_hook(hook, **account.placeholders)
            elif not policy.run_hook("create_account", **account.placeholders):
                create[account.name] = account.uid, account.home
    if not accounts:
        return
    made = [a for a in accounts if a.needs("create_account") and a.name not in create and not a.failed]
    passwd.wait_until_seen({account.name: account.uid for account in made})
    # A hook may have made the account with another uid, or not at all.
    ours = [a for a in accounts if a.name in create or _has_expected_uid(a, plan.database)]
    with blaming(ours):
        passwd.write(policy, create, {account.name: account.active for account in ours})
        for account in ours:
            account.exists = True
            if account.entry and account.active and not account.failed:
                account.entry["until"] = policy.values["end_date"]
    if drifted := [account for account in ours if account.passwd_fields or account.groups_to_leave]:
        with blaming(drifted):
            passwd.repair(
                {a.name: a.passwd_fields for a in drifted}, {a.name: a.groups_to_leave for a in drifted}
            )


def _has_expected_uid(account: Account, database: passwd.Database) -> bool:
    ids = database.ids(account.name)
    if ids and ids[0] == account.uid:
        account.gid = int(account.passwd_fields.get(passwd.GID_FIELD, ids[1]))
        return True
    if not account.failed:
        account.fail(f"The site's create_account hook didn't give {account.name} the uid {account.uid}.")
    return False


def _set_up_home_and_keys(plan: Plan, account: Account) -> None:
    if account.needs("create_home"):
        with blaming([account]):
            homes.create(plan.policy, account)
    if account.needs("close_home"):
        with blaming([account]):
            homes.close(account)
    if account.needs("end_sessions") and account.entry:
        with contextlib.suppress(OSError):  # The keys must change whatever happens. `_log_out` tries again.
            keys.set_aside(plan.policy, account, unless=account.entry["keys"])
    if account.needs("set_keys"):
        with blaming([account]):
            keys.write(plan.policy, account)
            if account.entry and account.active:  # If a later step fails, these have been in place too.
                account.entry["keys"] = sorted({*account.entry["keys"], *account.keys})
    if account.needs("add_accounting"):
        with blaming([account]):
            plan.policy.run_hook("add_accounting", **account.placeholders)
            plan.record.accounts[account.name]["accounted"] = True


def _evict(plan: Plan, accounts: list[Account]) -> None:
    uids = {account.uid for account in accounts}
    processes.end(uids, seconds=1)  # First, so that nobody is left to submit another job.
    deadline = time.monotonic() + CANCEL_SECONDS
    asking = accounts if plan.can_list_jobs else []
    try:
        while (jobs := scheduler.jobs(plan.policy.scheduler, asking)) and time.monotonic() < deadline:
            scheduler.cancel(plan.policy.scheduler, [job for ids in jobs.values() for job in ids])
            processes.end(uids, seconds=1)
            time.sleep(0.2)
        for name, ids in jobs.items():
            plan.accounts[name].unverified.append(
                f"Jobs were cancelled but haven't ended: {nodes.summary(ids)}."
            )
    except SiteError as error:
        for account in asking:
            account.unverified.append(f"Jobs could not be listed: {error}")
    _end_processes(accounts)


def _end_processes(accounts: list[Account], *, spare_jobs: bool = False) -> set[int]:
    """End processes and set crontabs aside, until neither brings the other back. Return the failed uids."""
    faults: dict[int, str] = {}
    for _ in range(END_ROUNDS):
        left = processes.end(
            {a.uid for a in accounts}, spare=processes.in_job_sessions if spare_jobs else None
        )
        moved, stuck = crontabs.set_aside(accounts)
        faults |= dict.fromkeys(left, PROCESSES_SURVIVED) | stuck
        if not moved:
            break
    faults |= dict.fromkeys(moved, "A crontab or at job comes back each time that it is set aside.")
    for account in accounts:
        if account.uid in faults:
            account.fail(faults[account.uid])
    return set(faults)


def _end_privileged_processes(accounts: list[Account]) -> None:
    """A process keeps the groups that it started with, whatever /etc/group says."""
    lost = {account.uid: account.lost_groups for account in accounts}

    def harmless(listed: dict[int, processes.Process]) -> set[int]:
        return {pid for pid, process in listed.items() if process.gids.isdisjoint(lost.get(process.uid, ()))}

    left = processes.end(lost, spare=harmless)
    for account in accounts:
        if account.uid in left:
            account.fail(PROCESSES_SURVIVED)


def _log_out(plan: Plan, accounts: list[Account]) -> None:
    """Keys are looked at afterwards, since a session could add one until the moment that it ends."""
    left = _end_processes(accounts, spare_jobs=True)
    for account in accounts:
        with blaming([account]):
            keys.set_aside(plan.policy, account, unless=account.keys)
            if not keys.in_place(plan.policy, account):
                keys.write(plan.policy, account)
            if account.uid not in left:  # So that sessions are ended only once, even if another step fails.
                plan.record.accounts[account.name]["keys"] = account.keys


def _record_results(plan: Plan) -> None:
    for account in plan.accounts.values():
        entry = account.entry
        if entry is None:
            continue
        if account.failed:  # Remember whatever may have been mapped, to take it back if the name is lost.
            entry["subjects"] = sorted({*entry["subjects"], *account.subjects})
        else:
            entry["state"], entry["keys"], entry["subjects"] = (
                account.state,
                account.keys,
                [*account.subjects],
            )
    plan.record.save()
