"""Adding and changing sites."""

from django.db import transaction

from accounts import audit, work
from accounts.models import Person
from testbed import ssh
from testbed.models import Health, JobQueue, Provisioning, Site


@transaction.atomic
def save(site: Site, actor: Person | None, changed: str = "") -> Site:
    """Store a new or edited site. A new address needs its host key confirmed again."""
    before = Site.objects.filter(pk=site.pk).first()
    if before and (before.host, before.port, before.host_key) != (site.host, site.port, site.host_key):
        site.host_key = "" if before.host_key == site.host_key else site.host_key
    if before and (before.jump_host, before.jump_port) != (site.jump_host, site.jump_port):
        site.jump_host_key = "" if before.jump_host_key == site.jump_host_key else site.jump_host_key
    site.save()
    for model in (Health, JobQueue, Provisioning):
        model.objects.get_or_create(site=site)
    audit.record(actor, "site.changed" if before else "site.added", f"{site.name} {changed}".strip())
    look_again(site)
    return site


@transaction.atomic
def pin_host_key(site: Site, key: str, actor: Person, *, jump: bool = False) -> None:
    field = "jump_host_key" if jump else "host_key"
    setattr(site, field, key)
    site.changed_host_key = ""
    site.save(update_fields=[field, "changed_host_key"])
    audit.record(actor, "site.host_key_confirmed", f"{site.name} {field} {ssh.fingerprint(key)}")
    look_again(site)


def look_again(site: Site) -> None:
    """Check the site, and catch up on its accounts and jobs, now."""
    work.request(Health.objects.filter(site=site))
    catch_up(site)


def catch_up(site: Site) -> None:
    work.request(Provisioning.objects.filter(site=site))
    work.request(JobQueue.objects.filter(site=site))
