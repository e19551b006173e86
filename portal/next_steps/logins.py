from collections.abc import Iterator

from django.urls import reverse

from accounts.models import Event, Person
from accounts.permissions import registration_of
from portal.next_steps.step import Step
from testbed import logins


def steps(person: Person, event: Event) -> Iterator[Step]:
    registration = registration_of(person, event)
    rows = [login for login in logins.logins(person, event) if not login.site.is_judge_only]
    if not (registration and rows):
        return
    yield Step(
        "Add your SSH key",
        "You need it only to log in to the sites.",
        reverse("credentials"),
        person.keys.exists(),
    )
    if registration.is_approved:
        ready = sum(login.state == "ready" for login in rows)
        detail = f"Your account is ready on {ready} of {len(rows)}."
        yield Step("Your accounts on the sites", detail, reverse("my-sites"), done=ready == len(rows))
