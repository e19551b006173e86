"""Accounts that should be closed, and that their site has yet to close."""

import dataclasses
from collections.abc import Iterable

from django.db.models import Count, Exists, OuterRef, QuerySet

from testbed.models import Site, SiteAccount, SiteClosure
from testbed.provisioning import desired


@dataclasses.dataclass(frozen=True)
class Overdue:
    site: Site
    count: int
    why: str

    @property
    def title(self) -> str:
        what = "account that should be closed is" if self.count == 1 else "accounts that should be closed are"
        return f"{self.count:,} {what} still open on {self.site}"


def still_open(*sites: Site) -> QuerySet[SiteAccount]:
    accounts = SiteAccount.objects.filter(site__in=sites, state__in=SiteAccount.OPEN).exclude(uid=None)
    is_closed = Exists(SiteClosure.objects.filter(site=OuterRef("site"), reopened_at=None))
    return accounts.filter(is_closed | ~desired.holder_is_entitled())


def overdue(sites: Iterable[Site]) -> list[Overdue]:
    """The sites that have such accounts, apart from working automatic sites, which close them at once."""
    stuck = {site: why for site in sites if not site.is_judge_only and (why := why_delayed(site))}
    counts = dict(still_open(*stuck).order_by().values_list("site").annotate(Count("pk")))
    return [Overdue(site, counts[site.pk], why) for site, why in stuck.items() if site.pk in counts]


def why_delayed(site: Site) -> str:
    """Why changes don't reach the site at once, for its administrators. Empty if they do."""
    status = site.provisioning
    if not site.enabled:
        return "The site is disabled, so the portal doesn't contact it."
    if not (site.host_key or site.is_manual):
        return "Its host key has yet to be confirmed."
    if status.error:
        return status.error
    if site.is_manual:
        return "Its administrator has to run the agent by hand."
    if site.mode == Site.Mode.APPROVE and not (
        status.plan_digest and status.approved_digest == status.plan_digest
    ):
        return "The plan has to be approved."
    return ""
