"""Reading the audit log."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from accounts.core import exports
from accounts.people.listings import AuditFilterForm
from accounts.people.permissions import organiser_required
from accounts.views.common import page_of


@organiser_required
def log(request: HttpRequest) -> HttpResponse:
    form = AuditFilterForm(request.GET)
    return render(request, "accounts/audit.html", {"form": form, "page": page_of(request, form.entries())})


@organiser_required
def export(request: HttpRequest) -> HttpResponse:
    form = AuditFilterForm(request.GET)
    if not form.is_valid():
        return render(request, "accounts/audit.html", {"form": form}, status=400)
    return exports.table_response(request, form.table())
