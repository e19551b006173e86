from collections.abc import Iterator

from django.urls import reverse

from accounts.models import Event, Person, Registration
from accounts.permissions import registration_of
from portal.next_steps.step import Step


def steps(person: Person, event: Event) -> Iterator[Step]:
    if person.is_organiser:
        people = reverse("people", args=[event.slug])
        if waiting := event.registrations.filter(state=Registration.State.PENDING).count():
            yield Step("Approve registrations", f"{waiting} waiting.", people)
        else:
            yield Step("Registrations", "None is waiting. People register from this page.", people, done=True)
        if not event.jurors.exists():
            yield Step("Appoint jurors", "They score the free routine.", people)
    registration = registration_of(person, event)
    if registration and registration.state == Registration.State.PENDING:
        yield Step("Wait for approval", "The organiser has your registration.")
    elif registration and not registration.is_approved:
        yield Step(f"Your registration is {registration.get_state_display().lower()}", registration.reason)
