"""Checks one site in one SSH round trip, and records changes."""

import dataclasses
import time

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from accounts import work
from testbed import sites, ssh
from testbed.frontend import client
from testbed.health import checks
from testbed.health.checks import Check
from testbed.models import Health, Site
from testbed.models.health import CHECK_SECONDS, State


def check(lease: work.Lease[Health]) -> None:
    health = lease.row
    if Site.objects.contactable().filter(pk=health.site_id).exists():
        lease.again_in(settings.HEALTH_INTERVAL_SECONDS)
        record(health, probe(health.site))


def probe(site: Site) -> list[Check]:
    steps: list[client.Step] = [
        {"do": "facts"},
        client.put_runner(),
        {"do": "command", "argv": ["{python}", "-I", client.runner_name(), "sandbox-check"]},
        {"do": "command", "argv": ["gcc", "--version"]},
    ]
    asked_at = time.time()
    try:
        facts, _, sandbox, compiler = client.call(site, steps, seconds=CHECK_SECONDS, fresh=True)
    except ssh.SshError as error:
        return [Check("Login", "down", str(error), error.advice)]
    if "error" in facts:
        return [Check("Disk", "down", facts["error"], "Check the file system of the work folder.")]
    found = [
        Check("Login", "ok", f"Logged in to {facts['host']}, which has Python {facts['python']}."),
        checks.disk(facts),
        checks.sandbox(sandbox, trusts_entries=site.trusts_entries),
        checks.compiler(compiler),
        checks.load(facts),
        checks.clock(facts, asked_at, time.time()),
    ]
    return found if site.is_judge_only else [*found, _agent(site)]


@transaction.atomic
def record(health: Health, found: list[Check]) -> None:
    before = health.seen
    health.seen = min((check.state for check in found), key=State.values.index)
    health.checks = [dataclasses.asdict(check) for check in found]
    health.checked_at = timezone.now()
    health.save(update_fields=["seen", "checks", "checked_at"])
    if health.seen != before:
        if before in (State.DOWN, State.UNKNOWN):
            sites.catch_up(health.site)


def _agent(site: Site) -> Check:
    status = site.provisioning
    if status.error and status.failures > 2:
        return Check(
            "Agent", "warning", status.error, "New accounts and revocations wait until this is fixed."
        )
    return Check(
        "Agent", "ok", f"Version {status.agent_version}." if status.agent_version else "Not asked yet."
    )
