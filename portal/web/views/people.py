"""Downloading and erasing a person's data, which is spread over all the apps."""

from allauth.account.decorators import reauthentication_required
from django import forms
from django.contrib import messages
from django.contrib.auth import logout
from django.contrib.auth.decorators import login_required
from django.http import FileResponse, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from accounts.core.forms.fields import AddressField
from accounts.models import Person
from accounts.people.permissions import organiser_required, person_of
from accounts.views.common import refusals
from portal.workflows import erasure, personal_data


class ErasureForm(forms.Form):
    email = AddressField(
        label="Type the address to confirm", widget=forms.EmailInput({"autocomplete": "off"})
    )


@login_required
def my_data(request: HttpRequest) -> FileResponse:
    return personal_data.download(person_of(request))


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
    context = {"someone": someone, "form": form, "obstacles": erasure.why_cannot_erase(someone)}
    return render(request, "accounts/profile/erase.html", context)
