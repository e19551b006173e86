"""Accounts on the sites: a participant's own, and the organiser's grid of everyone's."""

from django.contrib.auth.decorators import login_required
from django.db.models import Q
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from accounts.core import exports
from accounts.models import Event, Registration
from accounts.people import listings
from accounts.people.permissions import organiser_required, person_of
from accounts.views.common import event_of, page_of, refusals
from testbed.models import SiteAccount
from testbed.provisioning import revocations
from testbed.sites import downloads, readiness, survey


@login_required
def my_sites(request: HttpRequest) -> HttpResponse:
    event = event_of(request)
    rows = readiness.logins(person_of(request), event) if event else []
    files = downloads.from_logins(rows, uses_certificates=bool(event and event.uses_certificates))
    return render(request, "testbed/my_sites/my_sites.html", {"logins": rows, "downloads": files})


@login_required
def download(request: HttpRequest, file: str) -> HttpResponse:
    event = event_of(request)
    for found in downloads.for_person(person_of(request), event) if event else []:
        if found.name == file:
            return exports.download(found.name, found.text)
    raise Http404


@login_required
@require_POST
def retry_my_selftest(request: HttpRequest, name: str) -> HttpResponse:
    account = get_object_or_404(SiteAccount, person=person_of(request), site__name=name)
    with refusals(request):
        survey.request_selftest(account)
    return redirect("my-sites")


@organiser_required
def everyones_readiness(request: HttpRequest, event: Event) -> HttpResponse:
    search = request.GET.get("q", "").strip()
    admitted = event.registrations.filter(state__in=Registration.ADMITTED).select_related("person")
    registrations = listings.search(admitted, search, "person__name", "person__email")
    sites, troubled = readiness.sites_of(event), "troubled" in request.GET
    if troubled:
        wrong = Q(state__in=["conflict", "failed"]) | Q(state="ready", selftest_ok=False)
        wrong |= ~Q(subject_conflicts="") | ~Q(unverified="")
        wrong |= Q(pk__in=revocations.still_open(*sites).values("pk"))
        registrations = registrations.filter(
            person__in=SiteAccount.objects.filter(wrong, site__in=sites).values("person")
        )
    page = page_of(request, registrations.order_by("person__name", "pk"))
    people = [registration.person for registration in page]
    columns = [readiness.on_site(site, [person.pk for person in people], event) for site in sites]
    rows = [(person, [column[person.pk] for column in columns]) for person in people]
    context = {"sites": sites, "rows": rows, "page": page, "search": search, "troubled": troubled}
    return render(request, "testbed/my_sites/readiness.html", context)


@organiser_required
def person_readiness(request: HttpRequest, event: Event, person: int) -> HttpResponse:
    someone = get_object_or_404(event.registrations.select_related("person"), person=person).person
    if request.method == "POST":
        account = get_object_or_404(
            someone.site_accounts, site__name=request.POST.get("site", "").replace("\0", "")
        )
        with refusals(request):
            survey.request_selftest(account)
        return redirect(request.path)
    context = {"someone": someone, "logins": readiness.logins(someone, event)}
    return render(request, "testbed/my_sites/person_readiness.html", context)
