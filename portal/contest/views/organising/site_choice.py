"""The organiser's page for the sites across which a problem is timed, or for its pool."""

from typing import Any

from django import forms
from django.contrib import messages
from django.forms import model_to_dict
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from accounts.core.forms.stale import SharedForm
from accounts.models import Event, Person
from accounts.people.permissions import organiser_required, person_of
from accounts.views.common import refusals
from portal.contest.judging import placements
from portal.contest.models import Problem, Rejudge
from portal.contest.models.placements import NodeHourQuota
from portal.contest.organising import site_choice
from portal.contest.rules.node_hours import LEAST_HOURS, MOST_HOURS
from testbed.jobs import support

LEADS = "It has rank 0 and the clock, and runs the reference."


class SitesForm(SharedForm, forms.Form):
    def __init__(self, data: Any, problem: Problem) -> None:
        chosen = {f"site_{number}": site for number, site in enumerate(placements.current(problem), 1)}
        super().__init__(data, initial={"site_1": problem.site} | chosen)
        self.problem = problem
        for number in range(1, placements.to_choose(problem).shape.sites + 1):
            self.fields[f"site_{number}"] = forms.ModelChoiceField(
                problem.event.sites.contactable(), label=f"Site {number}", help_text=LEADS * (number == 1)
            )

    def save(self, actor: Person) -> Rejudge | None:
        return site_choice.choose(self.problem, list(self.cleaned_data.values()), actor)


def _hours(label: str, help_text: str) -> forms.FloatField:
    return forms.FloatField(
        label=label, required=False, min_value=LEAST_HOURS, max_value=MOST_HOURS, help_text=help_text
    )


class PoolForm(SharedForm, forms.Form):
    node_hours = _hours("Node-hours for each team", "In each phase. If empty, there is no such quota.")
    daily_node_hours = _hours("Node-hours a day", "The quotas of entries apply too.")

    def __init__(self, data: Any, problem: Problem) -> None:
        offered, usable = placements.offered(problem), problem.event.sites.contactable()
        nodes = {f"nodes_{site.pk}": count for site, count in offered.items()}
        super().__init__(
            data, initial={"first": problem.site} | nodes | model_to_dict(NodeHourQuota.of(problem))
        )
        self.problem, self.sites = problem, list(dict.fromkeys([*offered, *usable.select_related("health")]))
        quotas, self.fields = self.fields, {}
        for site in self.sites:
            self.fields[f"nodes_{site.pk}"] = forms.IntegerField(
                label=f"Nodes of {site}",
                required=False,
                min_value=0,
                max_value=problem.package.manifest.shape.nodes,
                help_text=f"It has {size}." if (size := support.of(site).size) else "",
            )
        self.fields["first"] = forms.ModelChoiceField(
            usable, label="First site", help_text="An entry that names no shape gets one node of it."
        )
        self.fields.update(quotas)

    def clean(self) -> None:
        if not self.errors and not self.cleaned_data[f"nodes_{self.cleaned_data['first'].pk}"]:
            self.add_error("first", "Offer at least one of its nodes.")

    def save(self, actor: Person) -> Rejudge | None:
        given = self.cleaned_data
        nodes = {
            site: count for site in [given["first"], *self.sites] if (count := given[f"nodes_{site.pk}"])
        }
        hours = {name: given[name] for name in self.base_fields}
        return site_choice.choose(self.problem, list(nodes), actor, nodes=list(nodes.values()), hours=hours)


@organiser_required
def choose_sites(request: HttpRequest, event: Event, name: str) -> HttpResponse:
    problem = get_object_or_404(event.problems, name=name)
    shape, data = placements.to_choose(problem).shape, request.POST if request.method == "POST" else None
    form = PoolForm(data, problem) if shape.pool else SitesForm(data, problem)
    if form.is_valid():
        with refusals(form):
            if rejudge := form.save(person_of(request)):
                return redirect(rejudge)
            messages.success(request, "The pool is saved." if shape.pool else "The sites are saved.")
            return redirect("setup-problem", event.slug, problem.name)
    return render(
        request, "contest/multi_site/sites.html", {"problem": problem, "form": form, "shape": shape}
    )
