"""Checks a site, and records what was found."""

import dataclasses

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from accounts.core import work
from accounts.errors import Refused
from testbed.connection import site_ssh
from testbed.health import alerts, history, inspection, job_types, test_jobs
from testbed.health.checks import Check
from testbed.health.discovery import steps as discovery
from testbed.models import Health, Site
from testbed.models.health import State
from testbed.sites import editing, preflight


def check(lease: work.Lease[Health]) -> None:
    health = lease.row
    if not Site.objects.contactable().filter(pk=health.site_id).exists():
        health.site.incidents.filter(ended_at=None).update(ended_at=timezone.now())
        return
    lease.again_in(settings.HEALTH_INTERVAL_SECONDS)
    was_paused = health.paused
    first = inspection.Inspection(health)
    found = first.run()
    record(health, found, is_repeat=bool(first.cluster and first.cluster.is_unconfirmed))
    discovery.follow(health, is_let_in=not first.was_never_let_in)
    if first.was_never_let_in:
        lease.again_in(site_ssh.LOGIN_REFUSED_RETRY_SECONDS)
    if health.paused != was_paused:
        editing.schedule_work(health.site)
    test_jobs.start_if_due(health.site)


@transaction.atomic
def check_thoroughly(site: Site) -> None:
    """Make every check as soon as possible, the slower ones too."""
    if not (site.enabled and site.host_key):
        raise Refused(f"{site} isn't contacted until it is enabled and its host key is confirmed.")
    Health.objects.filter(site=site).update(software_checked_at=None)
    test_jobs.request(site)
    job_types.request(site)
    preflight.recheck(site)
    editing.schedule_checks(site)


@transaction.atomic
def record(health: Health, found: list[Check], *, is_repeat: bool = False) -> None:
    """A check that only repeats what the scheduler has said once can't confirm it, and so alerts nobody."""
    before, took_runs = alerts.Observation.of(health), health.takes_runs
    health.seen = min((check.state for check in found), key=State.values.index)
    health.checks = [dataclasses.asdict(check) for check in found]
    health.checked_at = timezone.now()
    health.save(update_fields=["seen", "checks", "checked_at", *inspection.FIELDS])
    history.add_reading(health)
    if not is_repeat:
        alerts.alert_if_changed(health, before)
    if health.takes_runs and not took_runs:
        editing.schedule_work(health.site)
