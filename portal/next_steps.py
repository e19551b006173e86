"""What each role's home page says to do next."""

import dataclasses
from collections.abc import Iterator

from django.template.defaultfilters import pluralize
from django.urls import reverse

from accounts.models import Event, Person, Registration
from accounts.permissions import is_juror, registration_of
from portal.contest.models import FreeEntry, Judging
from testbed import logins


@dataclasses.dataclass(frozen=True)
class Step:
    title: str
    detail: str
    url: str = ""
    done: bool = False


def for_person(person: Person | None, event: Event) -> list[Step]:
    if person is None:
        return []
    steps = list(_organiser(event)) if person.is_organiser else []
    steps += _administrator(person)
    if is_juror(person, event):
        steps += _juror(person, event)
    if registration := registration_of(person, event):
        steps += _participant(registration)
    return steps


def _organiser(event: Event) -> Iterator[Step]:
    sites = list(event.sites.filter(enabled=True).select_related("health"))
    if not sites:
        yield Step("Add a site", "Entries are built and timed on a site.", reverse("site-new"))
    for site in sites:
        if not site.host_key:
            yield Step(
                f"Connect {site}",
                "Confirm its host key and test it.",
                reverse("site-connect", args=[site.name]),
            )
        elif not site.health.takes_runs:
            yield Step(
                f"Look at {site}", site.health.reason or "It is being checked.", site.get_absolute_url()
            )
    if sites and all(site.health.takes_runs for site in sites):
        yield Step(
            "Sites", f"{len(sites)} site{pluralize(len(sites))}, all up.", reverse("status"), done=True
        )
    people = reverse("people", args=[event.slug])
    if waiting := event.registrations.filter(state=Registration.State.PENDING).count():
        yield Step("Approve registrations", f"{waiting} waiting.", people)
    else:
        yield Step("Registrations", "None is waiting. People register from this page.", people, done=True)
    if not event.jurors.exists():
        yield Step("Appoint jurors", "They score the free routine.", people)
    for judging in Judging.objects.filter(held=True, submission__problem__event=event)[:5]:
        yield Step(f"{judging.submission} is held", judging.fault, judging.submission.get_absolute_url())


def _administrator(person: Person) -> Iterator[Step]:
    for site in person.administered_sites.select_related("health"):
        detail = site.health.reason or site.health.state.label
        yield Step(f"Your site {site}", str(detail), site.get_absolute_url(), done=not site.health.reason)


def _juror(person: Person, event: Event) -> Iterator[Step]:
    left = FreeEntry.objects.filter(team__event=event).exclude(scores__juror=person).count()
    yield Step(
        "Score the free routine", f"{left} left to score.", reverse("jury", args=[event.slug]), done=not left
    )


def _participant(registration: Registration) -> Iterator[Step]:
    person, event = registration.person, registration.event
    if registration.state == Registration.State.PENDING:
        yield Step("Wait for approval", "The organiser has your registration.")
    elif not registration.is_approved:
        yield Step(f"Your registration is {registration.get_state_display().lower()}", registration.reason)
        return
    rows = [login for login in logins.logins(person, event) if not login.site.is_judge_only]
    if rows:
        has_key = person.keys.exists()
        yield Step(
            "Add your SSH key", "You need it only to log in to the sites.", reverse("credentials"), has_key
        )
    if not registration.is_approved:
        return
    if rows:
        ready = sum(login.state == "ready" for login in rows)
        detail = f"Your account is ready on {ready} of {len(rows)}."
        yield Step("Your accounts on the sites", detail, reverse("my-sites"), done=ready == len(rows))
    for problem in event.problems.all():
        sent = problem.submissions.filter(team=registration.team).count()
        detail = f"{sent} sent so far." if sent else "Get the starter kit and send your first entry."
        yield Step(f"Solve “{problem}”", detail, problem.get_absolute_url(), done=bool(sent))
    entered = FreeEntry.objects.filter(team=registration.team).exists()
    detail = "Do something remarkable with the grid, and tell the jury."
    yield Step("Enter the free routine", detail, reverse("free-entry", args=[event.slug]), done=entered)
