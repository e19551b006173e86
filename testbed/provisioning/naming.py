"""The portal chooses account names: the site's prefix, then the person's stem."""

import itertools

from django.db import transaction

from accounts.core import audit, work
from accounts.errors import Refused
from accounts.models import Person
from testbed.models import Provisioning, SiteAccount
from testbed.provisioning import desired

MAX_NAME = 32


def name_newcomers(status: Provisioning) -> None:
    site, prefix = status.site, status.policy["prefix"]
    # The agent refuses a whole request for one name that it hasn't made and that lacks its prefix.
    misnamed = site.accounts.filter(uid=None).exclude(name__startswith=prefix)
    if misnamed.exists():
        misnamed.delete()
    unnamed = list(desired.entitled(site).exclude(pk__in=site.accounts.values("person")))
    if unnamed:
        taken = _taken(status)
        accounts = [SiteAccount(site=site, person=p, name=_claim_name(prefix, p, taken)) for p in unnamed]
        SiteAccount.objects.bulk_create(accounts, ignore_conflicts=True, batch_size=500)


@transaction.atomic
def rename(account: SiteAccount, actor: Person) -> None:
    """Try the next free name for an account that the site wouldn't make."""
    status = account.site.provisioning
    name = _claim_name(status.policy.get("prefix", ""), account.person, _taken(status))
    unmade = SiteAccount.objects.filter(pk=account.pk, uid=None, state=SiteAccount.State.CONFLICT)
    if not unmade.update(name=name, state=SiteAccount.State.PENDING, answered_digest="", message=""):
        raise Refused("Only an account that the site refused to make can get another name.")
    account.refresh_from_db()
    audit.record(actor, "account.renamed", account.site.name, person=account.person)
    work.schedule_now(Provisioning.objects.filter(pk=status.pk))


def _taken(status: Provisioning) -> set[str]:
    """Includes accounts that only the agent knows of, since they still have someone's files."""
    return {*status.site.accounts.values_list("name", flat=True), *status.unlisted, *status.disowned}


def _claim_name(prefix: str, person: Person, taken: set[str]) -> str:
    wanted = prefix + (person.account_stem or f"user{person.pk}")
    endings = itertools.chain([""], (f"-{number}" for number in itertools.count(2)))
    names = (wanted[: MAX_NAME - len(ending)] + ending for ending in endings)
    name = next(name for name in names if name not in taken)
    taken.add(name)
    return name
