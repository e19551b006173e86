"""What one reader may learn of an event's results. Every board, reply and export asks here."""

import dataclasses
import functools
from datetime import datetime

from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpRequest
from django.utils.crypto import salted_hmac

from accounts.models import Event, Person, Registration, Team
from accounts.people.permissions import is_assistant, is_juror, registration_of, visitor
from portal.contest.models import BoardRules, Problem, Runoff, Stage
from portal.contest.rules.deadlines import Deadlines

COLOURS = "Amber Azure Cobalt Copper Coral Crimson Golden Indigo Jade Lilac Olive Silver".split()  # noqa: SIM905
BIRDS = "Crane Dove Egret Falcon Finch Heron Ibis Kite Lark Osprey Owl Petrel Raven Swift Tern Wren".split()  # noqa: SIM905


@dataclasses.dataclass(frozen=True)
class Audience:
    event: Event
    rules: BoardRules
    is_organiser: bool = False
    is_member: bool = False
    team_id: int | None = None
    registration: Registration | None = None
    is_assistant: bool = False

    @classmethod
    def of(cls, person: Person | None, event: Event) -> "Audience":
        registration = registration_of(person, event)
        is_organiser = bool(person and person.is_organiser)
        takes_part = bool(registration and registration.is_approved)
        assists = not takes_part and is_assistant(person, event)
        is_member = is_organiser or takes_part or assists or is_juror(person, event)
        team_id = registration.team_id if registration else None
        return cls(event, BoardRules.of(event), is_organiser, is_member, team_id, registration, assists)

    @classmethod
    def reading(cls, request: HttpRequest, event: Event) -> "Audience":
        """The audience of a request. It is cached there, since a page's header and body both need it."""
        known: dict[int, Audience] = vars(request).setdefault("audiences", {})
        if event.pk not in known:
            known[event.pk] = cls.of(visitor(request), event)
        return known[event.pk]

    @classmethod
    def requested(cls, request: HttpRequest, event: Event) -> "Audience":
        """The reader's own audience or, with `as=others` in the query, a participant's."""
        audience = cls.reading(request, event)
        return audience.as_others() if request.GET.get("as") == "others" else audience

    def as_others(self) -> "Audience":
        """For staff who want to see, or hand out, only what participants may see."""
        return dataclasses.replace(self, is_organiser=False, is_assistant=False)

    @property
    def is_staff(self) -> bool:
        """Assistants read every entry, so a freeze and pseudonyms could hide nothing from them."""
        return self.is_organiser or self.is_assistant

    @property
    def sees_boards(self) -> bool:
        return self.is_member or self.rules.visibility != BoardRules.Visibility.MEMBERS

    def require_boards(self) -> None:
        if not self.sees_boards:
            raise PermissionDenied("This event's boards are for its members. Log in as one.")

    @functools.cached_property  # A freeze that begins during a request must not apply to half of it.
    def frozen_at(self) -> datetime | None:
        """Entries received from this time on are hidden from the reader's boards."""
        return self.rules.freezes_at if self.rules.is_frozen and not self.is_staff else None

    @property
    def sees_pseudonyms(self) -> bool:
        return self.rules.visibility == BoardRules.Visibility.PSEUDONYMOUS and not self.is_staff

    def name(self, team: Team) -> str:
        return pseudonym(team) if self.sees_pseudonyms else team.name

    def problems(self) -> list[Problem]:
        return [problem for problem in self.event.problems.all() if self.is_organiser or problem.is_shown]

    @functools.cached_property
    def deadlines(self) -> Deadlines:
        return Deadlines(self.event)

    @property
    def sees_statements(self) -> bool:
        return self.is_organiser or self.event.has_started

    @functools.cached_property
    def tabs(self) -> list[Problem]:
        """`problems`, read once for a page's rows of tabs."""
        return self.problems()

    def sees(self, runoff: Runoff) -> bool:
        if self.is_organiser or self.rules.published_at:
            return True
        if runoff.stage == Stage.FINAL or (self.frozen_at and runoff.started_at >= self.frozen_at):
            return False
        return runoff.problem.finalists.exists()


def known_problem(person: Person | None, event: Event, name: str) -> Problem:
    """Only organisers know of a problem that is hidden or yet to open. To others it is as if missing."""
    problem = event.problems.filter(name=name).first()
    if problem is None or not (problem.is_shown or (person and person.is_organiser)):
        raise Http404("No Problem matches the given query.")
    return problem


def readable_problem(person: Person | None, event: Event, name: str) -> Problem:
    """A problem whose statement and starter kit the person may read."""
    if not (event.has_started or (person and person.is_organiser)):
        raise PermissionDenied("The problems are shown when the event starts.")
    return known_problem(person, event, name)


def pseudonym(team: Team) -> str:
    """Keyed by the installation's secret, so that it can't be worked out from a team's name or number."""
    digest = salted_hmac("contest.pseudonym", str(team.pk), algorithm="sha256").digest()
    return f"{COLOURS[digest[0] % len(COLOURS)]} {BIRDS[digest[1] % len(BIRDS)]} {digest[2:5].hex().upper()}"
