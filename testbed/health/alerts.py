"""Confirms changes in health, keeps them as incidents, and tells people once."""

import dataclasses
from datetime import datetime

from django.utils import timezone

from accounts.core import mail
from accounts.people import roles
from testbed.health import webhooks
from testbed.models import Health
from testbed.models.health import State

SEVERITY: list[str] = [State.OK, State.WARNING, State.DOWN]


@dataclasses.dataclass(frozen=True)
class Observation:
    state: str
    failing: frozenset[str]
    at: datetime | None

    @classmethod
    def of(cls, health: Health) -> "Observation":
        return cls(health.seen, frozenset(check["name"] for check in health.problems), health.checked_at)


def alert_if_changed(health: Health, before: Observation) -> None:
    """Call in the transaction that records a check, so that an alert is neither lost nor doubled."""
    now = Observation.of(health)
    if before.state not in SEVERITY or not _confirm(health, before, now):
        return
    # Maintenance only postpones an alert: a fault that outlasts the window is reported when it ends.
    if health.maintenance_until:
        return
    reported = set(health.alerted_checks) & (before.failing | now.failing)
    has_new_warning = now.state == State.WARNING and (before.failing & now.failing) - reported
    if now.state != health.alerted_state or has_new_warning:
        _send(health)
        reported = set(now.failing)
    health.alerted_state, health.alerted_checks = now.state, sorted(reported)
    health.save(update_fields=["alerted_state", "alerted_checks"])


def _confirm(health: Health, before: Observation, now: Observation) -> bool:
    """Update the incident once two checks in a row agree. Return whether the latest check matches it."""
    incident = health.site.incidents.filter(ended_at=None).first()
    confirmed = incident.state if incident else State.OK
    if sorted([confirmed, before.state, now.state], key=SEVERITY.index)[1] != now.state:
        return False
    if now.state != confirmed:
        since = before.at or timezone.now()
        health.site.incidents.filter(ended_at=None).update(ended_at=since)
        if now.state != State.OK:
            health.site.incidents.create(state=now.state, detail=health.detail, started_at=since)
    return True


def _send(health: Health) -> None:
    site = health.site
    if health.seen == State.DOWN:
        subject, effect = f"{site} is down", "Its ranked runs wait until it recovers. No entry is lost."
    elif health.seen == State.OK:
        subject, effect = f"{site} has recovered", "Every check passes again."
    elif health.alerted_state == State.DOWN:
        subject, effect = f"{site} has recovered, with a warning", "It takes ranked runs again."
    else:
        subject, effect = f"{site} has a warning", "It still takes ranked runs."
    problems = [
        f"{check['name']}: {check['seen']}\nWhat to try: {check['advice']}" for check in health.problems
    ]
    checked = f"Checked at {health.checked_at:%H:%M:%S UTC on %d %b %Y}."
    body = "\n\n".join([*problems, effect, f"{checked}\n{mail.link(site.get_absolute_url())}"])
    people = [*roles.organisers(), *site.administrators.filter(is_active=True)]
    mail.send((person.email for person in people), subject, f"{body}\n")
    webhooks.announce(site, f"{subject}.\n\n{body}")
