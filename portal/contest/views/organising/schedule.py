"""The organiser's pages for phases, boards, problems' dates, extensions and disqualifications."""

from django.contrib import messages
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from accounts.errors import Refused
from accounts.models import Event
from accounts.people.permissions import organiser_required, person_of, staff_required
from accounts.views.common import refusals
from portal.contest.models import BoardRules, Disqualification, Phase
from portal.contest.rules import agenda, entrants, extensions
from portal.contest.rules.forms import (
    BoardRulesForm,
    DatesForm,
    DisqualificationForm,
    ExtensionForm,
    LatePolicyForm,
    PhaseForm,
)
from portal.contest.rules.schedule import configure, set_dates, set_late_policy
from portal.contest.rules.visibility import Audience


@organiser_required
def schedule(request: HttpRequest, event: Event) -> HttpResponse:
    data, rules = request.POST or None, BoardRules.of(event)
    phase_forms = [PhaseForm(data, event, kind, rules.daily_quota) for kind in Phase.Kind]
    form = BoardRulesForm(data, initial={name: getattr(rules, name) for name in BoardRulesForm.base_fields})
    if all(each.is_valid() for each in (form, *phase_forms)):
        wanted = [phase for each in phase_forms if (phase := each.phase())]
        try:
            configure(event, wanted, actor=person_of(request), **form.cleaned_data)
        except Refused as refusal:
            kind, _, field = getattr(refusal, "field", "").rpartition(".")
            at_fault = phase_forms[-1] if kind else form if field else phase_forms[0]
            at_fault.add_error(field or None, str(refusal))
        else:
            messages.success(request, "The schedule is saved.")
            return redirect("schedule", event.slug)
    return render(request, "contest/organising/schedule.html", {"form": form, "phase_forms": phase_forms})


@organiser_required
def dates(request: HttpRequest, event: Event) -> HttpResponse:
    data, actor, audience = request.POST or None, person_of(request), Audience.reading(request, event)
    forms = [DatesForm(data, problem) for problem in event.problems.all()]
    # A problem that was added after the page was drawn keeps its dates.
    forms = [each if each.was_sent else DatesForm(None, each.problem) for each in forms]
    policy, sent = LatePolicyForm(data, audience.rules), [each for each in forms if each.is_bound]
    if all(each.is_valid() for each in (policy, *sent)):
        with transaction.atomic():
            with refusals(policy):
                set_late_policy(event, policy.policy(), actor)
            for each in (each for each in sent if each.changed):
                try:
                    set_dates(each.problem, actor, **{name: each.cleaned_data[name] for name in each.changed})
                except Refused as refusal:
                    each.add_error(getattr(refusal, "field", "due_at"), str(refusal))
            if not any(each.errors for each in (policy, *sent)):
                messages.success(request, "The dates are saved.")
                return redirect("dates", event.slug)
            transaction.set_rollback(True)
    context = {"forms": forms, "policy": policy, "first": audience.deadlines.first}
    return render(request, "contest/organising/dates.html", context)


@staff_required
def rulings(request: HttpRequest, event: Event) -> HttpResponse:
    actor, audience = person_of(request), Audience.reading(request, event)
    if "disqualify" in request.POST and not actor.is_organiser:
        messages.error(request, "Only organisers disqualify a team.")
        return redirect("rulings", event.slug)
    extension = ExtensionForm(request.POST if "extend" in request.POST else None, audience)
    if (current := agenda.current_problem(audience)) and current.has_deadline:
        extension.initial["phase"] = extension.choice_of(current.name)
    disqualification = DisqualificationForm(request.POST if "disqualify" in request.POST else None, event)
    if extension.is_valid():
        try:
            extension.grant(actor)
        except Refused as refusal:
            extension.add_error("closes_at", str(refusal))
        else:
            messages.success(request, f"The extension for {extension.cleaned_data['team']} is granted.")
            return redirect("rulings", event.slug)
    if disqualification.is_valid():
        with refusals(disqualification):
            entrants.disqualify(actor=actor, **disqualification.cleaned_data)
            messages.success(request, f"{disqualification.cleaned_data['team']} is disqualified.")
            return redirect("rulings", event.slug)
    context = {
        "extension_form": extension,
        "disqualification_form": disqualification,
        "extensions": extensions.visible_to(audience),
        "disqualifications": Disqualification.objects.filter(team__event=event).select_related("team"),
    }
    return render(request, "contest/organising/rulings.html", context)


@staff_required
@require_POST
def withdraw_extension(request: HttpRequest, event: Event, number: int) -> HttpResponse:
    extension = get_object_or_404(extensions.visible_to(Audience.reading(request, event)), pk=number)
    with refusals(request):
        extensions.withdraw(extension, person_of(request))
    return redirect("rulings", event.slug)


@organiser_required
@require_POST
def reinstate(request: HttpRequest, event: Event, number: int) -> HttpResponse:
    entrants.reinstate(get_object_or_404(event.teams, pk=number), person_of(request))
    return redirect("rulings", event.slug)
