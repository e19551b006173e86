"""A site's own page, and its lists of jobs, blocks and incidents."""

from django.contrib.auth.decorators import login_required
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from accounts.people.permissions import person_of
from accounts.views.common import page_of, refusals
from testbed.health import administration, charts, monitor, resources
from testbed.health.discovery import proposal
from testbed.jobs import deferrals, site_scheduler
from testbed.jobs.blocks import usage
from testbed.models import Job, Site, WebhookMessage
from testbed.sites.permissions import managed_site

RECENT, MAPPED_NODES = 6, 600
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
        "unusable": site_scheduler.why_unusable(site),
        "sandbox": proposal.sandbox_in_use(site),
        "paused": deferrals.is_paused(site),
        "undelivered": WebhookMessage.objects.filter(site=site).exclude(error="").first(),
        "nodes": nodes,
        "mismatches": resources.contribution(site).mismatches,
        "troubled_nodes": [node for node in nodes if node["state"] in NODE_ORDER and node["note"]][:RECENT],
        "span": span,
        "spans": {key: label for key, (label, _) in charts.SPANS.items()},
        "charts": charts.charts(site, span),
        "incidents": site.incidents.all()[:RECENT],
        "windows": site.maintenance_windows.unfinished(),
        "jobs": _jobs(site)[:RECENT],
        "why_deferred": _why_deferred(site),
        "most_jobs": deferrals.most_jobs(site),
        "node_hours": site.job_queue.node_seconds / 3600,
        "max_node_hours": deferrals.cap(site, "max_node_hours"),
    }
    return render(request, "testbed/site_page/site.html", context)


@login_required
def jobs(request: HttpRequest, name: str) -> HttpResponse:
    site = managed_site(request, name)
    page = page_of(request, _jobs(site))
    return render(
        request,
        "testbed/site_page/jobs.html",
        {"site": site, "page": page, "why_deferred": _why_deferred(site)},
    )


@login_required
def blocks(request: HttpRequest, name: str) -> HttpResponse:
    site = managed_site(request, name)
    context = {"site": site, "usage": usage.of(site), "page": page_of(request, usage.newest_blocks(site))}
    return render(request, "testbed/site_page/blocks.html", context)


@login_required
def incidents(request: HttpRequest, name: str) -> HttpResponse:
    site = managed_site(request, name)
    page = page_of(request, site.incidents.all())
    return render(request, "testbed/site_page/incidents.html", {"site": site, "page": page})


@login_required
@require_POST
def check_now(request: HttpRequest, name: str) -> HttpResponse:
    site = managed_site(request, name)
    by_hand = (
        " Its accounts aren't: for those, run a request from its Changes page." if site.is_manual else ""
    )
    with refusals(request, success=f"{site} is being checked, and a test job will follow.{by_hand}"):
        monitor.check_thoroughly(site)
    return redirect(site)


@login_required
@require_POST
def confirm_fork(request: HttpRequest, name: str) -> HttpResponse:
    site = managed_site(request, name)
    administration.confirm_fork(site, person_of(request))
    return redirect(site)


def _jobs(site: Site) -> QuerySet[Job]:
    return site.jobs.defer("spec").order_by("-queued_at", "-pk")


def _why_deferred(site: Site) -> str:
    first = site.jobs.filter(state=Job.State.QUEUED).first()
    return deferrals.why_deferred(first) if first else ""
