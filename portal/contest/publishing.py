"""Publishing lifts the freeze, shows the finals and opens the results archive."""

from django.db import transaction
from django.utils import timezone

from accounts import audit
from accounts.errors import Refused
from accounts.models import Event, Person
from portal.contest import entrants, guards, judging, nominations, phases, runoffs
from portal.contest.models import BoardRules, Rejudge, Runoff, Stage


def obstacles(event: Event) -> list[str]:
    found = [
        f"The {str(phase).lower()} takes entries until {phases.spell(deadline, event)}."
        for phase in event.phases.all()
        if (deadline := phases.last_deadline(phase)) > timezone.now()
    ]
    has_final = False
    for problem in event.problems.all():
        if problem.rejudges.filter(state=Rejudge.State.OPEN).exists():
            found.append(f"“{problem}” has an open rejudge.")
        elif problem.runoffs.filter(state=Runoff.State.RUNNING).exists():
            found.append(f"“{problem}” is being measured.")
        elif judging.unfinished(problem.submissions.all()).exists():
            found.append(f"Entries for “{problem}” are still being judged.")
        elif not problem.is_open:
            continue  # Its results stay hidden.
        elif final := runoffs.counting(problem, Stage.FINAL):
            has_final = True
            if nominations.is_outdated(final):
                found.append(f"The final of “{problem}” misses an entry. Measure it again.")
        elif nominations.field(problem, Stage.FINAL).exists():
            found.append(f"The final of “{problem}” has not been measured.")
    if not (found or has_final):
        found.append("No open problem has a measured final.")
    return found


@transaction.atomic
def publish(event: Event, actor: Person) -> None:
    guards.lock_all(event)
    if BoardRules.of(event).published_at:
        return
    if found := obstacles(event):
        raise Refused(" ".join(found))
    BoardRules.objects.update_or_create(event=event, defaults={"published_at": timezone.now()})
    audit.record(actor, "results.published", event=event)
    teams = event.teams.values_list("pk", flat=True)
    entrants.tell(
        event, teams, "The results are published", "The final boards and all their samples are out."
    )


@transaction.atomic
def withdraw(event: Event, actor: Person) -> None:
    if BoardRules.objects.filter(event=event).exclude(published_at=None).update(published_at=None):
        audit.record(actor, "results.withdrawn", event=event)
