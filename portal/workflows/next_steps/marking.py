"""Next steps for assistants, and about reports."""

from collections.abc import Iterator

from django.urls import reverse
from django.utils import timezone

from accounts.models import Event, Person
from accounts.people.permissions import is_assistant, registration_of
from portal.contest.free import jury, marking
from portal.contest.models import BoardRules
from portal.contest.models.reports import ReportRules
from portal.contest.rules import entrants, report_points
from portal.contest.rules.deadlines import Deadlines
from portal.contest.rules.phases import format_time
from portal.workflows.next_steps.step import Step


def steps(person: Person, event: Event) -> Iterator[Step]:
    assists = not person.is_organiser and is_assistant(person, event)
    if assists:
        waiting = event.questions.filter(answer="").count()
        questions = reverse("questions", args=[event.slug])
        yield Step("Answer questions", f"{waiting or 'None'} waiting.", questions, done=not waiting)
    asked = list(ReportRules.objects.filter(problem__event=event).select_related("problem__event"))
    if asked and not BoardRules.of(event).published_at:
        if jury.is_marker(person, event):
            yield from _marker(person, event, asked)
        registration = registration_of(person, event)
        if registration and registration.is_approved and not entrants.is_disqualified(registration.team):
            yield from _participant(registration.team_id, event, asked)
    if assists:
        detail = "You can read every team's logs and sources, and give extensions under Assist."
        yield Step("See who needs help", detail, reverse("progress", args=[event.slug]))


def _marker(person: Person, event: Event, asked: list[ReportRules]) -> Iterator[Step]:
    left = marking.left(marking.open_to(person, event)).count()
    url = reverse("marking", args=[event.slug])
    yield Step("Mark reports", f"{left or 'None'} left to mark.", url, done=not left)
    if person.is_organiser:
        finished = {each["name"] for each in marking.progress(marking.of(event)) if not each["left"]}
        deadlines = Deadlines(event)
        for rules in asked:
            problem = rules.problem
            is_due = deadlines.dates(problem).due_at <= timezone.now()
            if problem.name in finished and is_due and not rules.released_at:
                detail = "Every report is marked. They count for nobody until you do."
                url = reverse("setup-report", args=[event.slug, problem.name])
                yield Step(f"Release the marks of “{problem}”", detail, url)


def _participant(team: int, event: Event, asked: list[ReportRules]) -> Iterator[Step]:
    """Only while a report can be handed in. With dates of its own, a problem is under "Due next"."""
    deadlines, now = Deadlines(event), timezone.now()
    handed_in = report_points.of([rules.problem for rules in asked], team)
    for rules in asked:
        problem, dates = rules.problem, deadlines.dates(rules.problem, team)
        is_open = problem.is_open and event.has_started and dates.opens_at <= now < dates.closes_at
        if is_open and not problem.has_deadline:
            done = team in handed_in[problem.pk].teams
            due = f"It is due on {format_time(dates.due_at, event)}."
            title = f"Hand in your report on “{problem}”"
            yield Step(title, "It is in." if done else due, rules.get_absolute_url(), done=done)
