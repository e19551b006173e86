"""Sites' status, checks, jobs, maintenance and alerts."""

from datetime import datetime, timedelta
from typing import Any

from django.db import transaction
from django.db.models import Prefetch
from django.forms import model_to_dict
from django.http import HttpRequest
from django.shortcuts import get_object_or_404
from ninja import Router

from accounts.people.permissions import person_of
from portal.api.bodies import Body, fields_of, filled
from portal.api.common import ANYONE, NO_CONTENT, ORGANISERS, Output, Page, at, paged
from testbed.health import administration, history, monitor, resources
from testbed.health.forms import MaintenanceForm, MonitoringForm, SiteMonitoringForm
from testbed.jobs import deferrals
from testbed.models import MaintenanceWindow, Monitoring, Site, SiteMonitoring
from testbed.sites.permissions import managed_site

router = Router(tags=["site health"])


@fields_of(MaintenanceForm)
class Maintenance(Output):
    id: int


class PlannedMaintenance(Maintenance):
    """`displaced` says what became of the bookings in its way, if there were any."""

    displaced: str


class MaintenanceList(Page):
    windows: list[Maintenance]


@fields_of(MaintenanceForm, partial=True)
class NewMaintenance(Body):
    """By default it starts now, and ends two hours from now."""


class PublicSite(Output):
    """`state` is what the checks found. While `maintenance_until` is set, the site takes no runs even so.

    `availability` is the percentage of the last 24 hours' checks at which it took runs. `nodes` is 0 until
    measured. `addresses` is private, public, mixed or unknown. `mismatches` says where its record disagrees.
    """

    name: str
    institution: str
    state: str
    reason: str
    maintenance_until: datetime | None
    paused: bool
    availability: float | None
    checked_at: datetime | None
    nodes: int
    cpus: int | None
    addresses: str
    mismatches: list[str]
    maintenance: list[Maintenance]


class PublicSites(Page):
    sites: list[PublicSite]


class HealthCheck(Output):
    name: str
    state: str
    seen: str
    advice: str = ""


class NodeState(Output):
    name: str
    state: str
    cpus: int = 0
    note: str = ""


class SoftwareFound(Output):
    name: str
    installed: bool
    version: str
    required: bool
    problem: str


class SiteHealth(Output):
    state: str
    detail: str
    maintenance_until: datetime | None
    checked_at: datetime | None
    load: float | None
    jobs_waiting: int | None
    checks: list[HealthCheck]
    nodes: list[NodeState]
    software: list[SoftwareFound]


class IncidentRecord(Output):
    state: str
    detail: str
    started_at: datetime
    ended_at: datetime | None


class IncidentList(Page):
    incidents: list[IncidentRecord]


class JobRecord(Output):
    id: int
    state: str
    batch_id: str = at("native_id")
    test: bool = at("is_test")
    queued_at: datetime
    finished_at: datetime | None
    node_seconds: float
    message: str


class JobList(Page):
    jobs: list[JobRecord]


@fields_of(MonitoringForm)
class MonitoringRecord(Output):
    pass


@fields_of(MonitoringForm)
class MonitoringChange(Body):
    pass


@fields_of(SiteMonitoringForm)
class SiteMonitoringRecord(Output):
    pass


@fields_of(SiteMonitoringForm)
class SiteMonitoringChange(Body):
    pass


@router.get("status", response=PublicSites, auth=ANYONE)
def get_public_status(request: HttpRequest, page: int = 1) -> dict[str, Any]:
    windows = Prefetch("maintenance_windows", MaintenanceWindow.objects.unfinished())
    rows = Site.objects.contactable().select_related("health", "provisioning", "job_queue")
    reply = paged("sites", rows.prefetch_related(windows), page)
    availability = history.availability(timedelta(days=1))
    return reply | {"sites": [_public(site, availability.get(site.pk)) for site in reply["sites"]]}


@router.get("sites/{name}/health", response=SiteHealth)
def get_site_health(request: HttpRequest, name: str) -> Any:
    return managed_site(request, name).health


@router.post("sites/{name}/check", response=NO_CONTENT)
def check_site_now(request: HttpRequest, name: str) -> None:
    """Make every check as soon as possible, with a test job. Poll `health` for what they find."""
    monitor.check_thoroughly(managed_site(request, name))


@router.get("sites/{name}/incidents", response=IncidentList)
def list_incidents(request: HttpRequest, name: str, page: int = 1) -> dict[str, Any]:
    return paged("incidents", managed_site(request, name).incidents.all(), page)


@router.get("sites/{name}/jobs", response=JobList)
def list_site_jobs(request: HttpRequest, name: str, page: int = 1) -> dict[str, Any]:
    jobs = managed_site(request, name).jobs.defer("spec", "result")
    return paged("jobs", jobs.order_by("-queued_at", "-pk"), page)


@router.get("sites/{name}/maintenance", response=MaintenanceList)
def list_maintenance(request: HttpRequest, name: str, page: int = 1) -> dict[str, Any]:
    return paged("windows", managed_site(request, name).maintenance_windows.unfinished(), page)


@router.post("sites/{name}/maintenance", response=PlannedMaintenance)
def plan_maintenance(request: HttpRequest, name: str, body: NewMaintenance) -> dict[str, Any]:
    """While it lasts, no alert is sent and no job is started. It may not overlap another."""
    window = filled(MaintenanceForm(None, managed_site(request, name)), body).instance
    displaced = administration.plan_maintenance(window, person_of(request))
    return model_to_dict(window) | {"displaced": displaced}


@router.delete("sites/{name}/maintenance/{int:number}", response=NO_CONTENT)
def end_maintenance(request: HttpRequest, name: str, number: int) -> None:
    window = get_object_or_404(managed_site(request, name).maintenance_windows, pk=number)
    administration.end_maintenance(window, person_of(request))


@router.get("monitoring", response=MonitoringRecord, auth=ORGANISERS)
def get_monitoring(request: HttpRequest) -> Monitoring:
    return Monitoring.objects.first() or Monitoring()


@router.patch("monitoring", response=MonitoringRecord, auth=ORGANISERS)
def change_monitoring(request: HttpRequest, body: MonitoringChange) -> Monitoring:
    with transaction.atomic():  # The row is made on demand.
        form = filled(MonitoringForm(instance=Monitoring.get()), body)
        administration.save_settings(form.instance, person_of(request), form.changed_data)
    return form.instance


@router.get("sites/{name}/monitoring", response=SiteMonitoringRecord)
def get_site_monitoring(request: HttpRequest, name: str) -> SiteMonitoring:
    return SiteMonitoring.of(managed_site(request, name))


@router.patch("sites/{name}/monitoring", response=SiteMonitoringRecord)
def change_site_monitoring(request: HttpRequest, name: str, body: SiteMonitoringChange) -> SiteMonitoring:
    form = filled(SiteMonitoringForm(instance=SiteMonitoring.of(managed_site(request, name))), body)
    administration.save_settings(form.instance, person_of(request), form.changed_data)
    return form.instance


def _public(site: Site, availability: float | None) -> dict[str, Any]:
    lent = resources.contribution(site)
    return {
        "name": site.name,
        "institution": site.institution,
        "state": site.health.state,
        "reason": site.health.reason or site.health.why_closed,
        "maintenance_until": site.health.maintenance_until,
        "paused": deferrals.is_paused(site),
        "availability": availability,
        "checked_at": site.health.checked_at,
        "nodes": lent.nodes,
        "cpus": lent.cpus,
        "addresses": lent.addresses,
        "mismatches": lent.mismatches,
        "maintenance": site.maintenance_windows.all(),
    }
