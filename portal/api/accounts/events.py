"""Events, their rules for registering, and the next steps."""

from typing import Any

from django.http import HttpRequest
from ninja import Router

from accounts.core.forms.events import CloneForm, EventForm
from accounts.models import Event
from accounts.people import registrations
from accounts.people.forms import RegistrationRulesForm
from accounts.people.permissions import person_of, visitor
from portal.api.bodies import Body, fields_of, filled
from portal.api.common import ANYONE, ORGANISERS, Output, Page, find_event, paged
from portal.workflows import events, next_steps

router = Router(tags=["events"], auth=ORGANISERS)


@fields_of(RegistrationRulesForm)
@fields_of(EventForm)
class EventRecord(Output):
    pass


class EventList(Page):
    events: list[EventRecord]
    current: str | None


@fields_of(EventForm)
class NewEvent(Body):
    pass


@fields_of(EventForm, partial=True)
class EventChange(Body):
    pass


@fields_of(CloneForm)
class EventClone(Body):
    pass


@fields_of(RegistrationRulesForm, partial=True)
class RegistrationRulesChange(Body):
    pass


class NextStep(Output):
    title: str
    detail: str
    url: str
    done: bool


class NextSteps(Output):
    steps: list[NextStep]


@router.get("events", response=EventList, auth=ANYONE)
def list_events(request: HttpRequest, page: int = 1) -> dict[str, Any]:
    """`current` is the one that other routes mean when they get no `event`."""
    current = Event.current()
    return paged("events", Event.objects.all(), page) | {"current": current and current.slug}


@router.post("events", response=EventRecord)
def create_event(request: HttpRequest, body: NewEvent) -> Event:
    """It starts with every enabled site and the object-counting problem."""
    return events.create(filled(EventForm(), body).save(commit=False), person_of(request))


@router.get("events/{slug}", response=EventRecord, auth=ANYONE)
def get_event(request: HttpRequest, slug: str) -> Event:
    return find_event(slug)


@router.patch("events/{slug}", response=EventRecord)
def change_event(request: HttpRequest, slug: str, body: EventChange) -> Event:
    event = filled(EventForm(instance=find_event(slug)), body).save(commit=False)
    events.change(event, person_of(request))
    return event


@router.post("events/{slug}/clone", response=EventRecord)
def clone_event(request: HttpRequest, slug: str, body: EventClone) -> Event:
    """A new event with this one's settings, sites, problems, rubric and schedule, and no people."""
    return events.clone(find_event(slug), person_of(request), **filled(CloneForm(), body).cleaned_data)


@router.patch("events/{slug}/registration-rules", response=EventRecord)
def change_registration_rules(request: HttpRequest, slug: str, body: RegistrationRulesChange) -> Event:
    form = filled(RegistrationRulesForm(instance=find_event(slug)), body)
    registrations.change_rules(form.instance, person_of(request), form.changed_data)
    return form.instance


@router.get("next-steps", response=NextSteps, auth=ANYONE)
def list_next_steps(request: HttpRequest, event: str | None = None) -> dict[str, Any]:
    """What the overview tells you to do next."""
    return {"steps": next_steps.for_person(visitor(request), find_event(event))}
