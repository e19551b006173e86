from collections.abc import Iterator

from accounts.models import Event, Person
from accounts.permissions import registration_of
from portal.contest.models import Judging
from portal.next_steps.step import Step


def steps(person: Person, event: Event) -> Iterator[Step]:
    if person.is_organiser:
        for judging in Judging.objects.filter(held=True, submission__problem__event=event)[:5]:
            yield Step(f"{judging.submission} is held", judging.fault, judging.submission.get_absolute_url())
    registration = registration_of(person, event)
    if registration and registration.is_approved:
        for problem in event.problems.all():
            sent = problem.submissions.filter(team=registration.team).count()
            detail = f"{sent} sent so far." if sent else "Get the starter kit and send your first entry."
            yield Step(f"Solve “{problem}”", detail, problem.get_absolute_url(), done=bool(sent))
