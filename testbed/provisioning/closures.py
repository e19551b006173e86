"""Closing a site to all participants for a while, as for a final. Their jobs and processes are ended."""

from django.db import transaction
from django.utils import timezone

from accounts.core import audit, work
from testbed.models import Provisioning, Site, SiteClosure


@transaction.atomic
def close(site: Site, reason: str) -> SiteClosure:
    """Participants see `reason`. Closures can overlap; accounts reopen when the last one ends."""
    closure = site.closures.create(reason=reason)
    audit.record(None, "site.closed", site.name)
    work.schedule_now(Provisioning.objects.filter(site=site))
    return closure


@transaction.atomic
def reopen(closure: SiteClosure) -> None:
    if SiteClosure.objects.filter(pk=closure.pk, reopened_at=None).update(reopened_at=timezone.now()):
        audit.record(None, "site.reopened", closure.site.name)
        work.schedule_now(Provisioning.objects.filter(site=closure.site_id))


def is_in_effect(closure: SiteClosure) -> bool:
    """Whether the agent has confirmed that every account is suspended. A judge-only site has no accounts."""
    row = SiteClosure.objects.filter(pk=closure.pk, reopened_at=None).select_related("site").first()
    return row is not None and (row.confirmed_at is not None or row.site.is_judge_only)
