"""The organiser's page for the sites across which a problem is timed."""

from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from accounts.core.forms.stale import SharedForm
from accounts.models import Event
from accounts.people.permissions import organiser_required, person_of
from accounts.views.common import refusals
from portal.contest.judging import placements
from portal.contest.models import Problem
from portal.contest.organising import site_choice


class SitesForm(SharedForm, forms.Form):
    def __init__(self, data: Any, problem: Problem) -> None:
        chosen = {f"site_{number}": site for number, site in enumerate(placements.current(problem), 1)}
        super().__init__(data, initial={"site_1": problem.site} | chosen)
        for number in range(1, placements.to_choose(problem) + 1):
            self.fields[f"site_{number}"] = forms.ModelChoiceField(
                problem.event.sites.contactable(),
                label=f"Site {number}",
                help_text="It has rank 0 and the clock, and runs the reference." if number == 1 else "",
            )


@organiser_required
def choose_sites(request: HttpRequest, event: Event, name: str) -> HttpResponse:
    problem = get_object_or_404(event.problems, name=name)
    form = SitesForm(request.POST if request.method == "POST" else None, problem)
    if form.is_valid():
        with refusals(form):
            if rejudge := site_choice.choose(problem, list(form.cleaned_data.values()), person_of(request)):
                return redirect(rejudge)
            messages.success(request, "The sites are saved.")
            return redirect("setup-problem", event.slug, problem.name)
    return render(request, "contest/multi_site/sites.html", {"problem": problem, "form": form})
