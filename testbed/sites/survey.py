"""Keeps a site's policy and usage fresh, and runs its preflight and its accounts' self-tests."""

from collections.abc import Collection
from datetime import datetime, timedelta

from django.conf import settings
from django.db import transaction
from django.db.models import Min, Q
from django.utils import timezone

from accounts.core import work
from accounts.errors import Refused
from testbed import ssh
from testbed.connection import queries
from testbed.models import Job, Provisioning, Site, SiteAccount, Survey
from testbed.provisioning import agent_client, recording, replies
from testbed.schedulers.registry import FORK
from testbed.sites import preflight

SELFTESTS_AT_ONCE = 8
SELFTEST_SECONDS = 600
USAGE_INTERVAL = timedelta(minutes=5)
# Compiling and `du` wait for timed runs on the same machine, for this long at most.
MAX_DEFERRAL = timedelta(minutes=5)
RETRY_SECONDS = 5
USAGE_FIELDS = ["cpu_seconds", "batch_cpu_seconds", "disk_bytes", "processes"]


def run(lease: work.Lease[Survey]) -> None:
    site = lease.row.site
    if site.is_judge_only or site.is_manual or not Site.objects.contactable().filter(pk=site.pk).exists():
        return
    status, now = site.provisioning, timezone.now()
    lease.again_in(settings.HEALTH_INTERVAL_SECONDS)
    is_preflight_requested = status.preflight_due_at is not None and status.preflight_at is None
    if status.error and not (is_preflight_requested or status.policy.get("paused")):
        return  # Reconciliation is already retrying SSH. More failures could get the portal banned.
    checking = status.preflight_due_at is not None and status.preflight_due_at <= now
    try:
        hello = agent_client.ask(
            site, "hello", replies.Hello, seconds=120 if checking else 30, preflight=checking
        )
    except ssh.SshError as error:
        if checking:
            preflight.record_no_reply(status, str(error))
        if not status.error:
            work.schedule_now(Provisioning.objects.filter(site=site))
        return
    if recording.hello(status, hello):
        work.schedule_now(Provisioning.objects.filter(site=site))
    if checking:
        preflight.record(status, hello.preflight)
    if not hello.policy.paused:
        try:
            _measure_usage(status, hello.policy.verbs)
        except ssh.SshError:  # The homes may be too large to measure, so don't retry at once.
            lease.again_in(USAGE_INTERVAL.total_seconds())
        if next_test := _run_selftests(site, hello.policy.verbs):
            wait = (next_test - timezone.now()).total_seconds()
            lease.again_in(min(wait, settings.HEALTH_INTERVAL_SECONDS))


@transaction.atomic
def request_selftest(account: SiteAccount) -> None:
    if account.state != SiteAccount.State.READY:
        raise Refused(f"The account on {account.site} is not ready, so it can't be tested.")
    if SiteAccount.objects.filter(pk=account.pk, selftest_due_at=None).update(selftest_due_at=timezone.now()):
        work.schedule_now(Survey.objects.filter(site=account.site_id))


@transaction.atomic
def request_usage(site: Site) -> None:
    site.provisioning.store(usage_at=None)
    work.schedule_now(Survey.objects.filter(site=site))


@transaction.atomic
def record_selftests(site: Site, names: Collection[str], found: dict[str, replies.Selftest]) -> None:
    refused = []
    for name in names:
        test = found.get(name) or _untested("The site's reply left this account out.")
        site.accounts.filter(name=name).update(
            selftest_due_at=None,
            selftest_at=timezone.now(),
            selftest_ok=test["ok"] and all(step["ok"] for step in test["steps"]),
            selftest_steps=test["steps"],
        )
        if any(step["step"] == "account" and not step["ok"] for step in test["steps"]):
            refused.append(name)
    # sshd would refuse these accounts, so they aren't ready until the agent has looked at them again.
    if refused:
        site.accounts.filter(name__in=refused).update(answered_digest="")
        work.schedule_now(Provisioning.objects.filter(site=site))
        preflight.recheck(site)


def record_usage(status: Provisioning, reply: replies.Usage) -> None:
    changed: list[recording.Changed] = []
    for key, name, *before in list(status.site.accounts.values_list("pk", "name", *USAGE_FIELDS)):
        if used := reply.usage.get(name):
            after: dict[str, object] = {**used, "processes": used["processes"] or None}
            if after != dict(zip(USAGE_FIELDS, before, strict=True)):
                changed.append((key, after, False))
    recording.save_accounts(status.site, changed)
    status.store(usage_at=timezone.now())


def _run_selftests(site: Site, verbs: list[str]) -> datetime | None:
    """Run some of the self-tests that are due, and return when to come back."""
    now = timezone.now()
    due = site.accounts.filter(selftest_due_at__lte=now).order_by("selftest_due_at")
    batch = dict(due.values_list("name", "selftest_due_at")[:SELFTESTS_AT_ONCE])
    if batch and "selftest" not in verbs:
        site.accounts.update(selftest_due_at=None)
    elif batch:
        if _should_wait(site, min(filter(None, batch.values()))):
            return now + timedelta(seconds=RETRY_SECONDS)
        try:
            reply = agent_client.ask(
                site, "selftest", replies.Selftests, seconds=SELFTEST_SECONDS, names=[*batch]
            )
        except replies.AgentError as error:
            if error.code == "busy":
                return now + timedelta(seconds=RETRY_SECONDS)
            record_selftests(site, batch, dict.fromkeys(batch, _untested(str(error))))
        except ssh.SshError:
            return None
        else:
            record_selftests(site, batch, reply.selftests)
    first: datetime | None = site.accounts.aggregate(first=Min("selftest_due_at"))["first"]
    return first


def _measure_usage(status: Provisioning, verbs: list[str]) -> None:
    site, now = status.site, timezone.now()
    due = status.usage_at + USAGE_INTERVAL if status.usage_at else now
    if due > now or "usage" not in verbs or not site.accounts.exclude(uid=None).exists():
        return
    if status.usage_at and _should_wait(site, due):
        return
    if queries.take(site, queries.Purpose.USAGE, int(site.scheduler == "slurm")):  # For its sacct.
        record_usage(status, agent_client.ask(site, "usage", replies.Usage, seconds=90))


def _should_wait(site: Site, due: datetime) -> bool:
    """Whether to defer work that was due then, since a timed run may be using the agent's machine."""
    here = Q(site=site, site__scheduler=FORK)
    if site.machine_lock:
        here |= Q(site__host=site.host, site__machine_lock=site.machine_lock)
    return timezone.now() - due < MAX_DEFERRAL and Job.objects.filter(here, state__in=Job.ON_SITE).exists()


def _untested(why: str) -> replies.Selftest:
    return {"ok": False, "steps": [{"step": "start", "ok": False, "output": why}]}
