"""Everything that a person has been called, and the text in which to look for it."""

import itertools
import re

from django.db.models import F, Q

from accounts.models import Invitation, Person, Team
from accounts.people import addresses, scrubbing, teams
from portal.workflows import erased_mentions


class Aliases:
    """Made before the erasure. Text that has less to do with the person is scrubbed more cautiously."""

    def __init__(self, person: Person) -> None:
        self.person = person
        listed = (
            Q(person=person) | Q(email=person.email) if addresses.is_verified(person) else Q(person=person)
        )
        self.names = {
            *([] if person.erased_at else [person.name]),
            *person.former_names.values_list("name", flat=True),
            *Invitation.objects.filter(listed).values_list("name", flat=True),
        } - {""}
        rows = person.registrations
        self.logins = erased_mentions.Names(logins=set(rows.values_list("cluster_user", flat=True)))
        numbers = itertools.chain(*rows.values_list("student_id", "cluster_user"))
        stem = person.account_stem
        self._whole = scrubbing.scrubber([*self.names, person.email, stem, *numbers], spelled_like=stem)
        parts = {part for name in self.names for part in re.findall(r"\w{3,}", name) if not part.islower()}
        self._parts = scrubbing.scrubber(parts)
        self._exact_parts = scrubbing.scrubber(parts, match_case=True)
        lost = (
            team for team in Team.objects.filter(registrations__person=person) if self.takes_name_of(team)
        )
        asked = person.questions.exclude(text=F("public_text")).values_list("text", flat=True)
        sentences = (text for text in asked if len(text.split()) > 3)
        self._quoted = scrubbing.scrubber([*(f"“{team}”" for team in lost), *sentences])

    def scrub(self, text: str) -> str:
        """For anyone's text: whole names and numbers."""
        return self._whole(self.logins.scrub(text))

    def scrub_mail(self, text: str) -> str:
        """Mail to others also quotes their teams' names and their private questions."""
        return self.scrub(self._quoted(text))

    def scrub_reply(self, text: str) -> str:
        """For text that is addressed to the person, in which even a first name alone means them."""
        return self._exact_parts(self.scrub(text))

    def takes_name_of(self, team: Team) -> bool:
        """Whether the team must be renamed: it has a part of the person's name, or no other member."""
        name = team.name
        others = team.registrations.filter(person__erased_at=None).exclude(person=self.person)
        if any(teams.is_named_after(team, str(row.person)) for row in others.select_related("person")):
            return self.scrub(name) != name  # A team mate may share their first or last name.
        is_theirs = any(teams.is_named_after(team, one) for one in self.names)
        return is_theirs or self._parts(self.scrub(name)) != name or not others.exists()
