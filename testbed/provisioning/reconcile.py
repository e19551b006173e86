"""Sends a site its whole desired state in one call, as far as the site's mode lets the portal act alone."""

from django.conf import settings
from django.db import transaction

from accounts import audit, work
from accounts.errors import Refused
from accounts.models import Installation, Person
from testbed import link, ssh
from testbed.models import Provisioning, Site, Survey
from testbed.provisioning import agent_link, answers, desired, naming, replies, teardown
from testbed.provisioning.replies import AgentError

MAX_RETRY_SECONDS = 60
PAUSED = "The site's administrator has paused the portal."


def notice_access_changes() -> None:
    revision = Installation.get().access_revision
    behind = Provisioning.objects.filter(access_revision__lt=revision)
    if behind.exists():
        with transaction.atomic():
            work.request(behind)
            behind.update(access_revision=revision)


def run(lease: work.Lease[Provisioning]) -> None:
    status, site = lease.row, lease.row.site
    if site.is_judge_only or not site.enabled or not (site.host_key or site.is_manual):
        return
    window_edge = desired.next_change(site)
    try:
        settled = _prompt_by_hand(status) if site.is_manual else _reconcile(status)
    except ssh.SshError as error:
        status.store(failures=status.failures + 1, error=replies.clean(str(error)))
        if isinstance(error, ssh.LoginRefused) and not status.policy:
            lease.again_in(link.UNWELCOME_SECONDS)
        else:
            lease.again_in(min(MAX_RETRY_SECONDS, 2 ** min(status.failures, 10)))
    else:
        if status.error:
            status.store(failures=0, error="")
            work.request(Survey.objects.filter(site=site))
        interval = settings.RECONCILE_INTERVAL_SECONDS
        lease.again_in(interval if settled else min(interval, MAX_RETRY_SECONDS))
    lease.next_due = min(filter(None, [lease.next_due, window_edge]))


@transaction.atomic
def approve(site: Site, plan_digest: str, actor: Person) -> None:
    """The agent itself checks that what it then does is the plan that this person saw."""
    rows = Provisioning.objects.filter(site=site, plan_digest=plan_digest, newer_generation=None)
    if not (plan_digest and site.mode == Site.Mode.APPROVE and rows.update(approved_digest=plan_digest)):
        raise Refused("The plan has changed since you opened it. Read it again.")
    audit.record(actor, "site.plan_approved", f"{site} {plan_digest[:12]}")
    work.request(rows)


@transaction.atomic
def overrule_site(site: Site, actor: Person) -> None:
    """Carry on from the portal's records, though the site has seen newer ones."""
    status = Provisioning.objects.get(site=site)
    if status.newer_generation is None:
        raise Refused(f"{site} is not ahead of the portal.")
    generation = max(status.generation, status.newer_generation)
    status.store(generation=generation, desired_digest="", newer_generation=None, error="", failures=0)
    audit.record(actor, "site.overruled", f"{site} generation {generation}")
    work.request(Provisioning.objects.filter(site=site))


def generation_for(status: Provisioning, wanted: desired.Desired) -> int:
    if (digest := wanted.digest) != status.desired_digest:
        status.store(generation=status.generation + 1, desired_digest=digest)
    return status.generation


def _reconcile(status: Provisioning) -> bool:
    """Return whether there is nothing that an early second try might mend."""
    site = status.site
    is_routine = status.policy and not status.error and status.newer_generation is None
    greeted = not is_routine or site.teardowns.filter(finished_at=None).exists()
    greeted = greeted or desired.lacks_process_cap(status)
    if greeted:
        _greet(status)
    try:
        teardown.run_waiting(status)
        naming.name_newcomers(status)
        wanted = desired.state(status)
        if wanted.digest != status.desired_digest and not greeted:
            # Otherwise a restored portal could count its way past the site's generation unnoticed.
            _greet(status)
        return _send(status, wanted)
    except AgentError as error:
        if error.code == "stale" and error.generation is not None:
            answers.behind(status, error.generation)
            raise AgentError("stale", answers.BEHIND) from error
        if error.code == "paused":
            _greet(status)
        raise


def _greet(status: Provisioning) -> None:
    answers.hello(status, agent_link.ask(status.site, "hello", replies.Hello))
    if status.policy["paused"]:
        raise AgentError("paused", PAUSED)
    status.refresh_from_db(fields=["newer_generation"])
    if status.newer_generation is not None:
        if "plan" in status.policy["verbs"]:  # Shows the person what carrying on would undo.
            wanted = desired.state(status)
            generation = max(status.generation, status.newer_generation) + 1
            answers.planned(status, wanted.digests, _ask(status, "plan", wanted, generation))
        raise AgentError("stale", answers.BEHIND)


def _send(status: Provisioning, wanted: desired.Desired) -> bool:
    generation, expected = generation_for(status, wanted), None
    may_apply = "apply" in status.policy["verbs"]
    if status.site.mode == Site.Mode.APPROVE or not may_apply:
        plan = _ask(status, "plan", wanted, generation)
        is_news = any(change["action"] not in answers.PASSING_ACTIONS for change in plan.changes)
        if not may_apply or (is_news and plan.plan_digest != status.approved_digest):
            answers.planned(status, wanted.digests, plan)
            if not may_apply:
                raise AgentError(
                    "forbidden", "The site's policy lets the portal plan changes, not apply them."
                )
            answers.wait_for_a_person(status)
            return True
        expected = plan.plan_digest
    reply = _ask(status, "apply", wanted, generation, expected)
    answers.applied(status, wanted.digests, wanted.closures, reply)
    return not any(answer["state"] == "failed" for answer in reply.accounts.values())


def _ask(
    status: Provisioning, verb: str, wanted: desired.Desired, generation: int, expected: str | None = None
) -> replies.Outcome:
    return agent_link.ask(
        status.site,
        verb,
        replies.Outcome,
        seconds=60 + len(wanted.accounts) / 4,
        generation=generation,
        expect_plan=expected,
        **wanted.fields,
    )


def _prompt_by_hand(status: Provisioning) -> bool:
    if status.newer_generation is not None:
        raise AgentError("stale", answers.BEHIND)
    if status.policy:
        naming.name_newcomers(status)
        wanted = desired.state(status)
        answered = dict(status.site.accounts.values_list("name", "answered_digest"))
        is_behind = any(wanted.digests.get(name) != digest for name, digest in answered.items())
        if is_behind or status.site.teardowns.filter(finished_at=None).exists():
            answers.wait_for_a_person(status)
        elif status.waiting_since:  # The change was taken back.
            status.store(waiting_since=None, told_of_revocation=False)
    return True
