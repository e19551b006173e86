"""The organiser's pages for phases, the boards' settings, extensions and disqualifications."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from accounts.errors import Refused
from accounts.models import Event
from accounts.people.permissions import organiser_required, person_of
from accounts.views.common import refusals
from portal.contest.models import BoardRules, Disqualification, Extension, Phase
from portal.contest.rules import entrants, phases
from portal.contest.rules.forms import BoardRulesForm, DisqualificationForm, ExtensionForm, PhaseForm


@organiser_required
def schedule(request: HttpRequest, event: Event) -> HttpResponse:
    data, rules = request.POST or None, BoardRules.of(event)
    phase_forms = [PhaseForm(data, event, kind, rules.daily_quota) for kind in Phase.Kind]
    form = BoardRulesForm(data, initial={name: getattr(rules, name) for name in BoardRulesForm.base_fields})
    if all(each.is_valid() for each in (form, *phase_forms)):
        wanted = [phase for each in phase_forms if (phase := each.phase())]
        try:
            phases.configure(event, wanted, actor=person_of(request), **form.cleaned_data)
        except Refused as refusal:
            phase_forms[-1].add_error("opens_at", str(refusal))
        else:
            messages.success(request, "The schedule is saved.")
            return redirect("schedule", event.slug)
    return render(request, "contest/organising/schedule.html", {"form": form, "phase_forms": phase_forms})


@organiser_required
def rulings(request: HttpRequest, event: Event) -> HttpResponse:
    actor = person_of(request)
    extension = ExtensionForm(request.POST if "extend" in request.POST else None, event)
    disqualification = DisqualificationForm(request.POST if "disqualify" in request.POST else None, event)
    if extension.is_valid():
        try:
            extension.grant(actor)
        except Refused as refusal:
            extension.add_error("closes_at", str(refusal))
        else:
            messages.success(request, f"{extension.cleaned_data['team']} has its extension.")
            return redirect("rulings", event.slug)
    if disqualification.is_valid():
        with refusals(disqualification):
            entrants.disqualify(actor=actor, **disqualification.cleaned_data)
            messages.success(request, f"{disqualification.cleaned_data['team']} is disqualified.")
            return redirect("rulings", event.slug)
    context = {
        "extension_form": extension,
        "disqualification_form": disqualification,
        "extensions": Extension.objects.filter(team__event=event).select_related("team", "phase"),
        "disqualifications": Disqualification.objects.filter(team__event=event).select_related("team"),
    }
    return render(request, "contest/organising/rulings.html", context)


@organiser_required
@require_POST
def withdraw_extension(request: HttpRequest, event: Event, number: int) -> HttpResponse:
    phases.withdraw_extension(get_object_or_404(Extension, team__event=event, pk=number), person_of(request))
    return redirect("rulings", event.slug)


@organiser_required
@require_POST
def reinstate(request: HttpRequest, event: Event, number: int) -> HttpResponse:
    entrants.reinstate(get_object_or_404(event.teams, pk=number), person_of(request))
    return redirect("rulings", event.slug)
