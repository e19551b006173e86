"""One site's accounts, for its administrators and the organisers."""

from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST

from accounts.core import exports
from accounts.errors import Refused
from accounts.people import listings
from accounts.people.permissions import person_of
from accounts.views.common import page_of, refusals
from testbed.provisioning import naming, reconcile, replies, suspensions, teardown
from testbed.sites import manual, readiness, summary, survey
from testbed.sites.permissions import managed_site

PER_PAGE = 50


@login_required
def accounts(request: HttpRequest, name: str) -> HttpResponse:
    site = managed_site(request, name)
    if request.method == "POST":
        survey.request_usage(site)
        return redirect(request.path)
    search = request.GET.get("q", "").strip()
    page = page_of(
        request, listings.search(site.accounts.select_related("person"), search, "name", "person__name")
    )
    people = [account.person_id for account in page]
    found = readiness.on_site(site, people)
    suspended = {row.person_id: row for row in site.suspensions.filter(person__in=people)}
    barred = site.suspensions.exclude(person__in=site.accounts.values("person"))
    context = {
        "site": site,
        "page": page,
        "search": search,
        "barred": barred.select_related("person").order_by("pk")[:PER_PAGE],
        "rows": [(account, found[account.person_id], suspended.get(account.person_id)) for account in page],
    }
    return render(request, "testbed/site_accounts/accounts.html", context)


@login_required
@require_POST
def change_account(request: HttpRequest, name: str, account: int) -> HttpResponse:
    site, actor = managed_site(request, name), person_of(request)
    row, action = get_object_or_404(site.accounts, pk=account), request.POST.get("action")
    with refusals(request):
        if action == "suspend":
            suspensions.suspend(site, row.person, actor, replies.clean(request.POST.get("reason", "")))
        elif action == "rename":
            naming.rename(row, actor)
        elif action == "selftest":
            survey.request_selftest(row)
    return redirect(reverse("site-accounts", args=[site.name], query={"q": row.name}))


@login_required
@require_POST
def lift_suspension(request: HttpRequest, name: str, suspension: int) -> HttpResponse:
    site = managed_site(request, name)
    with refusals(request):
        suspensions.lift(site, get_object_or_404(site.suspensions, pk=suspension).person, person_of(request))
    return redirect("site-accounts", site.name)


@login_required
def plan(request: HttpRequest, name: str) -> HttpResponse:
    site, actor = managed_site(request, name), person_of(request)
    if request.method == "POST":
        with refusals(request):
            if "approve" in request.POST:
                reconcile.approve(site, replies.clean(request.POST["approve"]), actor)
                messages.success(request, "The plan is approved, and is being applied.")
            elif "overrule" in request.POST:
                reconcile.overrule_site(site, actor)
                messages.success(request, "The portal carries on from its own records.")
            elif "close_unlisted" in request.POST:
                teardown.close_unlisted(site, actor)
                messages.success(request, "Those accounts are being closed.")
        return redirect(request.path)
    status = site.provisioning
    context = {
        "site": site,
        "page": Paginator(summary.by_account(status.plan), PER_PAGE).get_page(request.GET.get("page")),
        "verbs": [(verb, manual.VERBS[verb]) for verb in manual.verbs(status)] if site.is_manual else [],
        "repairs": [(repair, summary.describe(repair.action)) for repair in site.repairs.all()[:PER_PAGE]],
    }
    return render(request, "testbed/site_accounts/plan.html", context)


@login_required
@require_POST
def download_request(request: HttpRequest, name: str) -> HttpResponse:
    site, verb = managed_site(request, name), request.POST.get("verb", "")
    with refusals(request):
        content = manual.make_request(site, verb, person_of(request))
        return exports.download(f"{site}-{verb}.json", content, "application/json")
    return redirect("site-plan", site.name)


@login_required
@require_POST
def upload_reply(request: HttpRequest, name: str) -> HttpResponse:
    site = managed_site(request, name)
    with refusals(request):
        if not (files := request.FILES.getlist("reply")):
            raise Refused("Choose the file that holds the agent's reply.")
        verb = manual.take_reply(site, files[0].read(replies.MAX_BYTES + 1), person_of(request))
        messages.success(request, f"The reply to {verb} is recorded.")
    return redirect("site-plan", site.name)


@login_required
def tear_down(request: HttpRequest, name: str) -> HttpResponse:
    site = managed_site(request, name)
    if request.method == "POST":
        with refusals(request):
            if request.POST.get("confirm", "").strip() != site.name:
                raise Refused(f"Type the site's name, {site}, to confirm. Nothing was deleted.")
            teardown.request(site, request.POST.get("names", "").split(), person_of(request))
        return redirect(request.path)
    context = {
        "site": site,
        "candidates": teardown.candidates(site.provisioning),
        "page": Paginator(site.teardowns.all(), 5).get_page(request.GET.get("page")),
    }
    return render(request, "testbed/site_accounts/teardown.html", context)
