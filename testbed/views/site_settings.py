"""A site's settings for blocks, interactive use and bookings."""

from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from accounts.people.permissions import person_of
from accounts.views.common import refusals
from testbed.bookings import bookings, capacity
from testbed.bookings.forms import CalendarForm
from testbed.jobs.blocks import block_settings
from testbed.provisioning import interactive_policy
from testbed.sites.permissions import managed_site
from testbed.sites.settings_forms import BlockSettingsForm, InteractivePolicyForm


@login_required
def blocks(request: HttpRequest, name: str) -> HttpResponse:
    site = managed_site(request, name)
    form = BlockSettingsForm(
        request.POST if request.method == "POST" else None, instance=block_settings.of(site)
    )
    if form.is_valid():
        with refusals(form):
            block_settings.change(site, person_of(request), **form.cleaned_data)
            messages.success(
                request, "Saved. Blocks with other settings finish the runs that they have begun."
            )
            return redirect(site)
    return render(request, "testbed/site_settings/blocks.html", {"site": site, "form": form})


@login_required
def interactive_use(request: HttpRequest, name: str) -> HttpResponse:
    site = managed_site(request, name)
    form = InteractivePolicyForm(
        request.POST if request.method == "POST" else None, instance=interactive_policy.of(site)
    )
    if site.is_judge_only:
        del form.fields["process_cap"]
    if form.is_valid():
        with refusals(form):
            interactive_policy.change(site, person_of(request), **form.cleaned_data)
            messages.success(request, "Saved. It applies to sessions that start from now on.")
            return redirect(site)
    return render(request, "testbed/site_settings/interactive.html", {"site": site, "form": form})


@login_required
def calendar(request: HttpRequest, name: str) -> HttpResponse:
    site = managed_site(request, name)
    form = CalendarForm(request.POST or None, instance=capacity.calendar_of(site))
    if form.is_valid():
        bookings.save_calendar(form.instance, person_of(request))
        messages.success(request, "Saved.")
        return redirect(site)
    return render(request, "bookings/site_settings.html", {"form": form, "site": site})
