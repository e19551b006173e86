"""Next steps about entering, measuring and publishing the regular routine."""

from collections.abc import Iterator

from django.urls import reverse
from django.utils import timezone

from accounts.errors import Refused
from accounts.models import Event, Person, Team
from accounts.people.permissions import registration_of
from portal.contest.boards import nominations, standing
from portal.contest.judging import first_verdict, runoffs
from portal.contest.models import (
    BoardRules,
    Disqualification,
    Phase,
    Problem,
    Rejudge,
    Runoff,
    Stage,
)
from portal.contest.models.submissions import FaultKind
from portal.contest.results import publishing
from portal.contest.rules import agenda, contest_parts, phases
from portal.contest.rules.visibility import Audience
from portal.workflows.next_steps.step import Step


def steps(person: Person, event: Event) -> Iterator[Step]:
    published = bool(BoardRules.of(event).published_at)
    if person.is_organiser:
        yield from _organiser(event, published)
    registration = registration_of(person, event)
    if registration and registration.is_approved:
        if found := Disqualification.objects.filter(team=registration.team).first():
            yield Step("Your team is disqualified", found.reason)
            return
        audience = Audience.of(person, event)
        yield from _results(audience) if published else _participant(audience, registration.team)


def _results(audience: Audience) -> Iterator[Step]:
    slug, has_points = audience.event.slug, standing.has_points(audience)
    if has_points:
        yield Step("See your points", "The results are published.", reverse("my-points", args=[slug]))
    for problem in audience.tabs:
        if problem.is_shown and (not has_points or runoffs.counting(problem, Stage.FINAL)):
            board = reverse("leaderboard", args=[slug, problem.name])
            yield Step(f"See the results of “{problem}”", "They are published.", board)


def _participant(audience: Audience, team: Team) -> Iterator[Step]:
    """A term's past problems would bury what is still to do, and "Due next" has its present ones."""
    deadlines = audience.deadlines
    for problem in deadlines.in_order(audience.tabs):
        if problem.is_shown and not agenda.has_closed(problem, audience):
            if not problem.has_deadline or deadlines.dates(problem, team.pk).closes_at <= timezone.now():
                yield _solving(problem, team)
            if contest_parts.expects_final(problem):
                yield from _nominating(problem, team)


def _solving(problem: Problem, team: Team) -> Step:
    entries = problem.submissions.filter(team=team)
    sent, solved = entries.count(), entries.exclude(seconds=None).exists()
    detail = "Get the starter kit and send your first entry."
    if sent:
        detail = f"{sent} sent so far." if solved else f"{sent} sent so far, and none accepted yet."
    try:
        window = phases.window(problem, team, timezone.now())
    except Refused as refusal:
        detail = str(refusal)
    else:
        if window.phase:
            at = phases.format_time(window.closes_at, problem.event)
            detail += f" Your deadline is {at}. {window.why_exhausted}"
    page = problem.get_absolute_url() if problem.event.has_started else ""
    return Step(f"Solve “{problem}”", detail.strip(), page, done=solved)


def _nominating(problem: Problem, team: Team) -> Iterator[Step]:
    is_finalist = problem.finalists.filter(team=team).exists()
    if problem.finalists.exists() and not is_finalist:
        return
    if (entry := nominations.standing_entry(problem, team)) and not nominations.why_closed(problem):
        why = "which you nominated" if entry.is_nominated else "your latest within 5% of your best"
        title = f"You are a finalist in “{problem}”" if is_finalist else f"Check your entry for “{problem}”"
        yield Step(title, f"{entry} stands for your team: {why}.", entry.get_absolute_url(), done=True)


def _organiser(event: Event, published: bool) -> Iterator[Step]:
    results, schedule = reverse("results", args=[event.slug]), list(event.phases.all())
    if published:
        yield Step(
            "Publish the results", "The grading sheet, sources and archive are ready.", results, done=True
        )
        return
    if first_verdict.stalled(event, FaultKind.PLATFORM).filter(held=True).exists():
        yield Step(
            "Rejudge, or put the site back", "Its CPUs or compilers are no longer the board's.", results
        )
    if first_verdict.stalled(event, FaultKind.DISTURBED).filter(held=False).exists():
        yield Step("See what disturbs the measurements", "Entries are waiting for a quiet node.", results)
    if held := first_verdict.held(event).count():
        yield Step("Release the held entries", f"A site's faults have stranded {held}.", results)
    if not (schedule or event.has_ended or event.problems.exclude(due_at=None).exists()):
        detail = "Optional. Without phases, entries are taken while the event runs, within its daily quota."
        yield Step("Set phases and quotas", detail, reverse("schedule", args=[event.slug]))
    for problem in event.problems.all():
        if step := _measuring(problem, schedule):
            yield step
    if not publishing.why_cannot_publish(event):
        detail = "Every final is measured. Only organisers can see them yet."
        if contest_parts.gives_points(event):
            detail = "This ends all entries, locks the points and marks, and opens the archive."
        yield Step("Publish the results", detail, results)


def _measuring(problem: Problem, schedule: list[Phase]) -> Step | None:
    if rejudge := problem.rejudges.filter(state=Rejudge.State.OPEN).first():
        return Step(
            f"Review the rejudge of “{problem}”",
            "Nothing changes until you apply it.",
            rejudge.get_absolute_url(),
        )
    if running := problem.runoffs.filter(state=Runoff.State.RUNNING).first():
        return Step(str(running), runoffs.progress(running).text, running.get_absolute_url())
    final = runoffs.counting(problem, Stage.FINAL)
    if final and not nominations.is_outdated(final):
        return None
    if not (final or contest_parts.expects_final(problem)):
        return None
    if not (problem.is_shown and nominations.on_time(problem).exclude(seconds=None).exists()):
        return None
    stage = Stage.PROMOTION if len(schedule) > 1 and not problem.finalists.exists() else Stage.FINAL
    if stage == Stage.PROMOTION and (promotion := runoffs.counting(problem, stage)):
        return Step(
            f"Choose the finalists of “{problem}”", "The promotion is measured.", promotion.get_absolute_url()
        )
    is_running = not (schedule or problem.has_deadline or problem.keeps_board or problem.event.has_ended)
    if is_running or phases.why_field_is_open(problem, for_promotion=stage == Stage.PROMOTION):
        return None
    url = reverse("runoff-start", args=[problem.event.slug, problem.name, stage.value])
    return Step(f"Measure the {stage.value} of “{problem}”", "Its entries are in.", url)
