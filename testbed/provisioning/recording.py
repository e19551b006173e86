"""Records what the agent said of a site and its accounts, whether it came by SSH or was uploaded."""

from collections.abc import Collection, Iterable
from datetime import timedelta

from django.db import transaction
from django.db.models import QuerySet
from django.urls import reverse
from django.utils import timezone

from accounts.core import audit, bulk, mail, work
from accounts.people import roles
from testbed.models import JobQueue, Provisioning, Repair, Site, SiteAccount, Survey
from testbed.provisioning import replies, revocations

KEPT_REPAIRS = 200
# Sites can share a machine or a file server, so self-tests wait until the other sites have their accounts.
SELFTEST_DELAY = timedelta(seconds=5)
# These only finish a suspension that is already in place, so the agent leaves them out of a plan's digest.
PASSING_ACTIONS = ("cancel_jobs", "end_processes")
FIELDS = ("state", "uid", "message", "subject_conflicts", "unverified", "answered_digest")
Changed = tuple[int, dict[str, object], bool]  # An account, its new values, and if it is newly ready.
BEHIND = (
    "The site has accepted newer changes than the portal knows of, as after restoring a backup. "
    "Nothing is applied until a person confirms."
)


def hello(status: Provisioning, reply: replies.Hello) -> bool:
    """Return whether the site's policy has changed."""
    policy = reply.policy.model_dump(mode="json")
    changed: bool = policy != status.policy
    if changed or reply.agent_version != status.agent_version:
        status.store(policy=policy, agent_version=reply.agent_version, quiet_due_at=None)
        # A pause or a cap may have been lifted.
        work.schedule_now(JobQueue.objects.filter(site=status.site_id))
    if status.newer_generation not in (None, reply.generation):  # The site has moved on, or was reset.
        rows = Provisioning.objects.filter(pk=status.pk).exclude(newer_generation=None)
        rows.update(newer_generation=reply.generation)
    behind(status, reply.generation, strictly=True)
    return changed


def behind(status: Provisioning, generation: int, *, strictly: bool = False) -> None:
    """Stop applying, since the site is ahead. With `strictly`, only if its generation is above ours."""
    rows = Provisioning.objects.filter(pk=status.pk, newer_generation=None)
    rows = rows.filter(generation__lt=generation) if strictly else rows
    if rows.exists():
        with transaction.atomic():
            if rows.update(newer_generation=generation, error=BEHIND):
                audit.record(None, "site.found_ahead", f"{status.site} generation {generation}")
                _mail_administrators(
                    status.site, f"{status.site} is ahead of the portal", BEHIND, organisers_too=True
                )
                work.schedule_now(Provisioning.objects.filter(pk=status.pk))
        status.refresh_from_db(fields=["newer_generation", "error"])


def planned(status: Provisioning, digests: dict[str, str], reply: replies.Outcome) -> None:
    """Record a plan. Its report on an account is already true only if it has no change for that account."""
    changing = {change["account"] for change in reply.changes}
    _record_accounts(status.site, digests, reply, pending=changing)
    status.store(plan=reply.changes, plan_digest=reply.plan_digest, unlisted=reply.unlisted)


def applied(
    status: Provisioning, digests: dict[str, str], closures: list[int], reply: replies.Outcome
) -> None:
    site, now = status.site, timezone.now()
    if any(change["action"] == "create_account" for change in reply.changes):
        status.store(quiet_due_at=None)
    _record_accounts(site, digests, reply)
    with transaction.atomic():
        _record_repairs(site, reply)
        states = (reply.accounts[name]["state"] if name in reply.accounts else "" for name in digests)
        if closures and all(state in ("suspended", "conflict") for state in states):
            site.closures.filter(pk__in=closures, confirmed_at=None).update(confirmed_at=now)
        status.store(
            reconciled_at=now,
            agent_version=reply.agent_version,
            record_host=reply.record_host,
            unlisted=reply.unlisted,
            waiting_since=None,
            told_of_revocation=False,
            plan=[],
            plan_digest="",
            approved_digest="",
        )


