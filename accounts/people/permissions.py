"""Who is asking, and what they may do."""

import functools
from collections.abc import Callable
from typing import Any

from django.contrib.auth.decorators import login_required
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponseBase

from accounts.models import Event, Person, Registration

View = Callable[..., HttpResponseBase]


def visitor(request: HttpRequest) -> Person | None:
    return request.user if isinstance(request.user, Person) else None


def person_of(request: HttpRequest) -> Person:
    """The logged-in person, in a view that requires one."""
    person = visitor(request)
    if person is None:
        raise PermissionDenied("Log in first.")
    return person


def registration_of(person: Person | None, event: Event | None) -> Registration | None:
    if person is None or event is None:
        return None
    return event.registrations.select_related("team", "person").filter(person=person).first()


def is_juror(person: Person | None, event: Event | None) -> bool:
    return person is not None and event is not None and event.jurors.filter(pk=person.pk).exists()


def is_assistant(person: Person | None, event: Event | None) -> bool:
    return person is not None and event is not None and event.assistants.filter(pk=person.pk).exists()


def is_staff(person: Person | None, event: Event | None) -> bool:
    """Whether they are an organiser, or an assistant of this event."""
    return person is not None and (person.is_organiser or is_assistant(person, event))


def organiser_required(view: View) -> View:
    @login_required
    @functools.wraps(view)
    def checked(request: HttpRequest, **arguments: Any) -> HttpResponseBase:
        if not person_of(request).is_organiser:
            raise PermissionDenied("This page is for organisers.")
        return view(request, **arguments)

    return checked


def staff_required(view: View) -> View:
    @login_required
    @functools.wraps(view)
    def checked(request: HttpRequest, event: Event, **arguments: Any) -> HttpResponseBase:
        if not is_staff(person_of(request), event):
            raise PermissionDenied("This page is for organisers and the event's assistants.")
        return view(request, event=event, **arguments)

    return checked


def juror_required(view: View) -> View:
    @login_required
    @functools.wraps(view)
    def checked(request: HttpRequest, event: Event, **arguments: Any) -> HttpResponseBase:
        if not is_juror(person_of(request), event):
            raise PermissionDenied("This page is for the event's jurors.")
        return view(request, event=event, **arguments)

    return checked
