"""The lists of all sites: the public status page, and the overview for their managers."""

from collections import Counter
from datetime import timedelta

from django.contrib.auth.decorators import login_required
from django.core.exceptions import PermissionDenied
from django.db.models import Count, Prefetch, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from accounts.core import exports
from accounts.people.permissions import person_of, visitor
from testbed.health import history, resources
from testbed.jobs import deferrals, routes, site_scheduler
from testbed.models import Job, MaintenanceWindow, Site, WebhookMessage
from testbed.models.health import State

DAY = timedelta(days=1)


def status(request: HttpRequest) -> HttpResponse:
    person = visitor(request)
    own = set(person.administered_sites.values_list("pk", flat=True)) if person else set()
    sites, availability = _worst_first(Site.objects.contactable()), history.availability(DAY)
    contributions = [resources.contribution(site) for site in sorted(sites, key=str)]
    context = {
        "rows": [
            {
                "site": site,
                "managed": site.pk in own or (person and person.is_organiser),
                "availability": availability.get(site.pk),
                "paused": deferrals.is_paused(site),
            }
            for site in sites
        ],
        "up": sum(site.health.is_open for site in sites),
        "has_overview": own or (person and person.is_organiser),
        "contributions": contributions,
        "measured": sum(one.nodes > 0 for one in contributions),
        "total_nodes": sum(one.nodes for one in contributions),
        "total_cpus": sum(one.cpus or 0 for one in contributions),
    }
    return render(request, "testbed/status/status.html", context)


def routes_between_sites(request: HttpRequest) -> HttpResponse:
    context = {"routes": routes.listed(), "fresh_hours": routes.FRESH // timedelta(hours=1)}
    return render(request, "testbed/status/routes.html", context)


def resources_csv(request: HttpRequest) -> HttpResponse:
    rows = (resources.contribution(site).row for site in Site.objects.contactable().select_related("health"))
    return exports.table_response(request, exports.Table("resources", resources.HEADINGS, rows))


@login_required
def overview(request: HttpRequest) -> HttpResponse:
    person = person_of(request)
    sites = _worst_first(Site.objects.managed_by(person))
    if not (sites or person.is_organiser):
        raise PermissionDenied("This page is for organisers and the sites' administrators.")
    unfinished = Job.objects.filter(state__in=Job.UNFINISHED).values_list("site", "state").order_by()
    jobs = {(site, state): count for site, state, count in unfinished.annotate(count=Count("pk"))}
    availability = history.availability(DAY)
    tally = Counter((site.health.tone, site.health.label) for site in sites)
    context = {
        "rows": [
            {
                "site": site,
                "availability": availability.get(site.pk),
                "paused": deferrals.is_paused(site),
                "unusable": site_scheduler.why_unusable(site),
                "running": jobs.get((site.pk, Job.State.RUNNING), 0),
                "waiting": sum(jobs.get((site.pk, s), 0) for s in (Job.State.QUEUED, Job.State.SUBMITTED)),
            }
            for site in sites
        ],
        "tally": [(tone, f"{count} {label.lower()}") for (tone, label), count in tally.items()],
        "undelivered": person.is_organiser
        and WebhookMessage.objects.filter(site=None).exclude(error="").first(),
    }
    return render(request, "testbed/status/overview.html", context)


def _worst_first(sites: QuerySet[Site]) -> list[Site]:
    windows = Prefetch("maintenance_windows", MaintenanceWindow.objects.unfinished())
    listed = sites.select_related("health", "provisioning", "job_queue").prefetch_related(windows)
    return sorted(listed, key=lambda site: State.values.index(site.health.state))
