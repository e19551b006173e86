from django.contrib.auth.decorators import login_required
from django.core.paginator import Paginator
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from accounts.permissions import person_of
from accounts.views.common import refusals
from testbed.health import charts, monitor, upkeep
from testbed.jobs import holds, schedulers
from testbed.models import Job, Site, WebhookMessage
from testbed.views.access import managed_site

RECENT, PAGE_SIZE, MAPPED_NODES = 6, 50, 600
NODE_ORDER = ("down", "drained", "unknown")  # Mapped first when there are too many to map.


@login_required
def detail(request: HttpRequest, name: str) -> HttpResponse:
    site = managed_site(request, name)
    span = request.GET.get("span", "")
    span = span if span in charts.SPANS else next(iter(charts.SPANS))
    nodes = site.health.nodes
    if len(nodes) > MAPPED_NODES:
        nodes = sorted(nodes, key=lambda node: node["state"] not in NODE_ORDER)[:MAPPED_NODES]
    context = {
        "site": site,
        "unusable": schedulers.why_unusable(site),
        "paused": holds.is_paused(site),
        "undelivered": WebhookMessage.objects.filter(site=site).exclude(error="").first(),
        "nodes": nodes,
        "troubled_nodes": [node for node in nodes if node["state"] in NODE_ORDER and node["note"]][:RECENT],
        "span": span,
        "spans": {key: label for key, (label, _) in charts.SPANS.items()},
        "charts": charts.charts(site, span),
        "incidents": site.incidents.all()[:RECENT],
        "windows": site.maintenance_windows.unfinished(),
        "jobs": _jobs(site)[:RECENT],
        "hold": _hold(site),
        "most_jobs": holds.most_jobs(site),
        "node_hours": site.job_queue.node_seconds / 3600,
        "max_node_hours": holds.cap(site, "max_node_hours"),
    }
    return render(request, "testbed/site.html", context)


@login_required
def jobs(request: HttpRequest, name: str) -> HttpResponse:
    site = managed_site(request, name)
    page = Paginator(_jobs(site), PAGE_SIZE).get_page(request.GET.get("page"))
    return render(request, "testbed/site_jobs.html", {"site": site, "page": page, "hold": _hold(site)})


@login_required
def incidents(request: HttpRequest, name: str) -> HttpResponse:
    site = managed_site(request, name)
    page = Paginator(site.incidents.all(), PAGE_SIZE).get_page(request.GET.get("page"))
    return render(request, "testbed/site_incidents.html", {"site": site, "page": page})


@login_required
@require_POST
def check_now(request: HttpRequest, name: str) -> HttpResponse:
    site = managed_site(request, name)
    with refusals(request, success=f"{site} is being checked, and a test job will follow."):
        monitor.check_thoroughly(site)
    return redirect(site)


@login_required
@require_POST
def confirm_fork(request: HttpRequest, name: str) -> HttpResponse:
    site = managed_site(request, name)
    upkeep.confirm_fork(site, person_of(request))
    return redirect(site)


def _jobs(site: Site) -> QuerySet[Job]:
    return site.jobs.defer("spec").order_by("-queued_at", "-pk")


def _hold(site: Site) -> str:
    first = site.jobs.filter(state=Job.State.QUEUED).first()
    return holds.reason(first) if first else ""
