"""Sends a site its whole desired state in one call, and records the agent's answer."""

from typing import Any

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from accounts import work
from accounts.models import Installation
from testbed import ssh
from testbed.models import Provisioning, Site, SiteAccount
from testbed.provisioning import agent_link, desired

MAX_RETRY_SECONDS = 60
MAX_ACCOUNT_NAME = 32


def notice_access_changes() -> None:
    revision = Installation.get().access_revision
    behind = Provisioning.objects.filter(access_revision__lt=revision)
    if behind.exists():
        with transaction.atomic():
            work.request(behind)
            behind.update(access_revision=revision)


def run(lease: work.Lease[Provisioning]) -> None:
    status, site = lease.row, lease.row.site
    if site.is_judge_only or not Site.objects.contactable().filter(pk=site.pk).exists():
        return
    window_edge = desired.next_change(site)
    try:
        reconcile(status)
    except ssh.SshError as error:
        status.failures, status.error = status.failures + 1, str(error)
        lease.again_in(min(MAX_RETRY_SECONDS, 2 ** min(status.failures, 10)))
    else:
        status.failures, status.error = 0, ""
        lease.again_in(settings.RECONCILE_INTERVAL_SECONDS)
    status.save(update_fields=["failures", "error"])
    lease.next_due = min(filter(None, [lease.next_due, window_edge]))


def reconcile(status: Provisioning) -> None:
    site = status.site
    if not status.policy or status.error:
        greet(status)
    wishes = desired.wishes(site, desired.entitled(site))
    accounts = _name_accounts(site, status.policy["prefix"])
    request = [
        {"name": account.name, **wishes.get(account.person_id, desired.CLOSED)} for account in accounts
    ]
    if (digest := desired.digest(request)) != status.desired_digest:
        status.generation, status.desired_digest = status.generation + 1, digest
        status.save(update_fields=["generation", "desired_digest"])
    seconds = 60 + len(request) / 4
    reply = agent_link.ask(site, "apply", seconds=seconds, generation=status.generation, accounts=request)
    _record(accounts, wishes, reply["accounts"])
    status.reconciled_at, status.agent_version = timezone.now(), reply["agent_version"]
    status.save(update_fields=["reconciled_at", "agent_version"])


def greet(status: Provisioning, *, preflight: bool = False) -> dict[str, Any]:
    reply = agent_link.ask(status.site, "hello", generation=status.generation, preflight=preflight)
    status.policy, status.agent_version = reply["policy"], reply["agent_version"]
    status.save(update_fields=["policy", "agent_version"])
    return reply


def _name_accounts(site: Site, prefix: str) -> list[SiteAccount]:
    newcomers = desired.entitled(site).exclude(site_accounts__site=site)
    SiteAccount.objects.bulk_create(
        [SiteAccount(site=site, person=person, name=prefix + person.account_stem) for person in newcomers],
        ignore_conflicts=True,
    )
    return list(site.accounts.all())


def _record(accounts: list[SiteAccount], wishes: dict[int, desired.Wish], answers: dict[str, Any]) -> None:
    fields, changed = ["state", "uid", "message", "answered_digest"], []
    for account in accounts:
        answer = answers.get(account.name)
        if answer is None:
            continue
        values = [
            answer["state"],
            answer.get("uid"),
            " ".join(answer.get("messages", [])),
            desired.digest(wishes.get(account.person_id, desired.CLOSED)),
        ]
        if values != [getattr(account, field) for field in fields]:
            for field, value in zip(fields, values, strict=True):
                setattr(account, field, value)
            changed.append(account)
    SiteAccount.objects.bulk_update(changed, fields, batch_size=200)
