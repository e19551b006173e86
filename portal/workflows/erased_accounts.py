"""The sites' side of erasure. An account's name spells its owner's, but is needed while it exists."""

import re
from typing import Any

from django.db import models, transaction
from django.db.models import QuerySet

from accounts import relations, scrubbing
from accounts.models import Person
from accounts.scrubbing import Scrub
from testbed.models import Job, Provisioning, Repair, Site, SiteAccount, Teardown
from testbed.provisioning import naming, teardown

# These say how things are on a site now, so the portal can't work with them scrubbed.
LIVE_ON_SITES = (Job, Provisioning, Site, SiteAccount)


def ask_sites_to_delete(person: Person, actor: Person) -> None:
    person.site_accounts.filter(uid=None, state=SiteAccount.State.CONFLICT).delete()  # Never made.
    # A site may take long to answer, and these can quote a certificate's subject.
    person.site_accounts.update(message="", subject_conflicts="", selftest_steps=[], processes=None)
    for account in person.site_accounts.select_related("site__provisioning"):
        account.site.repairs.filter(account=account.name).delete()
        teardown.request(account.site, [account.name], actor)


@transaction.atomic
def forget_names(person: Person) -> None:
    """Call it once no site has an account of theirs."""
    names = _names(person.account_stem)
    scrub = scrubbing.scrubber(names)
    Repair.objects.filter(account__in=names).delete()
    for status in Provisioning.objects.select_for_update().order_by("pk"):
        plan = [change for change in status.plan if change.get("account") not in names]
        if (plan, scrub(status.error)) != (status.plan, status.error):
            status.store(plan=plan, error=scrub(status.error))
    for _, rows in relations.pointing_at(Site.objects.all()):
        if rows.model not in LIVE_ON_SITES:
            for name in names:
                _scrub_rows(rows, name, scrub)
    scrubbing.forget_mail(person.email, scrub)
    Person.objects.filter(pk=person.pk).update(account_stem="")


def _names(stem: str) -> set[str]:
    """Under today's prefixes, and under earlier ones: each account that is gone went by a teardown."""
    prefixes = {policy.get("prefix") for policy in Provisioning.objects.values_list("policy", flat=True)}
    names = {(prefix + stem)[: naming.MAX_NAME] for prefix in prefixes if prefix}
    theirs = re.compile(rf".*[^a-z0-9]{re.escape(stem)}(-\d+)?")
    for asked in Teardown.objects.values_list("names", flat=True):
        names.update(filter(theirs.fullmatch, asked))
    return names - set(SiteAccount.objects.filter(name__in=names).values_list("name", flat=True))


def _scrub_rows(rows: QuerySet[Any], name: str, scrub: Scrub) -> None:
    for field in rows.model._meta.concrete_fields:
        if isinstance(field, models.CharField | models.TextField | models.JSONField):
            for key, value in rows.filter(**{f"{field.name}__icontains": name}).values_list("pk", field.name):
                rows.model._base_manager.filter(pk=key).update(**{field.name: _scrub_value(scrub, value)})


def _scrub_value(scrub: Scrub, value: Any) -> Any:
    if isinstance(value, dict):
        return {scrub(key): _scrub_value(scrub, one) for key, one in value.items()}
    if isinstance(value, list):
        return [_scrub_value(scrub, one) for one in value]
    return scrub(value) if isinstance(value, str) else value
