from django.contrib.auth import login
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from accounts.people import first_start
from accounts.people.forms import FirstOrganiserForm
from accounts.views.common import error_page, refusals


def create_organiser(request: HttpRequest, token: str) -> HttpResponse:
    if not first_start.is_valid(token):
        message = "This link has been used, or the portal has been restarted since and has printed a new one."
        return error_page(request, 404, "Link no longer valid", message)
    form = FirstOrganiserForm(request.POST or None)
    if form.is_valid():
        with refusals(form):
            login(request, first_start.create_organiser(token, **form.cleaned_data))
            return redirect("event-new")
    return render(request, "accounts/first_start.html", {"form": form})
