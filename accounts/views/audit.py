"""Reading the audit log."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from accounts import exports
from accounts.people_forms import AuditFilterForm
from accounts.permissions import organiser_required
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
    columns = {
        "Entry": "pk",
        "Time": "at",
        "Action": "action",
        "Detail": "detail",
        "Event": "event__slug",
        "By": "actor__name",
        "By (email)": "actor__email",
        "About": "person__name",
        "About (email)": "person__email",
    }
    rows = form.entries().order_by("pk").values_list(*columns.values())
    return exports.csv_response("audit-log.csv", list(columns), rows.iterator())
