from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils import timezone

from accounts.models import Event
from accounts.permissions import organiser_required, person_of
from testbed import sites
from testbed.forms import SiteForm
from testbed.models import Site
from testbed.views.access import managed_site


@organiser_required
def add(request: HttpRequest) -> HttpResponse:
    judge_only = "judge-only" in request.GET
    events = Event.objects.filter(ends_at__gt=timezone.now())
    form = SiteForm(request.POST or None, initial={"events": events, "agent_user": "root"})
    if judge_only:
        del form.fields["agent_user"]
    if form.is_valid():
        return redirect("site-connect", _save(request, form).name)
    return render(request, "testbed/site_form.html", {"form": form, "judge_only": judge_only})


@login_required
def edit(request: HttpRequest, name: str) -> HttpResponse:
    form = SiteForm(request.POST or None, instance=managed_site(request, name))
    if form.is_valid():
        site = _save(request, form)
        messages.success(request, f"Saved {site}.")
        return redirect(site) if site.host_key else redirect("site-connect", site.name)
    return render(request, "testbed/site_form.html", {"form": form, "site": managed_site(request, name)})


@transaction.atomic
def _save(request: HttpRequest, form: SiteForm) -> Site:
    changed = ", ".join(form.changed_data) if form.instance.pk else ""
    site = sites.save(form.save(commit=False), person_of(request), changed)
    form.save_m2m()
    return site
