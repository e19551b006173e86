"""The organiser's list of an event's participants, and the rules for joining it."""

import functools
from typing import Any

from django.contrib import messages
from django.db.models import Count, Q, QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST

from accounts import addresses, exports, registrations
from accounts.errors import Refused
from accounts.models import Event, Registration
from accounts.people_forms import BulkDecisionForm, DecisionForm, RegistrationRulesForm, SearchForm
from accounts.permissions import View, organiser_required, person_of, registration_of, visitor
from accounts.views.common import back, cleaned, page_of, refusals

State = Registration.State
SEARCHED = ("person__name", "person__email", "team__name", "affiliation", "student_id", "cluster_user")


@organiser_required
def people(request: HttpRequest, event: Event) -> HttpResponse:
    found = _found(request, event)
    counts = dict(found.order_by().values_list("state").annotate(Count("pk")))
    rows = _listed(request, found).annotate(key_count=Count("person__keys"), waiting=Q(state=State.PENDING))
    context = {
        "page": page_of(request, rows.order_by("-waiting", "pk")),
        "states": [(state, counts.get(state, 0)) for state in State],
        "unconfirmed": _unconfirmed(found).count(),
        "total": sum(counts.values()),
        "waiting": counts.get(State.PENDING, 0),
        "last_waiting": found.filter(state=State.PENDING).order_by("pk").last(),
        "closed_because": registrations.obstacle(event),
    }
    return render(request, "accounts/people.html", context)


@organiser_required
def export(request: HttpRequest, event: Event) -> HttpResponse:
    headings = ["Name", "Email", "Team", "Affiliation", "Student ID", "Cluster user name"]
    rows = (
        [
            *(row.person.name, row.person.email, row.team.name, row.affiliation, row.student_id),
            *(row.cluster_user, row.state, row.verified, row.registered_at),
        ]
        for row in _listed(request, _found(request, event))
    )
    return exports.csv_response(
        f"{event.slug}-participants.csv", [*headings, "State", "Confirmed", "Registered"], rows
    )


@organiser_required
@require_POST
def decide(request: HttpRequest, event: Event, registration: int) -> HttpResponse:
    row, actor = get_object_or_404(event.registrations, pk=registration), person_of(request)
    with refusals(request):
        registrations.decide(row, actor, **cleaned(DecisionForm(request.POST)))
        messages.success(request, f"{row.person}: {row.get_state_display().lower()}.")
    return back(request, reverse("people", args=[event.slug]))


@organiser_required
@require_POST
def decide_many(request: HttpRequest, event: Event) -> HttpResponse:
    actor = person_of(request)
    with refusals(request):
        data = cleaned(BulkDecisionForm(request.POST))
        keys = [int(key) for key in request.POST.getlist("selected") if key.isdecimal() and len(key) < 19]
        if data["up_to"]:
            keys = list(_found(request, event).filter(pk__lte=data["up_to"]).values_list("pk", flat=True))
        elif not keys:
            raise Refused("Tick at least one person first.")
        if data["decision"] == "confirm":
            messages.success(request, f"Addresses confirmed: {registrations.vouch_for(event, keys, actor)}.")
        else:
            refusal = data["reason"] if data["decision"] == "refuse" else ""
            count = registrations.decide_waiting(event, keys, actor, refusal)
            rest = "" if data["up_to"] or count == len(keys) else " The others stay as they are."
            waiting = event.registrations.filter(pk__in=keys, state="pending", person__is_active=True)
            if unconfirmed := waiting.count():
                rest = f" Still waiting, for want of a confirmed address: {unconfirmed}."
            messages.success(request, f"{'Refused' if refusal else 'Approved'}: {count}.{rest}")
    return back(request, reverse("people", args=[event.slug]))


@organiser_required
def rules(request: HttpRequest, event: Event) -> HttpResponse:
    posted = request.POST if request.method == "POST" else None
    form = RegistrationRulesForm(posted, instance=Event.objects.get(pk=event.pk))
    if form.is_valid():
        registrations.change_rules(form.instance, person_of(request), form.changed_data)
        messages.success(request, "The rules for registering are saved.")
        return redirect("people", event.slug)
    context = {"form": form, "taken": len(registrations.place_holders(event))}
    return render(request, "accounts/registration_rules.html", context)


def while_open(view: View) -> View:
    """Say that registration is closed before someone signs up and fills in the form."""

    @functools.wraps(view)
    def checked(request: HttpRequest, event: Event) -> HttpResponseBase:
        person = visitor(request)
        if request.method == "GET" and not registration_of(person, event):
            if person and addresses.is_verified(person):
                invited = event.invitations.open().filter(email=person.email, role="participant")
                if invitation := invited.first():
                    return redirect(invitation)
            if reason := registrations.obstacle(event, person):
                if not event.has_ended:
                    reason += " If you were invited, follow the link in your invitation."
                if person is None:
                    reason += " If you have registered already, log in."
                return render(request, "error.html", {"title": "Registration isn't open", "message": reason})
        return view(request, event=event)

    return checked


def _found(request: HttpRequest, event: Event) -> QuerySet[Any]:
    return SearchForm(request.GET).narrow(event.registrations.all(), *SEARCHED)


def _unconfirmed(rows: QuerySet[Any]) -> QuerySet[Any]:
    return rows.filter(~addresses.verified("person"), person__is_active=True).exclude(state=State.REFUSED)


def _listed(request: HttpRequest, rows: QuerySet[Any]) -> QuerySet[Any]:
    if (state := request.GET.get("state")) in State.values:
        rows = rows.filter(state=state)
    elif state == "unconfirmed":
        rows = _unconfirmed(rows)
    listed: QuerySet[Any] = rows.select_related("person", "team").annotate(
        verified=addresses.verified("person")
    )
    return listed
