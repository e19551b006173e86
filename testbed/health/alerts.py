"""Confirms changes in health, keeps them as incidents, and tells people once."""

import dataclasses
from datetime import datetime

from django.db.models import Q
from django.utils import timezone

from accounts import mail
from accounts.models import Person
from testbed.health import webhooks
from testbed.models import Health
from testbed.models.health import State

SEVERITY: list[str] = [State.OK, State.WARNING, State.DOWN]


@dataclasses.dataclass(frozen=True)
class Sighting:
    state: str
    failing: frozenset[str]
    at: datetime | None

    @classmethod
    def of(cls, health: Health) -> "Sighting":
        return cls(health.seen, frozenset(check["name"] for check in health.problems), health.checked_at)


def consider(health: Health, before: Sighting) -> None:
    """Call in the transaction that records a check, so that an alert is neither lost nor doubled."""
    now = Sighting.of(health)
    if before.state not in SEVERITY or not _confirm(health, before, now):
        return
    # What is muted is only put off: a fault that outlasts the window is reported then.
    if health.site.maintenance_windows.current().exists():
        return
    told = set(health.alerted_checks) & (before.failing | now.failing)
    has_new_warning = now.state == State.WARNING and (before.failing & now.failing) - told
    if now.state != health.alerted_state or has_new_warning:
        _send(health)
        told = set(now.failing)
    health.alerted_state, health.alerted_checks = now.state, sorted(told)
    health.save(update_fields=["alerted_state", "alerted_checks"])


def _confirm(health: Health, before: Sighting, now: Sighting) -> bool:
    """Whether the latest check shows the confirmed state. That moves only as far as two in a row agree."""
    incident = health.site.incidents.filter(ended_at=None).first()
    standing = incident.state if incident else State.OK
    if sorted([standing, before.state, now.state], key=SEVERITY.index)[1] != now.state:
        return False
    if now.state != standing:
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
    people = Person.objects.filter(Q(is_organiser=True) | Q(administered_sites=site), is_active=True)
    mail.send(people.values_list("email", flat=True), subject, f"{body}\n")
    webhooks.announce(site, f"{subject}.\n\n{body}")
