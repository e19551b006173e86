"""Adding and changing sites."""

from django.db import transaction

from accounts.core import audit, mail, work
from accounts.errors import Refused
from accounts.formats.credentials import host_keys
from accounts.models import Person
from accounts.people import roles
from testbed.models import Discovery, Health, JobQueue, KeyChange, Provisioning, Site, Survey
from testbed.models.health import State
from testbed.sites import preflight


@transaction.atomic
def save(site: Site, actor: Person | None, changed: str = "") -> Site:
    """Store a new or edited site. A new address needs its host key confirmed again."""
    before = Site.objects.filter(pk=site.pk).first()
    if before and (before.host, before.port, before.host_key) != (site.host, site.port, site.host_key):
        site.host_key = "" if before.host_key == site.host_key else site.host_key
    if before and (before.jump_host, before.jump_port) != (site.jump_host, site.jump_port):
        site.jump_host_key = "" if before.jump_host_key == site.jump_host_key else site.jump_host_key
    if before and site.jump_host and not site.jump_host_key:
        site.host_key = ""  # Nothing is contacted until the whole way there is confirmed.
    if before and not site.host_key:
        site.changed_host_key = ""  # That key was offered at the old address.
        Health.objects.filter(site=site).update(seen=State.UNKNOWN, checked_at=None, checks=[])
    if before and site.is_judge_only and not before.is_judge_only:
        _forget_agent(site)
    site.save()
    for model in (Health, JobQueue, Provisioning, Survey):
        model.objects.get_or_create(site=site)
    Provisioning.objects.filter(site=site).update(quiet_due_at=None)  # The site's nodes may have changed.
    _rediscover(site, before)
    audit.record(actor, "site.changed" if before else "site.added", f"{site.name} {changed}".strip())
    schedule_checks(site)
    return site


@transaction.atomic
def pin_host_key(site: Site, key: str, actor: Person, *, jump: bool = False) -> None:
    """Trust one more key or certificate authority."""
    field = "jump_host_key" if jump else "host_key"
    is_first = not (jump or site.host_key)
    setattr(site, field, "\n".join(dict.fromkeys([*getattr(site, field).splitlines(), key])))
    site.changed_host_key = ""
    site.save(update_fields=[field, "changed_host_key"])
    audit.record(actor, "site.host_key_confirmed", f"{site.name} {field} {host_keys.fingerprint(key)}")
    if is_first:
        transaction.on_commit(lambda: preflight.request(site))
    schedule_checks(site)


@transaction.atomic
def add_administrator(site: Site, email: str, actor: Person) -> Person:
    person = roles.verified_person(email)
    if not site.administrators.filter(pk=person.pk).exists():
        site.administrators.add(person)
        audit.record(actor, "role.granted", f"administrator of {site}", person=person)
        body = f"You can now manage the site {site}, and will get its alerts:\n"
        mail.send([person.email], f"You administer {site}", f"{body}{mail.link(site.get_absolute_url())}\n")
    return person


@transaction.atomic
def remove_administrator(site: Site, person: Person, actor: Person) -> None:
    if site.administrators.filter(pk=person.pk).exists():
        site.administrators.remove(person)
        audit.record(actor, "role.removed", f"administrator of {site}", person=person)


def test_connection(site: Site) -> None:
    if not site.host_key:
        raise Refused(f"{site} isn't contacted until its host key is confirmed.")
    Discovery.objects.filter(site=site).update(changed_at=None)  # It tries again at once.
    preflight.request(site)
    schedule_checks(site)


def schedule_checks(site: Site) -> None:
    """Make the site's checks due now, along with its accounts and jobs."""
    work.schedule_now(Health.objects.filter(site=site))
    work.schedule_now(Survey.objects.filter(site=site))
    schedule_work(site)


def schedule_work(site: Site) -> None:
    work.schedule_now(Provisioning.objects.filter(site=site))
    work.schedule_now(JobQueue.objects.filter(site=site))
    work.schedule_now(KeyChange.objects.filter(site=site))


def _rediscover(site: Site, before: Site | None) -> None:
    """A new preamble may need other paths and variables. The site's next check starts the search."""
    Discovery.objects.filter(site=site).update(changed_at=None)  # The edit may have removed an obstacle.
    if site.adapter and site.preamble.split() != (before.preamble.split() if before else []):
        Discovery.objects.update_or_create(
            site=site, defaults={"state": Discovery.State.EXAMINING, "tries": 0}
        )


def _forget_agent(site: Site) -> None:
    """Clear the pause, caps and errors that the agent last reported, since no reply will ever lift them."""
    Provisioning.objects.filter(site=site).update(
        policy={},
        error="",
        failures=0,
        waiting_since=None,
        told_of_revocation=False,
        plan=[],
        preflight=[],
        preflight_due_at=None,
    )
