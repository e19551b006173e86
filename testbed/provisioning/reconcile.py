"""Sends a site's agent the whole desired state in one call, or waits for approval if the site requires it."""

from django.conf import settings
from django.db import transaction

from accounts.core import audit, work
from accounts.errors import Refused
from accounts.models import Installation, Person
from testbed import ssh
from testbed.connection import queries, site_ssh
from testbed.models import Provisioning, Site, SiteAccount, Survey
from testbed.provisioning import (
    agent_client,
    desired,
    interactive_policy,
    naming,
    recording,
    replies,
    teardown,
)
from testbed.provisioning.replies import AgentError

MAX_RETRY_SECONDS = 60
HOOK_SECONDS = 2  # What a site's hooks may take for each new account.
PAUSED = "The site's administrator has paused the portal."


class _NoTurnError(Exception):
    """The site's budget of scheduler queries is spent, and nothing is waiting to be changed."""


def notice_access_changes() -> None:
    revision = Installation.get().access_revision
    behind = Provisioning.objects.filter(access_revision__lt=revision)
    if behind.exists():
        with transaction.atomic():
            work.schedule_now(behind)
            behind.update(access_revision=revision)


def run(lease: work.Lease[Provisioning]) -> None:
    status, site = lease.row, lease.row.site
    if site.is_judge_only or not site.enabled or not (site.host_key or site.is_manual):
        return
    next_window_change = desired.next_change(site)
    try:
        settled = _notify_manual_site(status) if site.is_manual else _reconcile(status)
    except _NoTurnError:
        lease.again_in(queries.RETRY_SECONDS)
    except ssh.SshError as error:
        status.store(failures=status.failures + 1, error=replies.clean(str(error)))
        if isinstance(error, ssh.LoginRefused) and not status.policy:
            lease.again_in(site_ssh.LOGIN_REFUSED_RETRY_SECONDS)
        else:
            lease.again_in(min(MAX_RETRY_SECONDS, 2 ** min(status.failures, 10)))
    else:
        if status.error:
            status.store(failures=0, error="")
            work.schedule_now(Survey.objects.filter(site=site))
        interval = settings.RECONCILE_INTERVAL_SECONDS
        lease.again_in(interval if settled else min(interval, MAX_RETRY_SECONDS))
    lease.next_due = min(filter(None, [lease.next_due, next_window_change]))


@transaction.atomic
def approve(site: Site, plan_digest: str, actor: Person) -> None:
    """Approve a plan. The agent checks that the changes that it then makes are those that this person saw."""
    rows = Provisioning.objects.filter(site=site, plan_digest=plan_digest, newer_generation=None)
    if not (plan_digest and site.mode == Site.Mode.APPROVE and rows.update(approved_digest=plan_digest)):
        raise Refused("The plan has changed since you opened it. Read it again.")
    audit.record(actor, "site.plan_approved", f"{site} {plan_digest[:12]}")
    work.schedule_now(rows)


@transaction.atomic
def overrule_site(site: Site, actor: Person) -> None:
    """Carry on from the portal's records, though the site has seen newer ones."""
    status = Provisioning.objects.get(site=site)
    if status.newer_generation is None:
        raise Refused(f"{site} is not ahead of the portal.")
    generation = max(status.generation, status.newer_generation)
    status.store(generation=generation, desired_digest="", newer_generation=None, error="", failures=0)
    audit.record(actor, "site.overruled", f"{site} generation {generation}")
    work.schedule_now(Provisioning.objects.filter(site=site))


def generation_for(status: Provisioning, wanted: desired.DesiredState) -> int:
    if (digest := wanted.digest) != status.desired_digest:
        status.store(generation=status.generation + 1, desired_digest=digest)
    return status.generation


def _reconcile(status: Provisioning) -> bool:
    """Return False if an account failed and should be retried soon."""
    wanted = _desired_state(status) if _is_routine(status) else None
    is_approved = bool(status.approved_digest) and status.approved_digest == status.plan_digest
    is_repeat = wanted is not None and wanted.digest == status.desired_digest and not is_approved
    # Someone whose self-test was refused is waiting to hear why.
    is_repeat = is_repeat and not status.site.accounts.filter(answered_digest="", selftest_ok=False).exists()
    if is_repeat and not queries.take(status.site, queries.Purpose.ACCOUNTS, _query_cost(status.site)):
        raise _NoTurnError
    try:
        # A hello precedes each new generation, or a restored portal could overtake the site's unnoticed.
        if wanted is None or wanted.digest != status.desired_digest:
            _hello(status)
        if wanted is None:
            teardown.run_waiting(status)
        if not is_repeat:  # A revocation, above all, must not wait.
            queries.charge(status.site, _query_cost(status.site))
        return _send(status, wanted or _desired_state(status))
    except AgentError as error:
        if error.code == "stale" and error.generation is not None:
            recording.behind(status, error.generation)
            raise AgentError("stale", recording.BEHIND) from error
        if error.code == "paused":
            status.store(policy=status.policy | {"paused": True})
            raise AgentError("paused", PAUSED) from error
        raise


