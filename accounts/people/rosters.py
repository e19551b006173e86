"""Importing a roster: `plan` says what each row would do, and `apply` does it."""

import contextlib
import dataclasses
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from django.core.exceptions import ValidationError
from django.db import models, transaction

from accounts.core import audit, bulk
from accounts.errors import Refused
from accounts.formats import lookalikes
from accounts.formats.roster.records import RosterEntry
from accounts.models import Event, Invitation, Person, Registration, Role
from accounts.people import addresses, invitations, registrations, roles, teams

MAX_PEOPLE = 2000  # An import is one request.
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
    details: dict[str, Any]
    """An invitation's fields. Blank cells are left out, so they clear nothing."""
    invitation: Invitation | None
    action: Action = Action.INVITE
    note: str = ""
    why_team_omitted: str = ""
    """Why the row's team is left out of `details`."""


def plan(event: Event, entries: Sequence[RosterEntry]) -> list[Change]:
    if len(entries) > MAX_PEOPLE:
        raise Refused(f"One import takes at most {MAX_PEOPLE:,} people. Split the roster.")
    planner = _Planner(event, entries)
    return [planner.change_for(entry) for entry in entries]


def apply(event: Event, entries: Sequence[RosterEntry], actor: Person) -> list[Change]:
    """Plan afresh, since the preview may be old, and return what was done."""
    changes = plan(event, entries)
    due = [one for one in changes if one.action not in (Action.NOTHING, Action.PROBLEM)]
    bulk.in_batches(_leaving_wanted_teams(due), lambda batch: _leave_teams(event, batch, actor))
    bulk.in_batches(due, lambda batch: _save(event, batch, actor))
    if done := summary(changes):
        audit.record(actor, "roster.imported", done, event=event)
    return changes


def _leaving_wanted_teams(changes: Sequence[Change]) -> list[Invitation]:
    """People who leave a team that others will join. They move first, so that full teams can swap members."""
    wanted = {
        one.details.get("team_name")
        for one in changes
        if not one.invitation or one.invitation.team_name != one.details.get("team_name")
    }
    return [
        known
        for one in changes
        if (known := one.invitation)
        and known.team_id
        and known.team_name in wanted
        and one.details.get("team_name", known.team_name) != known.team_name
    ]


def _leave_teams(event: Event, leavers: Iterable[Invitation], actor: Person) -> None:
    event = event.locked()
    for known in leavers:
        for row in event.registrations.filter(person=known.person, team=known.team_id):
            with contextlib.suppress(Refused), transaction.atomic():  # The move itself will say why.
                teams.move(row, teams.create(event, str(row.person)), actor)
                event.invitations.filter(pk=known.pk).update(team=None)


def _save(event: Event, changes: Iterable[Change], actor: Person) -> None:
    """Apply the changes, checking again: others may have taken places, or imported the same roster."""
    event = event.locked()
    places = registrations.place_holders(event) if event.max_participants else set()
    invited = set(event.invitations.values_list("email", "role"))
    for change in changes:
        email, remark = change.entry.email, ""
        try:
            if change.action == Action.INVITE and (email, change.role) in invited:
                change.action = Action.NOTHING
            elif change.action == Action.INVITE:
                if event.max_participants and change.role == Role.PARTICIPANT:
                    if email not in places and len(places) >= event.max_participants:
                        raise Refused(f"{event} is full: its limit is {event.max_participants}.")
                    places.add(email)
                fields = {"email": email, "role": change.role, **change.details}
                invitations.send(event.invitations.create(invited_by=actor, **fields))
            elif change.action == Action.GRANT:
                _, remark = invitations.offer(event, email, change.role, actor, **change.details)
            elif change.invitation:
                remark = invitations.amend(change.invitation, actor, **change.details)
        except Refused as refusal:
            change.action, remark = Action.PROBLEM, str(refusal)
        if remark or change.action != Action.INVITE:
            change.note = f"{change.why_team_omitted} {remark}".strip()


def summary(changes: Sequence[Change]) -> str:
    """Such as "3 invited, 1 updated". Nothing, if nothing changes."""
    counts = Counter(change.action for change in changes)
    words = {Action.INVITE: "invited", Action.GRANT: "added", Action.UPDATE: "updated"}
    return ", ".join(f"{counts[action]} {word}" for action, word in words.items() if counts[action])


def new_organisers(changes: Sequence[Change]) -> int:
    """How many organisers the import makes. A stray word in the role column could give away the portal."""
    idle = (Action.NOTHING, Action.PROBLEM)
    return sum(change.role == Role.ORGANISER and change.action not in idle for change in changes)


