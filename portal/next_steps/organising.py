from collections.abc import Iterator

from django.urls import reverse

from accounts.models import Event, Person
from accounts.permissions import is_juror, registration_of
from portal.contest.models import FreeEntry
from portal.next_steps.step import Step


def steps(person: Person, event: Event) -> Iterator[Step]:
    if is_juror(person, event):
        left = FreeEntry.objects.filter(team__event=event).exclude(scores__juror=person).count()
        yield Step(
            "Score the free routine",
            f"{left} left to score.",
            reverse("jury", args=[event.slug]),
            done=not left,
        )
    registration = registration_of(person, event)
    if registration and registration.is_approved:
        entered = FreeEntry.objects.filter(team=registration.team).exists()
        detail = "Do something remarkable with the grid, and tell the jury."
        yield Step("Enter the free routine", detail, reverse("free-entry", args=[event.slug]), done=entered)
