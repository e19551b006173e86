"""Pages about people that span the apps."""

import tempfile

from allauth.account.decorators import reauthentication_required
from django import forms
from django.contrib import messages
from django.contrib.auth import logout
from django.contrib.auth.decorators import login_required
from django.http import FileResponse, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path
from django.views.decorators.cache import never_cache

from accounts.forms import AddressField
from accounts.models import Person
from accounts.permissions import organiser_required, person_of
from accounts.views.common import refusals
from portal.workflows import erasure, personal_data


class ErasureForm(forms.Form):
    email = AddressField(
        label="Type the address to confirm", widget=forms.EmailInput({"autocomplete": "off"})
    )


@login_required
@never_cache
def my_data(request: HttpRequest) -> FileResponse:
    file = tempfile.TemporaryFile()  # noqa: SIM115 (the response closes it)
    personal_data.write(person_of(request), file)
    file.seek(0)
    return FileResponse(file, as_attachment=True, filename="my-gridchallenge-data.zip")


@login_required
@reauthentication_required  # type: ignore[untyped-decorator]
def erase_me(request: HttpRequest) -> HttpResponse:
    return _erase(request, person_of(request))


@organiser_required
def erase(request: HttpRequest, person: int) -> HttpResponse:
    return _erase(request, get_object_or_404(Person, pk=person, erased_at=None))


def _erase(request: HttpRequest, someone: Person) -> HttpResponse:
    form, actor = ErasureForm(request.POST or None), person_of(request)
    if form.is_valid() and form.cleaned_data["email"] != someone.email:
        form.add_error("email", f"The address is {someone.email}.")
    if form.is_valid():
        with refusals(form):
            erasure.erase(someone, actor)
            if someone != actor:
                return redirect(someone)
            logout(request)
            messages.success(request, "You have been erased.")
            return redirect("home")
    context = {"someone": someone, "form": form, "obstacles": erasure.obstacles(someone)}
    return render(request, "accounts/erase.html", context)


urlpatterns = [
    path("me/data/", my_data, name="my-data"),
    path("me/erase/", erase_me, name="erase-me"),
    path("people/<int:person>/erase/", erase, name="person-erase"),
]
