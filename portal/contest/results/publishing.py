"""Publishing lifts the freeze, shows the finals and opens the results archive."""

from collections.abc import Iterator

from django.db import transaction
from django.utils import timezone

from accounts.core import audit
from accounts.errors import Refused
from accounts.models import Event, Person
from portal.contest.boards import nominations, standing
from portal.contest.judging import first_verdict, runoffs
from portal.contest.models import BoardRules, Rejudge, Runoff, Stage
from portal.contest.rules import entrants, locks, phases, report_points
from portal.contest.rules.visibility import Audience


def why_cannot_publish(event: Event) -> list[str]:
    found = phases.still_open(event)
    scored = standing.of(Audience(event, BoardRules.of(event), is_organiser=True, is_member=True))
    found += _why_marks_are_missing(event, scored)
    has_final = False
    for problem in event.problems.all():
        if problem.rejudges.filter(state=Rejudge.State.OPEN).exists():
            found.append(f"“{problem}” has an open rejudge.")
        elif problem.runoffs.filter(state=Runoff.State.RUNNING).exists():
            found.append(f"“{problem}” is being measured.")
        elif first_verdict.unfinished(problem.submissions.all()).exists():
            found.append(f"Entries for “{problem}” are still being judged.")
        elif not problem.is_shown:
            continue  # Its results stay hidden.
        elif nominations.overlooks_a_team(problem):
            found.append(
                f"A team that isn't a finalist of “{problem}” has an entry that the promotion missed."
                " Measure the promotion again."
            )
        elif final := runoffs.counting(problem, Stage.FINAL):
            has_final = True
            if nominations.is_outdated(final):
                found.append(f"The final of “{problem}” misses an entry. Measure it again.")
            elif final.was_disturbed:
                found.append(f"The final of “{problem}” counts a disturbed round. Measure it again.")
        elif problem in scored.problems and not problem.finalists.exists():
            # Its points come from live results, so it needs no final.
            held = first_verdict.held(event).filter(submission__problem=problem)
            if held.filter(submission__team__disqualification=None).exists():
                found.append(
                    f"Entries for “{problem}” are held, and have earned nothing. Release them, or measure a"
                    " final without them."
                )
        elif nominations.field(problem, Stage.FINAL).exists():
            found.append(f"The final of “{problem}” has not been measured.")
    if not (found or has_final or scored.problems):
        found.append("No open problem has a measured final.")
    return found


def _why_marks_are_missing(event: Event, scored: standing.Standing) -> Iterator[str]:
    asked = report_points.of(scored.problems)
    # An erased team's report is gone, so nobody can mark it.
    teams = set(entrants.teams_with_files(event).values_list("team", flat=True)) - scored.tally.disqualified
    for problem in scored.problems:
        if not ((reports := asked.get(problem.pk)) and reports.worth):
            continue
        if not reports.is_released:
            yield f"The marks of the reports on “{problem}” are not released."
        elif any(one.points is None for team, one in reports.teams.items() if team in teams):
            yield f"A report on “{problem}” has no mark."


@transaction.atomic
def publish(event: Event, actor: Person) -> None:
    locks.lock_all(event)
    if BoardRules.of(event).published_at:
        return
    if found := why_cannot_publish(event):
        raise Refused(" ".join(found))
    BoardRules.objects.update_or_create(event=event, defaults={"published_at": timezone.now()})
    audit.record(actor, "results.published", event=event)
    teams = event.teams.values_list("pk", flat=True)
    entrants.notify(
        event, teams, "The results are published", "The final boards and all their samples are out."
    )


@transaction.atomic
def withdraw(event: Event, actor: Person) -> None:
    if BoardRules.objects.filter(event=event).exclude(published_at=None).update(published_at=None):
        # Version 2 reads the same rounds in another way. Version 3 would need rounds that weren't measured.
        Runoff.objects.filter(problem__event=event, rules=1).update(rules=2)
        audit.record(actor, "results.withdrawn", event=event)
