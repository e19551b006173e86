"""What people do with a discovery: ask for one, change a choice, and confirm."""

import hashlib

from django.db import transaction

from accounts.core import audit, work
from accounts.errors import Refused
from accounts.models import Person
from testbed.formats.findings import Choice, Findings
from testbed.health.discovery import steps
from testbed.jobs import site_scheduler
from testbed.models import Discovery, Job, Site
from testbed.sites import editing


def findings(site: Site) -> Findings:
    row = Discovery.objects.filter(site=site).first()
    return row.findings if row else Findings()


def is_open(site: Site, found: Findings) -> bool:
    """Whether there is anything to confirm."""
    return site.is_provisional or any(steps.lacking(site, found).values())


def digest(site: Site, found: Findings) -> str:
    """Of all that confirming would accept."""
    proposal = [getattr(site, name) for name in steps.SETTINGS], steps.lacking(site, found)
    return hashlib.sha256(repr(proposal).encode()).hexdigest()[:16]


@transaction.atomic
def look_again(site: Site) -> None:
    if not (site.enabled and site.host_key):
        raise Refused(f"{site} isn't contacted until it is enabled and its host key is confirmed.")
    if not (site.adapter or site_scheduler.is_unknown(site)):
        raise Refused(f"{site_scheduler.why_unusable(site)} Choose a scheduler under Edit.")
    _ask(site, Discovery.State.LOOKING, findings(site).model_copy(update={"declined": []}))


@transaction.atomic
def choose(site: Site, choice: Choice, actor: Person) -> None:
    """Try other settings. Entries wait from when those are stored until they are confirmed."""
    if not (site.adapter and Discovery.objects.filter(site=site).exists()):
        raise Refused(f"The portal has yet to look at {site}.")
    if site.jobs.filter(is_test=False, state__in=Job.ON_SITE).exists():
        raise Refused(f"{site} is running entries. Try other settings once they have ended.")
    audit.record(actor, "site.settings_chosen", site.name)
    _ask(
        site, Discovery.State.EXAMINING, findings(site).model_copy(update={"choice": choice, "obstacles": []})
    )


@transaction.atomic
def confirm(site: Site, actor: Person | None, seen: str, *, with_additions: bool = True) -> None:
    """Put the proposed settings into use. `seen` is the `digest` of those that the person was shown."""
    site = Site.objects.select_for_update().get(pk=site.pk)
    found = findings(site)
    if not is_open(site, found):
        raise Refused(f"{site} has nothing to confirm.")
    if seen != digest(site, found) or found.choice:
        raise Refused("The proposal has changed, so nothing was confirmed. Read it again.")
    offered = {setting: lines for setting, lines in steps.lacking(site, found).items() if lines}
    if not with_additions:
        found.declined += [line for lines in offered.values() for line in lines]
        Discovery.objects.filter(site=site).update(found=found.model_dump())
        offered = {}
    for setting, lines in offered.items():
        setattr(site, setting, "\n".join([*getattr(site, setting).splitlines(), *lines]))
        found.written[setting] = [*found.written.get(setting, []), *lines]
    site.is_provisional = False
    site.save(update_fields=["is_provisional", *offered])
    audit.record(actor, "site.settings_confirmed", site.name)
    if offered:
        _ask(site, Discovery.State.EXAMINING, found)
    editing.schedule_checks(site)


def confirm_when_tried(site: Site, actor: Person | None) -> bool:
    """Confirm once a job has worked with the settings. False until then. Raises Refused if none will."""
    row = Discovery.objects.select_related("site").filter(site=site).first()
    if not row:
        return False
    site, found = row.site, row.findings
    if row.state != Discovery.State.DONE:
        if row.state == Discovery.State.LOOKING and found.obstacles:
            raise Refused(found.obstacles[0].seen)
        return False
    if is_open(site, found):
        if site.is_provisional and not (row.run and row.run.leader.report):
            why = row.run.leader.fault.message if row.run else "It has several accounts, so name one."
            raise Refused(f"No job has worked on {site}. {why}")
        confirm(site, actor, digest(site, found))
    return True


def _ask(site: Site, state: str, found: Findings) -> None:
    fresh = found.model_copy(update={"failed": []}).model_dump()
    defaults = {"state": state, "found": fresh, "tries": 0, "changed_at": None}
    Discovery.objects.update_or_create(site=site, defaults=defaults)
    work.schedule_now(Discovery.objects.filter(site=site))
