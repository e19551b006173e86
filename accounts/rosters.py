"""Importing a roster: `plan` says what each row would do, and `apply` does it."""

import dataclasses
from collections import Counter, defaultdict
from collections.abc import Sequence

from django.core.exceptions import ValidationError
from django.db import models, transaction

from accounts import addresses, audit, invitations, registrations, roles
from accounts.errors import Refused
from accounts.models import Event, Invitation, Person, Registration, Role
from accounts.roster_reader import RosterEntry

MAX_PEOPLE = 2000  # An import is one transaction, during which SQLite takes no other write.
UNIQUE = {"student_id": "student id", "cluster_user": "cluster user name"}


class Action(models.TextChoices):
    INVITE = "invite", "Invite"
    GRANT = "grant", "Add now"
    UPDATE = "update", "Update"
    NOTHING = "nothing", "No change"
    PROBLEM = "problem", "Left out"


@dataclasses.dataclass
class Change:
    entry: RosterEntry
    role: Role
    details: dict[str, str]
    """An invitation's fields. Blank cells are left out, so they clear nothing."""
    invitation: Invitation | None
    action: Action = Action.INVITE
    note: str = ""


def plan(event: Event, entries: Sequence[RosterEntry]) -> list[Change]:
    if len(entries) > MAX_PEOPLE:
        raise Refused(f"One import takes at most {MAX_PEOPLE:,} people. Split the roster.")
    planner = _Planner(event, entries)
    return [planner.change_for(entry) for entry in entries]


@transaction.atomic
def apply(event: Event, entries: Sequence[RosterEntry], actor: Person) -> list[Change]:
    """Plan afresh, since the preview may be old, and return what was done."""
    changes = plan(event.locked(), entries)
    for change in changes:
        try:
            if change.action == Action.INVITE:  # The plan has counted the places, once for all rows.
                fields = {"email": change.entry.email, "role": change.role, **change.details}
                invitations.send(event.invitations.create(invited_by=actor, **fields))
            elif change.action == Action.GRANT:
                _, change.note = invitations.offer(
                    event, change.entry.email, change.role, actor, **change.details
                )
            elif change.action == Action.UPDATE and change.invitation:
                change.note = invitations.amend(change.invitation, actor, **change.details)
        except Refused as refusal:
            change.action, change.note = Action.PROBLEM, str(refusal)
    if done := summary(changes):
        audit.record(actor, "roster.imported", done, event=event)
    return changes


def summary(changes: Sequence[Change]) -> str:
    """Such as "3 invited, 1 updated". Nothing, if nothing changes."""
    counts = Counter(change.action for change in changes)
    words = {Action.INVITE: "invited", Action.GRANT: "added", Action.UPDATE: "updated"}
    return ", ".join(f"{counts[action]} {word}" for action, word in words.items() if counts[action])


def new_organisers(changes: Sequence[Change]) -> int:
    """Whoever imports is warned of these, since a stray word in the role column gives away the portal."""
    idle = (Action.NOTHING, Action.PROBLEM)
    return sum(change.role == Role.ORGANISER and change.action not in idle for change in changes)


class _Planner:
    """Holds what the event has, read once, and what the rows so far have taken."""

    def __init__(self, event: Event, entries: Sequence[RosterEntry]) -> None:
        self.event = event
        self.invitations = {(row.email, row.role): row for row in event.invitations.all()}
        self.registrations = {row.person.email: row for row in event.registrations.select_related("person")}
        people = Person.objects.filter(addresses.verified(), email__in=[entry.email for entry in entries])
        self.verified = set(people.values_list("email", flat=True))
        self.places = registrations.place_holders(event)
        self.sites = {name.casefold(): name for name in roles.sites().values_list("name", flat=True)}
        live = [row for row in self.invitations.values() if row.state != Invitation.State.WITHDRAWN]
        self.team_spellings = {row.team_name.casefold(): row.team_name for row in live}
        regrouped = {entry.email for entry in entries if entry.team}
        self.members: dict[str, set[str]] = defaultdict(set)
        for row in live:
            if row.email not in regrouped:
                self.members[row.team_name].add(row.email)
        holders: list[tuple[str, Invitation | Registration]] = [
            (row.email, row) for row in live if row.is_open
        ]
        holders += self.registrations.items()
        self.owners = {(name, getattr(row, name)): email for email, row in holders for name in UNIQUE}

    def change_for(self, entry: RosterEntry) -> Change:
        role = Role(entry.role or Role.PARTICIPANT)
        known = self.invitations.get((entry.email, role))
        change = Change(entry, role, self._details(entry, role), known)
        differing = [name for name, value in change.details.items() if getattr(known, name, None) != value]
        if known and (not differing or known.state == Invitation.State.WITHDRAWN):
            change.action = Action.NOTHING
            if known.state == Invitation.State.WITHDRAWN:
                change.note = "The invitation was withdrawn. Renew it under Invitations."
                return change
            if known.state == Invitation.State.OPEN and not known.is_open:
                change.note = "The link has expired. Renew it under Invitations."
        elif problem := self._problem(change):
            change.action, change.note = Action.PROBLEM, problem
            return change
        elif known:
            change.action = Action.UPDATE
            change.note = f"New {', '.join(name.replace('_', ' ') for name in differing)}."
        elif entry.email in self.verified and (role != Role.PARTICIPANT or entry.email in self.registrations):
            change.action = Action.GRANT
        if role == Role.SITE_ADMIN and "site_name" not in change.details:
            change.note = "No site is named in the team column, so add them on their site's page afterwards."
        if role == Role.PARTICIPANT:
            self.members[change.details.get("team_name", "")].add(entry.email)
            if not known:
                self.places.add(entry.email)
        return change

    def _details(self, entry: RosterEntry, role: Role) -> dict[str, str]:
        details = {"name": entry.name}
        if role == Role.PARTICIPANT:
            details |= {
                "affiliation": entry.affiliation,
                "student_id": entry.student_id,
                "cluster_user": entry.cluster_username,
                "team_name": self.team_spellings.get(entry.team.casefold(), entry.team),
            }
        elif role == Role.SITE_ADMIN:
            details["site_name"] = self.sites.get(entry.team.casefold(), "")
        return {name: value for name, value in details.items() if value}

    def _problem(self, change: Change) -> str:
        event, email, details = self.event, change.entry.email, change.details
        try:
            Invitation(email=email, role=change.role, **details).clean_fields(exclude=["event", "invited_by"])
        except ValidationError as error:
            name, messages = next(iter(error.message_dict.items()))
            return f"{name.replace('_', ' ').capitalize()}: {messages[0]}"
        if change.role != Role.PARTICIPANT:
            return ""
        for name, label in UNIQUE.items():
            if name in details and self.owners.get((name, details[name]), email) != email:
                return f"{self.owners[name, details[name]]} already has this {label}."
        team = details.get("team_name")
        if team and len(self.members[team] - {email}) >= event.max_team_size:
            return f"“{team}” is full: the largest team allowed is {event.max_team_size}."
        if change.invitation:
            return ""
        if event.has_ended:
            return f"{event} has ended."
        registration = self.registrations.get(email)
        if registration and registration.state in (Registration.State.REFUSED, Registration.State.SUSPENDED):
            return f"Their registration is {registration.state}. Change that under Participants."
        if event.max_participants and len(self.places - {email}) >= event.max_participants:
            return f"{event} is full: its limit is {event.max_participants}."
        return ""