def _query_cost(site: Site) -> int:
    """For each request, the agent may list the nodes, and the jobs of suspended accounts."""
    if not site.adapter:
        return 0
    costs = site.adapter.query_costs
    has_suspended = site.accounts.filter(state=SiteAccount.State.SUSPENDED).exists()
    return (costs.cluster_state + costs.status * has_suspended) * (2 if site.mode == Site.Mode.APPROVE else 1)


def _is_routine(status: Provisioning) -> bool:
    """Whether the stored policy can be relied on, and no teardown is waiting."""
    if not status.policy or status.error or status.newer_generation is not None:
        return False
    if not status.policy.get("max_process_cap") and interactive_policy.process_cap_of(status.site):
        return False  # The site may have allowed the wanted cap since.
    return not status.site.teardowns.filter(finished_at=None).exists()


def _desired_state(status: Provisioning) -> desired.DesiredState:
    naming.name_newcomers(status)
    return desired.state(status)


def _hello(status: Provisioning) -> None:
    """Refresh the site's policy, and raise if the site is paused or ahead of the portal."""
    recording.hello(status, agent_client.ask(status.site, "hello", replies.Hello))
    if status.policy["paused"]:
        raise AgentError("paused", PAUSED)
    status.refresh_from_db(fields=["newer_generation"])
    if status.newer_generation is not None:
        if "plan" in status.policy["verbs"]:  # The plan shows what overruling the site would undo.
            wanted = desired.state(status)
            generation = max(status.generation, status.newer_generation) + 1
            recording.planned(status, wanted.digests, _ask(status, "plan", wanted, generation))
        raise AgentError("stale", recording.BEHIND)


def _send(status: Provisioning, wanted: desired.DesiredState) -> bool:
    generation, expected = generation_for(status, wanted), None
    may_apply = "apply" in status.policy["verbs"]
    if status.site.mode == Site.Mode.APPROVE or not may_apply:
        plan = _ask(status, "plan", wanted, generation)
        has_changes = any(change["action"] not in recording.PASSING_ACTIONS for change in plan.changes)
        if not may_apply or (has_changes and plan.plan_digest != status.approved_digest):
            recording.planned(status, wanted.digests, plan)
            if not may_apply:
                raise AgentError(
                    "forbidden", "The site's policy lets the portal plan changes, not apply them."
                )
            recording.wait_for_a_person(status)
            return True
        expected = plan.plan_digest
    reply = _ask(status, "apply", wanted, generation, expected)
    recording.applied(status, wanted.digests, wanted.closures, reply)
    return not any(answer["state"] == "failed" for answer in reply.accounts.values())


def _ask(
    status: Provisioning,
    verb: str,
    wanted: desired.DesiredState,
    generation: int,
    expected: str | None = None,
) -> replies.Outcome:
    unmade = status.site.accounts.filter(uid=None, state=SiteAccount.State.PENDING).count()
    return agent_client.ask(
        status.site,
        verb,
        replies.Outcome,
        seconds=120 + len(wanted.accounts) / 4 + HOOK_SECONDS * min(unmade, 500),
        generation=generation,
        expect_plan=expected,
        **wanted.fields,
    )


def _notify_manual_site(status: Provisioning) -> bool:
    if status.newer_generation is not None:
        raise AgentError("stale", recording.BEHIND)
    if status.policy:
        wanted = _desired_state(status)
        answered = dict(status.site.accounts.values_list("name", "answered_digest"))
        is_behind = any(wanted.digests.get(name) != digest for name, digest in answered.items())
        if is_behind or status.site.teardowns.filter(finished_at=None).exists():
            recording.wait_for_a_person(status)
        elif status.waiting_since:  # The change was taken back.
            status.store(waiting_since=None, told_of_revocation=False)
    return True
