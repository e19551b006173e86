"""The organiser's list of an event's people."""

from allauth.account.models import EmailAddress
from django.contrib import messages
from django.db.models import Count, Exists, OuterRef
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from accounts import jurors, registrations
from accounts.errors import Refused
from accounts.forms import DecisionForm, JurorForm
from accounts.models import Event, Registration
from accounts.permissions import organiser_required, person_of


@organiser_required
def people(request: HttpRequest, event: Event) -> HttpResponse:
    form = JurorForm(request.POST or None)
    if form.is_valid():
        try:
            juror = jurors.add(event, form.cleaned_data["email"], person_of(request))
        except Refused as refusal:
            form.add_error("email", str(refusal))
        else:
            messages.success(request, f"{juror} is now a juror.")
            return redirect("people", event.slug)
    verified = EmailAddress.objects.filter(user=OuterRef("person"), verified=True)
    rows = event.registrations.select_related("person", "team").annotate(
        verified=Exists(verified), key_count=Count("person__keys")
    )
    waiting_first = sorted(rows, key=lambda row: (row.state != Registration.State.PENDING, row.pk))
    return render(request, "accounts/people.html", {"registrations": waiting_first, "form": form})


@organiser_required
@require_POST
def decide(request: HttpRequest, event: Event, registration: int) -> HttpResponse:
    row = get_object_or_404(event.registrations, pk=registration)
    form, actor = DecisionForm(request.POST), person_of(request)
    if not form.is_valid():
        messages.error(request, " ".join(str(error) for errors in form.errors.values() for error in errors))
        return redirect("people", event.slug)
    match form.cleaned_data["decision"]:
        case "approve":
            registrations.approve(row, actor)
        case "refuse":
            registrations.refuse(row, actor, form.cleaned_data["reason"])
        case "suspend":
            registrations.suspend(row, actor, form.cleaned_data["reason"])
    messages.success(request, f"{row.person}: {row.get_state_display().lower()}.")
    return redirect("people", event.slug)
