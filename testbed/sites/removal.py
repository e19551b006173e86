"""Removing a site that was added by mistake. One that has been used is disabled instead."""

from django.db import transaction
from django.db.models import ProtectedError, Q
from django.db.models.deletion import Collector

from accounts.core import audit
from accounts.errors import Refused
from accounts.models import Person
from testbed.models import Job, Run, Site, SiteAccount
from testbed.models.blocks import Block
from testbed.models.bookings import SiteCalendar
from testbed.sites import rotation


def obstacles(site: Site) -> list[str]:
    """Every reason why the site can't be removed, and what to do about each."""
    found, status = [], site.provisioning
    # A change that is unanswered, or that failed, may have made its account all the same.
    unsure = Q(state=SiteAccount.State.FAILED) | Q(answered_digest="")
    names = site.accounts.filter(unsure | Q(uid__isnull=False)).values_list("name", flat=True)
    if count := len({*names, *status.unlisted, *status.disowned}):
        found.append(
            f"{count:,} account{'' if count == 1 else 's'} would be left behind there. "
            "Take the site out of its events, then use its Teardown page."
        )
    if site.jobs.filter(is_test=False).exists():
        found.append("Runs were sent there, and their results depend on it. Disable the site instead.")
    elif dependants := _dependants(site):
        found.append(
            f"It is the site of {dependants}. Choose another site there, or disable this one instead."
        )
    if site.blocks.filter(state__in=Block.LIVE).exists():
        found.append("The portal holds a block of its nodes. Wait until that has ended.")
    if (
        site.reservations.live().exists()
        or SiteCalendar.objects.filter(site=site, has_reservations=True).exists()
    ):
        found.append("Teams have booked it. Cancel their bookings, and wait until its nodes are released.")
    return found


@transaction.atomic
def remove(site: Site, actor: Person) -> None:
    """Delete the portal's records of the site. Nothing is changed on the site itself."""
    locked = Site.objects.select_for_update().filter(pk=site.pk).first()  # No account or job is added now.
    if locked is None:
        return
    if found := obstacles(locked):
        raise Refused(f"{site} can't be removed. {' '.join(found)}")
    audit.record(actor, "site.removed", site.name)
    Run.objects.filter(jobs__site=locked).delete()
    locked.delete()
    transaction.on_commit(rotation.forget_unused_keys)


def _dependants(site: Site) -> str:
    """Name the rows, in any app, whose foreign keys protect the site from deletion."""
    try:
        Collector(using="default").collect([site])
    except ProtectedError as error:
        rows = [row for row in error.protected_objects if not isinstance(row, Job)]
        named = sorted(f"the {row._meta.verbose_name} “{row}”" for row in rows[:100])
        return ", ".join(named[:3]) + (f" and {len(rows) - 3:,} more" if len(rows) > 3 else "")
    return ""
