from collections.abc import Iterator

from django.urls import reverse
from django.utils import timezone

from accounts.errors import Refused
from accounts.models import Event, Person, Team
from accounts.permissions import registration_of
from portal.contest import judging, nominations, phases, publishing, runoffs
from portal.contest.models import BoardRules, Disqualification, Phase, Problem, Rejudge, Runoff, Stage
from portal.next_steps.step import Step


def steps(person: Person, event: Event) -> Iterator[Step]:
    published = bool(BoardRules.of(event).published_at)
    if person.is_organiser:
        yield from _organiser(event, published)
    registration = registration_of(person, event)
    if registration and registration.is_approved:
        if found := Disqualification.objects.filter(team=registration.team).first():
            yield Step("Your team is disqualified", found.reason)
            return
        for problem in event.problems.filter(is_open=True):
            if published:
                board = reverse("leaderboard", args=[event.slug, problem.name])
                yield Step(f"See the results of “{problem}”", "They are published.", board)
            else:
                yield from _participant(problem, registration.team)


def _participant(problem: Problem, team: Team) -> Iterator[Step]:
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
            detail += f" Your deadline is {phases.spell(window.closes_at, problem.event)}. {window.exhausted}"
    yield Step(f"Solve “{problem}”", detail.strip(), problem.get_absolute_url(), done=solved)
    is_finalist = problem.finalists.filter(team=team).exists()
    if problem.finalists.exists() and not is_finalist:
        return
    if (entry := nominations.standing_entry(problem, team)) and not nominations.obstacle(problem):
        why = "which you nominated" if entry.is_nominated else "your best, unless you nominate another"
        title = f"You are a finalist in “{problem}”" if is_finalist else f"Check your entry for “{problem}”"
        yield Step(title, f"{entry} stands for your team: {why}.", entry.get_absolute_url(), done=True)


def _organiser(event: Event, published: bool) -> Iterator[Step]:
    results, schedule = reverse("results", args=[event.slug]), list(event.phases.all())
    if published:
        yield Step(
            "Publish the results", "The grading sheet, sources and archive are ready.", results, done=True
        )
        return
    if held := judging.held(event).count():
        yield Step("Release the held entries", f"A site's faults have stranded {held}.", results)
    if not schedule and not event.has_ended:
        detail = "Optional. Without phases, entries are taken while the event runs, with no quota."
        yield Step("Set phases and quotas", detail, reverse("schedule", args=[event.slug]))
    for problem in event.problems.all():
        if step := _measuring(problem, schedule):
            yield step
    if not publishing.obstacles(event):
        yield Step(
            "Publish the results", "Every final is measured. Only organisers can see them yet.", results
        )


def _measuring(problem: Problem, schedule: list[Phase]) -> Step | None:
    if rejudge := problem.rejudges.filter(state=Rejudge.State.OPEN).first():
        return Step(
            f"Review the rejudge of “{problem}”",
            "Nothing changes until you apply it.",
            rejudge.get_absolute_url(),
        )
    if running := problem.runoffs.filter(state=Runoff.State.RUNNING).first():
        return Step(str(running), runoffs.progress(running), running.get_absolute_url())
    final = runoffs.counting(problem, Stage.FINAL)
    if final and not nominations.is_outdated(final):
        return None
    if not (problem.is_open and problem.submissions.exclude(seconds=None).exists()):
        return None
    stage = Stage.PROMOTION if len(schedule) > 1 and not problem.finalists.exists() else Stage.FINAL
    if stage == Stage.PROMOTION and (promotion := runoffs.counting(problem, stage)):
        return Step(
            f"Choose the finalists of “{problem}”", "The promotion is measured.", promotion.get_absolute_url()
        )
    deadlines = [
        phases.last_deadline(phase) for phase in (schedule[:1] if stage == Stage.PROMOTION else schedule)
    ]
    if max(deadlines, default=problem.event.ends_at) > timezone.now():
        return None
    url = reverse("runoff-start", args=[problem.event.slug, problem.name, stage.value])
    return Step(f"Measure the {stage.value} of “{problem}”", "Its entries are in.", url)
