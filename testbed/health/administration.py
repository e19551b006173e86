"""Changes that people make to monitoring: its settings, and maintenance windows."""

from django.db import transaction
from django.utils import timezone

from accounts.core import audit, work
from accounts.errors import Refused
from accounts.models import Person
from testbed.bookings import bookings
from testbed.health import webhooks
from testbed.models import Health, MaintenanceWindow, Monitoring, Site, SiteMonitoring, WebhookMessage
from testbed.sites import editing


@transaction.atomic
def save_settings(settings: Monitoring | SiteMonitoring, actor: Person, changed: list[str]) -> None:
    """A new webhook is sent a greeting, which shows that it works."""
    site = settings.site if isinstance(settings, SiteMonitoring) else None
    if isinstance(settings, Monitoring):
        settings.save(update_fields=["webhook", "required_software"])
    else:
        if "webhook" in changed:
            settings.webhook_may_be_private = actor.is_organiser
        settings.save()
    audit.record(actor, "monitoring.changed", f"{site or 'all sites'}: {', '.join(changed)}")
    if "webhook" in changed:
        if settings.webhook:
            webhooks.enqueue(site, f"Grid Challenge will post alerts about {site or 'its sites'} here.")
        work.schedule_now(WebhookMessage.objects.filter(site=site))
    work.schedule_now(Health.objects.filter(site=site) if site else Health.objects.all())


@transaction.atomic
def plan_maintenance(window: MaintenanceWindow, actor: Person) -> str:
    """Save the window. Return a sentence about the bookings that it cancelled, if there were any."""
    # The locks that this takes also serialise two overlapping requests.
    displaced = bookings.cancel_for_maintenance(window, actor)
    others = window.site.maintenance_windows.filter(
        starts_at__lt=window.ends_at, ends_at__gt=window.starts_at
    )
    if other := others.first():
        raise Refused(
            f"That overlaps the window {other.period}. Start when that one ends, or end or cancel it first."
        )
    window.save()
    times = f"{window.starts_at.isoformat()} to {window.ends_at.isoformat()}"
    audit.record(actor, "maintenance.planned", f"{window.site} {times}")
    return displaced


@transaction.atomic
def end_maintenance(window: MaintenanceWindow, actor: Person) -> None:
    if window.has_started:
        window.ends_at = min(window.ends_at, timezone.now())
        window.save(update_fields=["ends_at"])
    else:
        window.delete()
    audit.record(actor, "maintenance.ended", window.site.name)
    editing.schedule_checks(window.site)


@transaction.atomic
def confirm_fork(site: Site, actor: Person) -> None:
    """Let an imported site run jobs on its front end, though its catalogue named a batch system."""
    if site.is_fork and site.catalogue_settings:
        site.catalogue_settings["scheduler"] = site.scheduler
        site.save(update_fields=["catalogue_settings"])
        audit.record(actor, "site.changed", f"{site} runs jobs on its front end")
        editing.schedule_checks(site)
