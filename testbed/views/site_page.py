from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from testbed import sites
from testbed.views.access import managed_site


@login_required
def detail(request: HttpRequest, name: str) -> HttpResponse:
    site = managed_site(request, name)
    context = {
        "site": site,
        "accounts": site.accounts.select_related("person"),
        "changes": site.incidents.all()[:10],
    }
    return render(request, "testbed/site.html", context)


@login_required
@require_POST
def check_now(request: HttpRequest, name: str) -> HttpResponse:
    site = managed_site(request, name)
    sites.look_again(site)
    return redirect(site)
