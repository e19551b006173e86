"""A reader's deadlines, for the home page and as a calendar feed."""

import dataclasses
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from urllib.parse import urlsplit

import icalendar
from django.urls import reverse
from django.utils import timezone
from django.utils.crypto import constant_time_compare, salted_hmac

from accounts.core import mail
from accounts.models import Event, Registration, Team
from portal.contest.models import FreeRoutine, Problem
from portal.contest.rules.visibility import Audience

REFRESH = timedelta(hours=1)


@dataclasses.dataclass(frozen=True)
class Deadline:
    name: str  # It stays when the date moves, so that a calendar moves its item.
    title: str
    at: datetime
    url: str
    is_extended: bool = False
    late_until: datetime | None = None
    problem: Problem | None = None

    @property
    def has_passed(self) -> bool:
        return self.at <= timezone.now()


def of(audience: Audience, team: Team | None) -> list[Deadline]:
    """Everyone's deadlines, or a team's with its extensions, the earliest first."""
    return sorted(_deadlines(audience, team), key=lambda deadline: deadline.at)


def coming(audience: Audience) -> list[Deadline] | None:
    """What a participant can still meet. None if the event is so simple that its schedule says it all."""
    registration, problems = audience.registration, audience.tabs
    is_simple = len(problems) < 2 and not any(problem.has_deadline for problem in problems)
    if is_simple or not (registration and registration.is_approved) or audience.rules.published_at:
        return None
    return [one for one in of(audience, registration.team) if (one.late_until or one.at) > timezone.now()]


def current_problem(audience: Audience) -> Problem | None:
    """Where the tabs lead: the problem that is due next for everyone, or else the one that was due last."""
    problems = [problem for problem in audience.tabs if problem.is_shown] or audience.tabs
    if running := [problem for problem in problems if problem.is_open and not problem.is_past_due]:
        return min(running, key=lambda problem: problem.due_at or audience.event.ends_at)
    return max(problems, key=lambda problem: problem.due_at or audience.event.starts_at, default=None)


def has_closed(problem: Problem, audience: Audience) -> bool:
    """By hand or by its own dates, with the reader's extension. A final phase may yet take entries."""
    if not (problem.is_open and problem.has_deadline):
        return problem.keeps_board
    known = audience.deadlines
    return not known.final and known.dates(problem, audience.team_id).closes_at <= timezone.now()


def feed_address(registration: Registration) -> str:
    """Calendar programs can't log in, so the address has a key. It opens this feed and nothing else."""
    return f"{mail.link(reverse('calendar', args=[registration.event.slug]))}?key={_key(registration)}"


def holder_of(key: str, event: Event) -> Registration | None:
    number = key.partition("-")[0]
    if not (number.isascii() and number.isdecimal() and len(number) < 18):
        return None
    found = event.registrations.filter(pk=int(number), person__is_active=True).select_related("team").first()
    return found if found and found.is_approved and constant_time_compare(key, _key(found)) else None


def feed(event: Event, team: Team | None) -> bytes:
    """It has the titles that a visitor sees, and dates. It names no person or team."""
    calendar = icalendar.Calendar()
    calendar.add("prodid", "-//Grid Challenge//Deadlines//EN")
    calendar.add("version", "2.0")
    calendar.add("name", event.name)
    calendar.add("x-wr-calname", event.name)
    calendar.add("refresh-interval", icalendar.vDuration(REFRESH), parameters={"value": "DURATION"})
    host = urlsplit(mail.link("/")).hostname
    for deadline in of(Audience.of(None, event), team):
        ends = [("due", "Due", deadline.at), ("late", "Late entries end", deadline.late_until)]
        for kind, label, at in ends:
            if at:
                item = icalendar.Event()
                item.add("uid", f"{event.pk}.{deadline.name}.{kind}@{host}")
                item.add("dtstamp", timezone.now())
                item.add("dtstart", at.astimezone(UTC))
                item.add("summary", f"{label}: {deadline.title}")
                item.add("url", mail.link(deadline.url))
                item.add("transp", "TRANSPARENT")
                calendar.add_component(item)
    return bytes(calendar.to_ical())


def _deadlines(audience: Audience, team: Team | None) -> Iterator[Deadline]:
    event, known, team_id = audience.event, audience.deadlines, team.pk if team else None
    for problem in audience.tabs:
        if problem.is_open and problem.is_shown:
            dates, url = known.dates(problem, team_id), problem.get_absolute_url()
            name = f"problem.{problem.name}"
            yield Deadline(
                name, problem.title, dates.due_at, url, dates.is_extended, dates.late_until, problem
            )
    if known.final:
        dates = known.final_dates(known.final, team_id)
        yield Deadline(
            "final", "The finalists' entries", dates.due_at, event.get_absolute_url(), dates.is_extended
        )
    everyones, url = FreeRoutine.of(event), reverse("free-board", args=[event.slug])
    own = everyones.for_team(team) if team else everyones
    for field, title in (("proposal_deadline", "proposal"), ("entry_deadline", "entry")):
        if due_at := getattr(everyones, field):
            at = getattr(own, field)
            yield Deadline(f"free.{title}", f"The free routine's {title}", at, url, at > due_at)


def _key(registration: Registration) -> str:
    signed = f"{registration.pk} {registration.person_id} {registration.event_id}"
    return f"{registration.pk}-{salted_hmac('contest.calendar', signed, algorithm='sha256').hexdigest()[:32]}"
