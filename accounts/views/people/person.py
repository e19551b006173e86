"""The organiser's list of all logins, and the page about one of them."""

from django.contrib import messages
from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from accounts.auth import second_factor
from accounts.models import AuditEntry, Event, Person
from accounts.people import addresses, listings, registrations, teams
from accounts.people.forms import DetailsForm, NewAddressForm
from accounts.people.permissions import organiser_required, person_of
from accounts.views.common import cleaned, page_of, refusals
from accounts.views.people.participants import apply_roster


@organiser_required
def everyone(request: HttpRequest) -> HttpResponse:
    rows = listings.people(Person.objects.all(), request.GET.get("q", ""))
    rows = rows.annotate(verified=addresses.verified()).order_by("-pk")
    rows = rows.prefetch_related(
        "registrations__event", "juried_events", "assisted_events", "administered_sites"
    )
    return render(request, "accounts/people/everyone.html", {"page": page_of(request, rows)})


@organiser_required
@never_cache
def person(request: HttpRequest, person: int) -> HttpResponse:
    someone, actor, reset_link = get_object_or_404(Person, pk=person), person_of(request), ""
    if request.method == "POST":
        with refusals(request):
            match request.POST.get("do"):
                case "reset":
                    reset_link = addresses.reset_link(someone, actor)
                case "forgotten":
                    reset_link = addresses.reset_link(someone, actor, made_by_owner=True)
                case "confirm":
                    addresses.vouch_for(someone, actor)
                    messages.success(request, "The address is confirmed.")
                case "address":
                    addresses.correct(someone, cleaned(NewAddressForm(request.POST))["email"], actor)
                    messages.success(request, f"{someone} now logs in as {someone.email}.")
                case "second-factor":
                    second_factor.remove(someone, actor)
                    messages.success(request, "The second factor is removed.")
        apply_roster(request)
        if not reset_link:
            return redirect(someone)
    history = AuditEntry.objects.filter(Q(person=someone) | Q(actor=someone))
    context = {
        "someone": someone,
        "reset_link": reset_link,
        "verified": addresses.is_verified(someone),
        "has_second_factor": second_factor.is_set_up(someone),
        "registrations": someone.registrations.select_related("event", "team")
        .prefetch_related("team__registrations__person")
        .order_by("-pk"),
        "accounts": someone.site_accounts.prefetch_related("site__health", "site__maintenance_windows"),
        "history": history.select_related("actor", "person")[:10],
    }
    return render(request, "accounts/people/person.html", context)


@organiser_required
def details(request: HttpRequest, event: Event, registration: int) -> HttpResponse:
    row = get_object_or_404(event.registrations, pk=registration, person__is_active=True)
    initial = {name: str(getattr(row, name)) for name in DetailsForm.base_fields}
    form = DetailsForm(request.POST or None, initial=initial)
    if form.is_valid():
        with refusals(form):
            registrations.correct(row, person_of(request), **form.cleaned_data)
            messages.success(request, "The details are saved.")
            return redirect(row.person)
    return render(request, "accounts/people/registration_details.html", {"form": form, "registration": row})


@organiser_required
@require_POST
def take_out_of_team(request: HttpRequest, event: Event, registration: int) -> HttpResponse:
    row = get_object_or_404(event.registrations, pk=registration)
    with refusals(request, success=f"{row.person} now enters alone."):
        teams.take_out(row, person_of(request))
    return redirect(row.person)
