"""Next steps about questions, opening problems and the free routine."""

from collections.abc import Iterator

from django.urls import reverse
from django.utils import timezone

from accounts.models import Event, Person
from accounts.people.permissions import is_juror, registration_of
from portal.contest.free import entries, jury, scoreboard
from portal.contest.models.free_routine import FreeEntry, FreeRoutine
from portal.contest.organising import problems
from portal.contest.rules import contest_parts
from portal.contest.rules.phases import format_time
from portal.workflows.next_steps.step import Step


def steps(person: Person, event: Event) -> Iterator[Step]:
    routine = FreeRoutine.of(event)
    if person.is_organiser:
        yield from _organiser(event, routine)
    if not contest_parts.offers_free_routine(event):
        return
    if is_juror(person, event) and not routine.published_at:
        results = scoreboard.of(event)
        left = results.left_for(person)
        detail = f"{left or 'None'} left to score." if results.rows else "No entry has come yet."
        done = bool(results.rows) and not left
        yield Step("Score the free routine", detail, reverse("jury", args=[event.slug]), done=done)
    registration = registration_of(person, event)
    if registration and registration.is_approved:
        team = registration.team
        yield from _participant(person, routine.for_team(team), FreeEntry.objects.filter(team=team).first())


def _organiser(event: Event, routine: FreeRoutine) -> Iterator[Step]:
    if waiting := event.questions.filter(answer="").count():
        yield Step("Answer questions", f"{waiting} waiting.", reverse("questions", args=[event.slug]))
    for problem in event.problems.filter(is_open=False, keeps_board=False, submissions=None):
        detail = problems.why_cannot_open(problem) or "It is ready. Only organisers see it until then."
        yield Step(f"Open “{problem}”", detail, reverse("setup-problem", args=[event.slug, problem.name]))
    if not routine.published_at and jury.entries_to_score(event).exists():
        owed = sum(len(row.owed) for row in scoreboard.of(event).rows)
        detail = f"Scores still to come: {owed}." if owed else "The jury has scored every entry so far."
        if not event.jurors.exists():
            detail = "It has entries, but no jurors yet."
        url = reverse("free-progress", args=[event.slug])
        deadline = routine.last_deadline
        if deadline > timezone.now():  # Publishing now would shut out the teams still at work.
            detail += f" Entries are open until {format_time(deadline, event)}."
            yield Step("Follow the jury", detail, url, done=not owed and event.jurors.exists())
        else:
            yield Step("Publish the free routine", detail, url)


def _participant(person: Person, routine: FreeRoutine, entry: FreeEntry | None) -> Iterator[Step]:
    event = routine.event
    url = reverse("free-entry", args=[event.slug])
    if entry and entry.has_report and routine.published_at:
        yield Step("See your free routine's result", "The results and the jury's feedback are out.", url)
    elif entry and entry.has_report:
        yield Step("Enter the free routine", "It is with the jury.", url, done=True)
    elif not (event.has_started and entries.why_cannot_submit(person, event)):
        if entry:
            detail = (
                f"Your proposal is in. Send the report and code by {format_time(routine.closes_at, event)}."
            )
        elif routine.proposal_deadline:
            detail = f"Send a proposal by {format_time(routine.proposal_deadline, event)}."
        else:
            detail = "Do something remarkable with the grid, and tell the jury."
        yield Step("Enter the free routine", detail, url)