class _Planner:
    """Plans row by row. It reads the event once, and counts the places that earlier rows have taken."""

    def __init__(self, event: Event, entries: Sequence[RosterEntry]) -> None:
        self.event = event
        self.invitations = {(row.email, row.role): row for row in event.invitations.all()}
        rows = event.registrations.select_related("person", "team")
        self.registrations = {row.person.email: row for row in rows}
        by_key = {row.team_id: row.team for row in rows}
        self.teams = {
            row.team_name: by_key[row.team_id]
            for row in self.invitations.values()
            if row.team_id and row.team_id in by_key
        }
        people = Person.objects.filter(addresses.verified(), email__in=[entry.email for entry in entries])
        self.verified = set(people.values_list("email", flat=True))
        self.places = registrations.place_holders(event)
        self.sites = {name.casefold(): name for name in roles.sites().values_list("name", flat=True)}
        live = [row for row in self.invitations.values() if row.state != Invitation.State.WITHDRAWN]
        self.team_spellings = {row.team_name.casefold(): row.team_name for row in live}
        self.team_looks = teams.names_by_appearance(event)
        placed = {(row.email, row.team_name.casefold()) for row in live}
        regrouped = {
            one.email for one in entries if one.team and (one.email, one.team.casefold()) not in placed
        }
        self.members: dict[str, set[str]] = defaultdict(set)
        for row in live:
            if row.email not in regrouped:
                self.members[row.team_name].add(row.email)
        roster_names = {team.pk: name for name, team in self.teams.items()}
        for email, member in self.registrations.items():  # Teams invite people of their own, too.
            if email not in regrouped and member.team_id in roster_names:
                self.members[roster_names[member.team_id]].add(email)
        holders: list[tuple[str, Invitation | Registration]] = [
            (row.email, row) for row in live if row.is_open
        ]
        holders += self.registrations.items()
        self.owners = {(name, getattr(row, name)): email for email, row in holders for name in UNIQUE}

    def change_for(self, entry: RosterEntry) -> Change:
        role = Role(entry.role or Role.PARTICIPANT)
        known = self.invitations.get((entry.email, role))
        change = Change(entry, role, self._details(entry, role, known), known)
        if why := self._why_cannot_move(change):
            change.why_team_omitted = f"They can't move to “{change.details.pop('team_name')}”: {why}"
        differing = [name for name, value in change.details.items() if getattr(known, name, None) != value]
        if known and (not differing or known.state == Invitation.State.WITHDRAWN):
            change.action = Action.PROBLEM if change.why_team_omitted else Action.NOTHING
            if known.state == Invitation.State.WITHDRAWN:
                change.note = "The invitation was withdrawn. Renew it under Invitations."
                return change
            if known.state == Invitation.State.OPEN and not known.is_open:
                change.note = "The link has expired. Renew it under Invitations."
        elif problem := " ".join(self._problems(change)):
            change.action, change.note = Action.PROBLEM, problem
            return change
        elif known:
            change.action = Action.UPDATE
            words = ("gradebook ids" if name == "lms_ids" else name.replace("_", " ") for name in differing)
            change.note = f"New {', '.join(words)}."
        elif entry.email in self.verified and (role != Role.PARTICIPANT or entry.email in self.registrations):
            change.action = Action.GRANT
        if role == Role.SITE_ADMIN and "site_name" not in change.details:
            change.note = "No site is named in the team column, so add them on their site's page afterwards."
        if role == Role.PARTICIPANT:
            change.note = f"{change.note} {change.why_team_omitted}".strip()
            if lookalike := self._lookalike_team(change.details.get("team_name", "")):
                change.note = (
                    f"{change.note} The team's name looks like “{lookalike}”, so it gets a number.".strip()
                )
            self.members[change.details.get("team_name", known.team_name if known else "")].add(entry.email)
            if not known:
                self.places.add(entry.email)
        return change

    def _why_cannot_move(self, change: Change) -> str:
        """Why someone who has registered can't join the row's team, if that is new, or nothing."""
        name, row = change.details.get("team_name"), self.registrations.get(change.entry.email)
        known = change.invitation
        if not (name and row) or (
            known and known.team_name == name and (known.team_id or not known.person_id)
        ):
            return ""
        target = self.teams.get(name)
        if row.team == target or (target is None and row.team.name == name):
            return ""
        if row.state in invitations.BARRED:
            return f"their registration is {row.state}."
        fixed = next((team for team in (row.team, target) if team and team.is_fixed), None)
        return f"“{fixed}” has submitted or booked nodes, so its members are fixed." if fixed else ""

    def _lookalike_team(self, name: str) -> str:
        """Another team of the event whose name looks like this one, but is spelled otherwise."""
        similar = {self.team_looks.get(look, "") for look in lookalikes.looks(name)} - {""}
        return "" if lookalikes.fold(name) in map(lookalikes.fold, similar) else min(similar, default="")

    def _details(self, entry: RosterEntry, role: Role, known: Invitation | None) -> dict[str, Any]:
        details: dict[str, Any] = {"name": entry.name}
        if role == Role.PARTICIPANT:
            details |= {
                "affiliation": entry.affiliation,
                "student_id": entry.student_id,
                "cluster_user": entry.cluster_username,
                "lms_ids": (known.lms_ids if known else {}) | entry.lms_ids,
                "team_name": self.team_spellings.get(entry.team.casefold(), entry.team),
            }
        elif role == Role.SITE_ADMIN:
            details["site_name"] = self.sites.get(entry.team.casefold(), "")
        return {name: value for name, value in details.items() if value}

    def _problems(self, change: Change) -> Iterator[str]:
        event, email, details = self.event, change.entry.email, change.details
        try:
            Invitation(email=email, role=change.role, **details).clean_fields(exclude=["event", "invited_by"])
        except ValidationError as error:
            for name, messages in error.message_dict.items():
                yield f"{name.replace('_', ' ').capitalize()}: {messages[0]}"
        if change.role != Role.PARTICIPANT:
            return
        for name, label in UNIQUE.items():
            if name in details and self.owners.get((name, details[name]), email) != email:
                yield f"{self.owners[name, details[name]]} already has this {label}."
        team = details.get("team_name")
        if team and len(self.members[team] - {email}) >= event.max_team_size:
            yield f"“{team}” is full: the largest team allowed is {event.max_team_size}."
        if change.invitation:
            return
        if event.has_ended:
            yield f"{event} has ended."
        registration = self.registrations.get(email)
        if registration and registration.state in invitations.BARRED:
            yield f"Their registration is {registration.state}. Change that under Participants."
        if event.max_participants and len(self.places - {email}) >= event.max_participants:
            yield f"{event} is full: its limit is {event.max_participants}."
