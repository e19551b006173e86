"""Turns bookings into a site's Slurm reservations, by sending its agent the whole list."""

from typing import Any

from django.db.models import F

from accounts.core import work
from accounts.models import Registration
from testbed import ssh
from testbed.bookings import capacity
from testbed.connection import queries
from testbed.models import Provisioning, Site, SiteAccount
from testbed.models.bookings import Reservation, SiteCalendar
from testbed.provisioning import agent_client, recording, replies
from testbed.schedulers.registry import ADAPTERS

INTERVAL_SECONDS = 60  # Also how soon a change of members, or a reservation deleted by hand, is put right.
MAX_SENT = 1000  # The most that an agent takes.


def why_advisory(site: Site) -> str:
    """Empty if the site's scheduler can be asked for a reservation."""
    if reason := _why_unsupported(site):
        return reason
    policy = site.provisioning.policy
    if not policy:
        return "The site's agent has not answered yet."
    if not policy.get("max_reserved_nodes") or "reserve" not in policy["verbs"]:
        return "The site's policy allows no reservations."
    return ""


def run(lease: work.Lease[SiteCalendar]) -> None:
    calendar = lease.row
    site, row = calendar.site, SiteCalendar.objects.filter(pk=calendar.pk)
    live = site.reservations.live().select_related("booking").order_by("booking__starts_at", "pk")
    reservations = list(live[:MAX_SENT])
    if reservations or calendar.has_reservations:
        lease.again_in(INTERVAL_SECONDS)
    if not _has_turn(calendar, reservations):
        lease.again_in(queries.RETRY_SECONDS)
        return
    try:
        _reconcile(calendar, reservations)
    except ssh.SshError as error:
        row.update(error=replies.clean(str(error)))
        # A reservation that was already made is presumably still there.
        _mark_advisory(
            [each for each in reservations if not each.name], "The site could not be asked to reserve it."
        )
    else:
        row.update(error="")


def _has_turn(calendar: SiteCalendar, reservations: list[Reservation]) -> bool:
    """The agent lists the reservations once, and once more if it fails to make any."""
    if not (calendar.has_reservations or (reservations and not why_advisory(calendar.site))):
        return True
    states = {each.state for each in reservations}
    cost = 1 if states <= {Reservation.State.RESERVED} else 2
    is_new = Reservation.State.PENDING in states
    return queries.take(calendar.site, queries.Purpose.BOOKINGS, cost, urgent=is_new)


def _why_unsupported(site: Site) -> str:
    if not (site.adapter and site.adapter.agent_makes_reservations):
        able = " and ".join(each.label for each in ADAPTERS.values() if each.agent_makes_reservations)
        return f"Only {able} sites make reservations."
    if name := capacity.calendar_of(site).named_reservation:
        return f"All teams share the site's own reservation, {name}."
    if site.is_judge_only or site.mode != Site.Mode.AUTOMATIC:
        return "The portal doesn't change this site by itself."
    return ""


def _reconcile(calendar: SiteCalendar, reservations: list[Reservation]) -> None:
    site = calendar.site
    can_ask = site.enabled and site.host_key and not (site.is_judge_only or site.is_manual)
    if can_ask and reservations and not _why_unsupported(site):  # The policy may have changed.
        recording.hello(site.provisioning, agent_client.ask(site, "hello", replies.Hello))
    if reason := why_advisory(site):
        _mark_advisory(reservations, reason)
        reservations = []
    if not (can_ask and (reservations or calendar.has_reservations)):
        return
    if Provisioning.objects.filter(site=site).exclude(newer_generation=None).exists():
        raise replies.AgentError("stale", recording.BEHIND)
    row = SiteCalendar.objects.filter(pk=calendar.pk)
    row.update(generation=F("generation") + 1, has_reservations=True)
    try:
        reply = agent_client.ask(
            site,
            "reserve",
            replies.Reserved,
            seconds=90 + len(reservations),
            generation=row.get().generation,
            reservations=_request_items(site, reservations),
        )
    except replies.AgentError as error:
        if error.code == "stale" and error.generation is not None:  # The portal was restored, and still wins.
            row.update(generation=error.generation)
            work.schedule_now(row)
        if error.code == "forbidden":  # Only the site's administrator can delete them now.
            row.update(has_reservations=False)
        raise
    row.update(has_reservations=bool(reply.held))
    for reservation in reservations:
        answer = reply.reservations.get(str(reservation.booking_id))
        if answer and answer["name"]:
            made = {"state": Reservation.State.RESERVED, "name": answer["name"], "message": ""}
            Reservation.objects.filter(pk=reservation.pk).update(**made)
        else:
            _mark_advisory([reservation], answer["message"] if answer else "The site didn't answer for it.")


def _request_items(site: Site, reservations: list[Reservation]) -> list[dict[str, Any]]:
    accounts = site.accounts.filter(
        state__in=SiteAccount.OPEN,
        person__registrations__team__in={each.booking.team_id for each in reservations},
        person__registrations__state=Registration.State.APPROVED,
    )
    names: dict[int, list[str]] = {}
    for team, name in accounts.exclude(uid=None).values_list("person__registrations__team", "name"):
        names.setdefault(team, []).append(name)
    return [
        {
            "id": reservation.booking_id,
            "start": int(reservation.booking.starts_at.timestamp()),
            "end": int(reservation.booking.ends_at.timestamp()),
            "nodes": reservation.nodes,
            "partition": site.queue.partition(",")[0],
            "accounts": names.get(reservation.booking.team_id, []),
        }
        for reservation in reservations
    ]


def _mark_advisory(reservations: list[Reservation], reason: str) -> None:
    rows = Reservation.objects.filter(pk__in=[each.pk for each in reservations])
    rows.update(state=Reservation.State.ADVISORY, name="", message=reason)
