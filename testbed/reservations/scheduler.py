"""Turns bookings into a site's Slurm reservations, by sending its agent the whole list."""

from typing import Any

from django.db.models import F

from accounts import work
from accounts.models import Registration
from testbed import ssh
from testbed.models import Provisioning, Site, SiteAccount
from testbed.models.reservations import Hold, SiteCalendar
from testbed.provisioning import agent_link, answers, replies
from testbed.reservations import capacity

AGAIN_SECONDS = 60  # Also how soon a change of members, or a reservation deleted by hand, is put right.
MAX_SENT = 1000  # The most that an agent takes.


def why_advisory(site: Site) -> str:
    """Empty if the site's scheduler can be asked for a reservation."""
    if reason := _ruled_out(site):
        return reason
    policy = site.provisioning.policy
    if policy.get("max_reserved_nodes") is None:
        return "The site's agent is too old to make reservations, or has not answered yet."
    if "reserve" not in policy["verbs"] or not policy["max_reserved_nodes"]:
        return "The site's policy allows no reservations."
    return ""


def run(lease: work.Lease[SiteCalendar]) -> None:
    calendar = lease.row
    site, row = calendar.site, SiteCalendar.objects.filter(pk=calendar.pk)
    live = site.holds.live().select_related("booking").order_by("booking__starts_at", "pk")
    holds = list(live[:MAX_SENT])
    if holds or calendar.has_reservations:
        lease.again_in(AGAIN_SECONDS)
    try:
        _reconcile(calendar, holds)
    except ssh.SshError as error:
        row.update(error=replies.clean(str(error)))
        # One that was made is presumably still there.
        _advise(
            [hold for hold in holds if not hold.reservation], "The site could not be asked to reserve it."
        )
    else:
        row.update(error="")


def _ruled_out(site: Site) -> str:
    if site.scheduler != Site.Scheduler.SLURM:
        return "Only Slurm sites make reservations."
    if name := capacity.calendar_of(site).named_reservation:
        return f"All teams share the site's own reservation, {name}."
    if site.is_judge_only or site.mode != Site.Mode.AUTOMATIC:
        return "The portal doesn't change this site by itself."
    return ""


def _reconcile(calendar: SiteCalendar, holds: list[Hold]) -> None:
    site = calendar.site
    can_ask = site.enabled and site.host_key and not (site.is_judge_only or site.is_manual)
    if can_ask and holds and not _ruled_out(site):  # The policy may have changed.
        answers.hello(site.provisioning, agent_link.ask(site, "hello", replies.Hello))
    if reason := why_advisory(site):
        _advise(holds, reason)
        holds = []
    if not (can_ask and (holds or calendar.has_reservations)):
        return
    if Provisioning.objects.filter(site=site).exclude(newer_generation=None).exists():
        raise replies.AgentError("stale", answers.BEHIND)
    row = SiteCalendar.objects.filter(pk=calendar.pk)
    row.update(generation=F("generation") + 1, has_reservations=True)
    try:
        reply = agent_link.ask(
            site,
            "reserve",
            replies.Reserved,
            seconds=90 + len(holds),
            generation=row.get().generation,
            reservations=_wishes(site, holds),
        )
    except replies.AgentError as error:
        if error.code == "stale" and error.generation is not None:  # A restored portal: its calendar rules.
            row.update(generation=error.generation)
            work.request(row)
        if error.code == "forbidden":  # Only the site's administrator can delete them now.
            row.update(has_reservations=False)
        raise
    row.update(has_reservations=bool(reply.held))
    for hold in holds:
        answer = reply.reservations.get(str(hold.booking_id))
        if answer and answer["name"]:
            made = {"state": Hold.State.RESERVED, "reservation": answer["name"], "message": ""}
            Hold.objects.filter(pk=hold.pk).update(**made)
        else:
            _advise([hold], answer["message"] if answer else "The site didn't answer for it.")


def _wishes(site: Site, holds: list[Hold]) -> list[dict[str, Any]]:
    accounts = site.accounts.filter(
        state__in=SiteAccount.OPEN,
        person__registrations__team__in={hold.booking.team_id for hold in holds},
        person__registrations__state=Registration.State.APPROVED,
    )
    names: dict[int, list[str]] = {}
    for team, name in accounts.exclude(uid=None).values_list("person__registrations__team", "name"):
        names.setdefault(team, []).append(name)
    return [
        {
            "id": hold.booking_id,
            "start": int(hold.booking.starts_at.timestamp()),
            "end": int(hold.booking.ends_at.timestamp()),
            "nodes": hold.nodes,
            "partition": site.queue.partition(",")[0],
            "accounts": names.get(hold.booking.team_id, []),
        }
        for hold in holds
    ]


def _advise(holds: list[Hold], reason: str) -> None:
    rows = Hold.objects.filter(pk__in=[hold.pk for hold in holds])
    rows.update(state=Hold.State.ADVISORY, reservation="", message=reason)
