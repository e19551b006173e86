"""What people change about monitoring."""

from django.db import transaction
from django.utils import timezone

from accounts import audit, work
from accounts.models import Person
from testbed import sites
from testbed.health import webhooks
from testbed.models import Health, MaintenanceWindow, Monitoring, Site, SiteMonitoring, WebhookMessage
from testbed.reservations import bookings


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
        work.request(WebhookMessage.objects.filter(site=site))
    work.request(Health.objects.filter(site=site) if site else Health.objects.all())


@transaction.atomic
def plan_maintenance(window: MaintenanceWindow, actor: Person) -> str:
    """Returns what became of the bookings in its way, if there were any."""
    window.save()
    times = f"{window.starts_at.isoformat()} to {window.ends_at.isoformat()}"
    audit.record(actor, "maintenance.planned", f"{window.site} {times}")
    return bookings.make_way(window, actor)


@transaction.atomic
def end_maintenance(window: MaintenanceWindow, actor: Person) -> None:
    if window.has_started:
        window.ends_at = min(window.ends_at, timezone.now())
        window.save(update_fields=["ends_at"])
    else:
        window.delete()
    audit.record(actor, "maintenance.ended", window.site.name)
    sites.look_again(window.site)


@transaction.atomic
def confirm_fork(site: Site, actor: Person) -> None:
    """Let an imported site run jobs on its front end, though its catalogue named a batch system."""
    if site.scheduler == Site.Scheduler.FORK and site.catalogue_settings:
        site.catalogue_settings["scheduler"] = Site.Scheduler.FORK
        site.save(update_fields=["catalogue_settings"])
        audit.record(actor, "site.changed", f"{site} runs jobs on its front end")
        sites.look_again(site)
