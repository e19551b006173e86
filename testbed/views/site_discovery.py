"""The settings that the portal proposes for a site."""

from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from accounts.errors import Refused
from accounts.people.permissions import person_of
from accounts.views.common import refusals
from testbed.health.discovery import decisions
from testbed.health.discovery import proposal as proposals
from testbed.health.discovery.forms import ChoiceForm
from testbed.sites.permissions import managed_site


@login_required
def proposal(request: HttpRequest, name: str) -> HttpResponse:
    site = managed_site(request, name)
    if request.method == "POST":
        with refusals(request):
            form = ChoiceForm(site, decisions.findings(site), request.POST)
            if not form.is_valid():
                raise Refused("What there is to choose from has changed. Choose again.")
            decisions.choose(site, form.choice(), person_of(request))
        return redirect(request.path)
    return render(
        request, "testbed/site_setup/discovery.html", {"site": site, "proposal": proposals.of(site)}
    )


@login_required
@require_POST
def look_again(request: HttpRequest, name: str) -> HttpResponse:
    site = managed_site(request, name)
    with refusals(request):
        decisions.look_again(site)
    return redirect("site-discovery", site.name)


@login_required
@require_POST
def confirm(request: HttpRequest, name: str) -> HttpResponse:
    site = managed_site(request, name)
    with refusals(request, success=f"The settings of {site} are confirmed."):
        seen, with_additions = request.POST.get("digest", ""), "decline" not in request.POST
        decisions.confirm(site, person_of(request), seen, with_additions=with_additions)
        return redirect(site)
    return redirect("site-discovery", site.name)
