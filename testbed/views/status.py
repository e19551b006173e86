from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from accounts.permissions import visitor
from testbed.models import Site
from testbed.models.health import State


def status(request: HttpRequest) -> HttpResponse:
    person = visitor(request)
    rows = [(site, site.is_managed_by(person)) for site in Site.objects.select_related("health")]
    rows = [(site, managed) for site, managed in rows if managed or (site.enabled and site.host_key)]
    rows.sort(key=lambda row: State.values.index(row[0].health.state))
    return render(request, "testbed/status.html", {"rows": rows})
