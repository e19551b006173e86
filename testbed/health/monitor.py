"""Checks a site, and records what was found."""

import dataclasses

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from accounts import work
from accounts.errors import Refused
from testbed import link, sites
from testbed.health import alerts, history, job_types, trial, visit
from testbed.health.checks import Check
from testbed.models import Health, Site
from testbed.models.health import State


def check(lease: work.Lease[Health]) -> None:
    health = lease.row
    if not Site.objects.contactable().filter(pk=health.site_id).exists():
        health.site.incidents.filter(ended_at=None).update(ended_at=timezone.now())
        return
    lease.again_in(settings.HEALTH_INTERVAL_SECONDS)
    was_paused = health.paused
    call = visit.Visit(health)
    record(health, call.make())
    if call.was_never_let_in:
        lease.again_in(link.UNWELCOME_SECONDS)
    if health.paused != was_paused:
        sites.catch_up(health.site)
    trial.start_if_due(health.site)


@transaction.atomic
def check_thoroughly(site: Site) -> None:
    """Make every check as soon as possible, the slower ones too."""
    if not (site.enabled and site.host_key):
        raise Refused(f"{site} isn't contacted until it is enabled and its host key is confirmed.")
    Health.objects.filter(site=site).update(software_checked_at=None)
    trial.request(site)
    job_types.request(site)
    sites.look_again(site)


@transaction.atomic
def record(health: Health, found: list[Check]) -> None:
    before, took_runs = alerts.Sighting.of(health), health.takes_runs
    health.seen = min((check.state for check in found), key=State.values.index)
    health.checks = [dataclasses.asdict(check) for check in found]
    health.checked_at = timezone.now()
    health.save(update_fields=["seen", "checks", "checked_at", *visit.FIELDS])
    history.add_reading(health)
    alerts.consider(health, before)
    if health.takes_runs and not took_runs:
        sites.catch_up(health.site)
