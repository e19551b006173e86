"""The sites' side of erasure. An account's name spells its owner's, but is needed while it exists."""

import re
from collections.abc import Sequence
from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from accounts.core import compacting
from accounts.models import Person
from accounts.people import scrubbing
from portal.workflows import erased_mentions
from testbed.models import Job, Provisioning, Repair, Site, SiteAccount, Teardown
from testbed.provisioning import naming, teardown

WAIT_FOR_JOBS = timedelta(days=2)  # Bounded, since a site may never answer again.


def ask_sites_to_delete(person: Person, actor: Person) -> None:
    person.site_accounts.filter(uid=None, state=SiteAccount.State.CONFLICT).delete()  # Never made.
    # A site may take long to answer, and these can quote a certificate's subject.
    person.site_accounts.update(message="", subject_conflicts="", selftest_steps=[], processes=None)
    for account in person.site_accounts.select_related("site__provisioning"):
        account.site.repairs.filter(account=account.name).delete()
        teardown.request(account.site, [account.name], actor)


def forget_names(people: Sequence[Person]) -> None:
    """Call this once no site has the people's accounts. It skips anyone whom a running job may yet name."""
    teardowns = list(Teardown.objects.all())
    theirs = {person.pk: _names(person.account_stem, teardowns) for person in people}
    quotable = {name for one in teardowns if _precedes_a_result(one) for name in one.names}
    ready = {key: own for key, own in theirs.items() if not own & quotable}
    if not ready:
        return
    accounts = {name for own in ready.values() for name in own}
    names = erased_mentions.Names(accounts)
    with transaction.atomic():  # These rows can quote a certificate's subject too.
        Repair.objects.filter(account__in=accounts).delete()
        for status in Provisioning.objects.select_for_update().order_by("pk"):
            plan = [change for change in status.plan if change.get("account") not in accounts]
            if plan != status.plan:
                status.store(plan=plan)
    erased_mentions.forget(names)
    scrubbing.forget_mail("", names.scrub)
    with transaction.atomic():
        erased_mentions.scrub_table(Teardown, names)
        Person.objects.filter(pk__in=ready).update(account_stem="")
        compacting.request()


def _precedes_a_result(teardown: Teardown) -> bool:
    """Whether a job that began while these accounts existed has yet to say who disturbed it."""
    ended = teardown.finished_at
    if not (teardown.gone and ended and timezone.now() - ended < WAIT_FOR_JOBS):
        return False
    return Job.objects.filter(site=teardown.site_id, state__in=Job.ON_SITE, submitted_at__lt=ended).exists()


def _names(stem: str, teardowns: Sequence[Teardown]) -> set[str]:
    """The stem's account names under today's prefixes, and under earlier prefixes, which teardowns record."""
    prefixes = {policy.get("prefix") for policy in Provisioning.objects.values_list("policy", flat=True)}
    names = {(prefix + stem)[: naming.MAX_NAME] for prefix in prefixes if prefix}
    wanted = "|".join([rf".*[^a-z0-9]{re.escape(stem)}", *map(re.escape, names)])
    theirs = re.compile(rf"(?:{wanted})(-\d+)?")
    names.update(name for one in teardowns for name in one.names if theirs.fullmatch(name))
    # Someone called Judge was never given the judge's account.
    names.difference_update(*Site.objects.values_list("judge_user", "agent_user", "jump_user"))
    return names - set(SiteAccount.objects.filter(name__in=names).values_list("name", flat=True))
