from django.contrib.auth import login
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from accounts import first_start
from accounts.forms import FirstOrganiserForm
from accounts.views.common import refusals


def create_organiser(request: HttpRequest, token: str) -> HttpResponse:
    if not first_start.is_valid(token):
        message = "This link has been used, or the portal has been restarted since and has printed a new one."
        return render(
            request, "error.html", {"title": "Link no longer valid", "message": message}, status=404
        )
    form = FirstOrganiserForm(request.POST or None)
    if form.is_valid():
        with refusals(form):
            login(request, first_start.create_organiser(token, **form.cleaned_data))
            return redirect("event-new")
    return render(request, "accounts/first_start.html", {"form": form})
