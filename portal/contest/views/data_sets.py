"""Downloading a problem's data set."""

from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import redirect

from accounts.core.downloads import LongDownload
from accounts.models import Event
from accounts.people.permissions import person_of
from accounts.views.common import refusals
from portal.contest.organising import data_sets
from portal.contest.rules.visibility import readable_problem


@login_required
def download(request: HttpRequest, event: Event, name: str, data_set: str) -> HttpResponseBase:
    problem = readable_problem(person_of(request), event, name)
    file = data_sets.to_download(person_of(request), problem, data_set, request.GET.get("sha256", ""))
    with refusals(request):
        return LongDownload(request, file.path, data_set, file.sha256)
    return redirect(problem)
