from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from accounts.middleware import event_of
from accounts.permissions import person_of
from testbed import logins


@login_required
def my_sites(request: HttpRequest) -> HttpResponse:
    event = event_of(request)
    rows = logins.logins(person_of(request), event) if event else []
    return render(request, "testbed/my_sites.html", {"logins": rows})