@transaction.atomic
def wait_for_a_person(status: Provisioning) -> None:
    """Mail the administrators when changes begin to wait, and once more if a revocation is among them."""
    site, row = status.site, Provisioning.objects.filter(pk=status.pk)
    has_begun = row.filter(waiting_since=None).update(waiting_since=timezone.now())
    if revocations.still_open(site).exists() and row.filter(told_of_revocation=False).update(
        told_of_revocation=True
    ):
        act = "the agent is run by hand" if site.is_manual else "the plan is approved"
        news = f"Someone whose access has ended can still log in to {site}, until {act}."
        _mail_administrators(site, f"A revocation is waiting on {site}", news, organisers_too=True)
    elif has_begun:
        news = "Changes to accounts are waiting for you. Until you act, nobody gains or loses access there."
        _mail_administrators(site, f"Changes are waiting on {site}", news)


def schedule_selftests(site: Site, accounts: QuerySet[SiteAccount]) -> None:
    now = timezone.now()
    if accounts.filter(state=SiteAccount.State.READY).update(selftest_due_at=now + SELFTEST_DELAY):
        surveys = Survey.objects.filter(site=site)
        if not surveys.filter(due_at__gt=now, lease_holder=None).update(due_at=now + SELFTEST_DELAY):
            work.schedule_now(surveys)


def _mail_administrators(site: Site, subject: str, news: str, *, organisers_too: bool = False) -> None:
    people = list(site.administrators.filter(is_active=True))
    if organisers_too or not people:
        people += roles.organisers()
    link = mail.link(reverse("site-plan", args=[site.name]))
    mail.send((person.email for person in people), subject, f"{news}\n\n{link}\n")


def _record_accounts(
    site: Site, digests: dict[str, str], reply: replies.Outcome, pending: Collection[str] = ()
) -> None:
    """Saves in batches, since closing a site changes thousands. The next reply repairs an interruption."""
    changed: list[Changed] = []
    # Plain rows: building 3,000 model objects would take longer than the agent does.
    for key, name, *before in list(site.accounts.order_by().values_list("pk", "name", *FIELDS)):
        answer = reply.accounts.get(name)
        if name not in digests:
            continue
        if answer is None or name in pending:
            after = [*before[:-1], ""]
        else:
            after = [
                answer["state"],
                answer["uid"],
                " ".join(answer["messages"])[: replies.MAX_TEXT],
                "\n".join(answer["subject_conflicts"]),
                "\n".join(answer["unverified"]),
                digests[name],
            ]
        if after != before:
            values = dict(zip(FIELDS, after, strict=True))
            if after[0] != SiteAccount.State.READY:
                values |= {"selftest_due_at": None, "processes": None}
            if after[0] == SiteAccount.State.FAILED:  # An earlier self-test's result no longer applies.
                values["selftest_ok"] = None
            changed.append((key, values, after[0] == SiteAccount.State.READY and after[:2] != before[:2]))
    save_accounts(site, changed)


def save_accounts(site: Site, changed: list[Changed]) -> None:
    bulk.in_batches(changed, lambda batch: _save_batch(site, batch))


def _save_batch(site: Site, changed: Iterable[Changed]) -> None:
    newly_ready = []
    for key, values, is_newly_ready in changed:
        SiteAccount.objects.filter(pk=key).update(**values)
        if is_newly_ready:
            newly_ready.append(key)
    if newly_ready:
        schedule_selftests(site, site.accounts.filter(pk__in=newly_ready).exclude(selftest_ok=True))


def _record_repairs(site: Site, reply: replies.Outcome) -> None:
    drift = [change for change in reply.changes if change["drift"]]
    repaired = [c for c in drift if c["account"] in reply.accounts]
    repaired = [c for c in repaired if reply.accounts[c["account"]]["state"] != "failed"][-KEPT_REPAIRS:]
    if repaired:
        Repair.objects.bulk_create(
            Repair(site=site, account=c["account"], action=c["action"], detail=c["detail"]) for c in repaired
        )
        schedule_selftests(
            site, site.accounts.filter(name__in={c["account"] for c in repaired}, selftest_ok=False)
        )
        old = site.repairs.values_list("pk", flat=True)[KEPT_REPAIRS:]
        Repair.objects.filter(pk__in=list(old)).delete()
