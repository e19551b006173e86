"""A site's accounts in summary, and its plan in words."""

import collections
from typing import Any

from django.db.models import F, Q

from testbed.models import Site, SiteAccount
from testbed.provisioning import agent_client, desired, quiet
from testbed.sites import preflight

SHOWN = 10
ACTIONS = {
    "create_account": "Create the account",
    "resume_account": "Reopen the account",
    "suspend_account": "Close the account",
    "update_account": "Update the account",
    "create_home": "Create the home",
    "follow_home": "Follow the home",
    "close_home": "Close the home to others",
    "set_keys": "Set the keys",
    "end_sessions": "End sessions and set the account's own keys and crontab aside",
    "add_subject": "Map a subject",
    "remove_subject": "Unmap a subject",
    "add_accounting": "Add to the scheduler's accounting",
    "push": "Copy to the nodes",
    "cancel_jobs": "Cancel jobs",
    "end_processes": "End processes",
}


def describe(action: str) -> str:
    return ACTIONS.get(action, action)


def by_account(plan: list[dict[str, Any]]) -> list[tuple[str, list[dict[str, Any]]]]:
    groups = collections.defaultdict(list)
    for change in plan:
        groups[change["account"]].append({**change, "title": describe(change["action"])})
    return list(groups.items())


def overview(site: Site) -> dict[str, Any]:
    status, accounts = site.provisioning, site.accounts.select_related("person")
    digests = desired.state(status).digests
    rows = accounts.values_list("name", "state", "answered_digest", "subject_conflicts")
    states = collections.Counter(
        "pending" if digests.get(name) != answered else "conflict" if conflicts else state
        for name, state, answered, conflicts in rows
    )
    states["pending"] += desired.entitled(site).exclude(site_accounts__site=site).count()
    troubled = accounts.filter(
        Q(state__in=["conflict", "failed"]) | ~Q(subject_conflicts="") | ~Q(unverified="")
    )
    used = accounts.filter(Q(cpu_seconds__gt=0) | Q(batch_cpu_seconds__gt=0) | Q(disk_bytes__gt=0))
    by_use = [F(field).desc(nulls_last=True) for field in ("batch_cpu_seconds", "cpu_seconds", "disk_bytes")]
    actions = collections.Counter(describe(change["action"]) for change in status.plan)
    return {
        "counts": [
            (state, label, states[state]) for state, label in SiteAccount.State.choices if states[state]
        ],
        "troubled": troubled[:SHOWN],
        "more_troubled": max(0, troubled.count() - SHOWN),
        "actions": actions.most_common(),
        "strays": accounts.filter(processes__isnull=False).order_by("-cpu_seconds")[:SHOWN],
        "used": used.order_by(*by_use)[:SHOWN],
        "closures": site.closures.filter(reopened_at=None),
        "refusals": [result for result in preflight.results(status) if result.state == "failed"],
        "why_not_quiet": quiet.why_not_quiet(site),
        "is_outdated": agent_client.is_outdated(status.agent_version),
        "last_repair": site.repairs.first(),
    }
