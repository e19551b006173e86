"""Adding, editing and removing sites, and choosing their administrators."""

from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from accounts.errors import Refused
from accounts.people.permissions import organiser_required, person_of
from accounts.views.common import refusals
from testbed.sites import editing, removal
from testbed.sites.forms import AdministratorForm, SiteForm
from testbed.sites.permissions import managed_site


@organiser_required
def add(request: HttpRequest) -> HttpResponse:
    judge_only = "judge-only" in request.GET
    form = SiteForm(request.POST or None)
    if judge_only:
        del form.fields["agent_user"], form.fields["mode"]
    if form.is_valid():
        return redirect("site-connect", form.store(person_of(request)).name)
    return render(request, "testbed/site_setup/site_form.html", {"form": form, "judge_only": judge_only})


@login_required
def edit(request: HttpRequest, name: str) -> HttpResponse:
    site = managed_site(request, name)
    form = SiteForm(request.POST or None, instance=site, as_organiser=person_of(request).is_organiser)
    if form.is_valid():
        site = form.store(person_of(request))
        messages.success(request, f"Saved {site}.")
        return redirect(site) if site.host_key else redirect("site-connect", site.name)
    return render(
        request, "testbed/site_setup/site_form.html", {"form": form, "site": managed_site(request, name)}
    )


@organiser_required
def remove(request: HttpRequest, name: str) -> HttpResponse:
    site = managed_site(request, name)
    if request.method == "POST":
        with refusals(request):
            removal.remove(site, person_of(request))
            messages.success(request, f"{site} is removed.")
            return redirect("site-overview")
        return redirect(request.path)
    context = {"site": site, "obstacles": removal.obstacles(site)}
    return render(request, "testbed/site_setup/site_remove.html", context)


@organiser_required
def administrators(request: HttpRequest, name: str) -> HttpResponse:
    site, form = managed_site(request, name), AdministratorForm(request.POST or None)
    if form.is_valid():
        try:
            person = editing.add_administrator(site, form.cleaned_data["email"], person_of(request))
        except Refused as refusal:
            form.add_error("email", str(refusal))
        else:
            messages.success(request, f"{person} now administers {site}.")
            return redirect("site-administrators", site.name)
    return render(request, "testbed/site_setup/administrators.html", {"site": site, "form": form})


@organiser_required
@require_POST
def remove_administrator(request: HttpRequest, name: str, person: int) -> HttpResponse:
    site = managed_site(request, name)
    leaving = get_object_or_404(site.administrators, pk=person)
    editing.remove_administrator(site, leaving, person_of(request))
    messages.success(request, f"{leaving} no longer administers {site}.")
    return redirect("site-administrators", site.name)
