"""The settings for health checks and alerts, and maintenance windows."""

from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from accounts.people.permissions import organiser_required, person_of
from accounts.views.common import refusals
from testbed.health import administration
from testbed.health.forms import MaintenanceForm, MonitoringForm, SiteMonitoringForm
from testbed.models import MaintenanceWindow, Monitoring, Site, SiteMonitoring, WebhookMessage
from testbed.sites.permissions import managed_site


@organiser_required
def for_all_sites(request: HttpRequest) -> HttpResponse:
    return _edit(request, MonitoringForm(request.POST or None, instance=Monitoring.get()), None)


@login_required
def for_one_site(request: HttpRequest, name: str) -> HttpResponse:
    site = managed_site(request, name)
    return _edit(request, SiteMonitoringForm(request.POST or None, instance=SiteMonitoring.of(site)), site)


@login_required
def plan_maintenance(request: HttpRequest, name: str) -> HttpResponse:
    site = managed_site(request, name)
    form = MaintenanceForm(request.POST or None, site)
    if form.is_valid():
        with refusals(form):
            if displaced := administration.plan_maintenance(form.instance, person_of(request)):
                messages.warning(request, displaced)
            messages.success(request, "The maintenance window is planned.")
            return redirect(site)
    return render(request, "testbed/site_settings/maintenance.html", {"form": form, "site": site})


@login_required
@require_POST
def end_maintenance(request: HttpRequest, name: str, key: int) -> HttpResponse:
    site = managed_site(request, name)
    if MaintenanceWindow.objects.filter(pk=key).exists():
        administration.end_maintenance(
            get_object_or_404(site.maintenance_windows, pk=key), person_of(request)
        )
    else:
        messages.info(request, "That maintenance window is already cancelled.")
    return redirect(site)


def _edit(request: HttpRequest, form: MonitoringForm | SiteMonitoringForm, site: Site | None) -> HttpResponse:
    if form.is_valid():
        administration.save_settings(form.instance, person_of(request), form.changed_data)
        messages.success(request, "Saved.")
        return redirect(site or "site-overview")
    undelivered = WebhookMessage.objects.filter(site=site).exclude(error="").first()
    return render(
        request,
        "testbed/site_settings/monitoring.html",
        {"form": form, "site": site, "undelivered": undelivered},
    )
