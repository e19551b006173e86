"""Accounts that should be closed, and that their site has yet to close."""

import dataclasses
from collections.abc import Iterable

from django.db.models import QuerySet

from testbed.models import Site, SiteAccount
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


def still_open(site: Site) -> QuerySet[SiteAccount]:
    accounts = site.accounts.filter(state__in=SiteAccount.OPEN).exclude(uid=None)
    is_closed = site.closures.filter(reopened_at=None).exists()
    return accounts if is_closed else accounts.exclude(person__in=desired.entitled(site))


def overdue(sites: Iterable[Site]) -> list[Overdue]:
    """Leaves out the moment that a working, automatic site takes."""
    found = []
    for site in sites:
        if not site.is_judge_only and (why := obstacle(site)) and (count := still_open(site).count()):
            found.append(Overdue(site, count, why))
    return found


def obstacle(site: Site) -> str:
    """What keeps changes from reaching the site at once, for those who manage it."""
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
