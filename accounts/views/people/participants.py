"""The organiser's list of an event's participants, and the rules for joining it."""

from django.contrib import messages
from django.db.models import Count, Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST

from accounts.core import exports
from accounts.core.forms import stale
from accounts.errors import Refused
from accounts.models import Event, Registration
from accounts.people import invitations, listings, registrations
from accounts.people.forms import BulkDecisionForm, DecisionForm, RegistrationRulesForm
from accounts.people.permissions import organiser_required, person_of
from accounts.views.common import back, cleaned, page_of, refusals

State = Registration.State


@organiser_required
def people(request: HttpRequest, event: Event) -> HttpResponse:
    text = request.GET.get("q", "")
    found = listings.registrations(event, text)
    counts = dict(found.order_by().values_list("state").annotate(Count("pk")))
    rows = listings.registrations(event, text, request.GET.get("state")).annotate(
        key_count=Count("person__keys"),
        waiting=Q(state=State.PENDING),
        has_unused_link=invitations.has_unused_invitation(),
    )
    context = {
        "page": page_of(request, rows.order_by("-waiting", "pk")),
        "states": [(state, counts.get(state, 0)) for state in State],
        "unconfirmed": listings.registrations(event, text, "unconfirmed").count(),
        "total": sum(counts.values()),
        "waiting": counts.get(State.PENDING, 0),
        "last_waiting": found.filter(state=State.PENDING).order_by("pk").last(),
        "closed_because": registrations.why_cannot_register(event),
    }
    return render(request, "accounts/people/people.html", context)


@organiser_required
def export(request: HttpRequest, event: Event) -> HttpResponse:
    table = listings.registrations_table(event, request.GET.get("q", ""), request.GET.get("state"))
    return exports.table_response(request, table)


@organiser_required
@require_POST
def decide(request: HttpRequest, event: Event, registration: int) -> HttpResponse:
    row, actor = get_object_or_404(event.registrations, pk=registration), person_of(request)
    with refusals(request):
        if stale.is_stale(request, row.state):
            state = row.get_state_display().lower()
            raise Refused(f"Nothing was changed: {row.person} has become {state} since you opened the page.")
        registrations.decide(row, actor, **cleaned(DecisionForm(request.POST)))
        messages.success(request, f"{row.person}: {row.get_state_display().lower()}.")
        apply_roster(request, invitations.approved_without_link(event).filter(pk=row.pk))
    return back(request, reverse("people", args=[event.slug]))


@organiser_required
@require_POST
def decide_many(request: HttpRequest, event: Event) -> HttpResponse:
    actor = person_of(request)
    with refusals(request):
        data = cleaned(BulkDecisionForm(request.POST))
        keys = [int(key) for key in request.POST.getlist("selected") if key.isdecimal() and len(key) < 19]
        if data["up_to"]:
            found = listings.registrations(event, request.GET.get("q", ""))
            keys = list(found.filter(pk__lte=data["up_to"]).values_list("pk", flat=True))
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
        apply_roster(request, invitations.approved_without_link(event))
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
    return render(request, "accounts/people/registration_rules.html", context)


def apply_roster(request: HttpRequest, without_link: QuerySet[Registration] | None = None) -> None:
    """After approving or confirming: apply the roster, and say who of `without_link` still gets nothing."""
    for remark in invitations.apply_to_confirmed(person_of(request)):
        messages.warning(request, remark)
    if without_link is not None and (count := without_link.count()):
        who = f"{without_link[0].person} is" if count == 1 else f"{count} of those approved are"
        messages.warning(
            request,
            f"{who} on the roster, but registered without their link. They get the roster's team and"
            " student id once they follow the link, or their address is confirmed.",
        )
