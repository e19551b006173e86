from django import forms
from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from accounts.permissions import person_of
from accounts.views.common import page_of, refusals
from testbed.jobs import block_settings, usage
from testbed.models.blocks import BlockSettings
from testbed.views.access import managed_site

SettingsForm = forms.modelform_factory(BlockSettings, fields=block_settings.FIELDS)


@login_required
def blocks(request: HttpRequest, name: str) -> HttpResponse:
    site = managed_site(request, name)
    context = {"site": site, "usage": usage.of(site), "page": page_of(request, usage.newest_blocks(site))}
    return render(request, "testbed/site_blocks.html", context)


@login_required
def settings(request: HttpRequest, name: str) -> HttpResponse:
    site = managed_site(request, name)
    form = SettingsForm(request.POST if request.method == "POST" else None, instance=block_settings.of(site))
    if form.is_valid():
        with refusals(form):
            block_settings.change(site, person_of(request), **form.cleaned_data)
            messages.success(
                request, "Saved. Blocks with other settings finish the runs that they have begun."
            )
            return redirect(site)
    return render(request, "testbed/block_settings.html", {"site": site, "form": form})
