from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from accounts import keyring
from accounts.credential_forms import CredentialsForm
from accounts.errors import Refused
from accounts.middleware import event_of
from accounts.permissions import person_of


@login_required
def credentials(request: HttpRequest) -> HttpResponse:
    event = event_of(request)
    certificates = bool(event and event.uses_certificates)
    form = CredentialsForm(request.POST or None, request.FILES or None, certificates=certificates)
    if form.is_valid():
        try:
            if not (form.keys or form.subjects):
                raise Refused("Paste something, or choose a file.")
            save_credentials(request, form)
        except Refused as refusal:
            form.add_error(None, str(refusal))
        else:
            return redirect("credentials")
    return render(request, "accounts/credentials.html", {"form": form, "certificates": certificates})


@transaction.atomic
def save_credentials(request: HttpRequest, form: CredentialsForm) -> None:
    person = person_of(request)
    saved = [f"key {key}" for key in keyring.add_keys(person, form.keys)]
    saved += [f"subject {keyring.add_subject(person, subject)}" for subject in form.subjects]
    for description in saved:
        messages.success(request, f"Saved the {description}")
    for note in form.notes:
        messages.info(request, note)


@login_required
@require_POST
def remove_key(request: HttpRequest, key: int) -> HttpResponse:
    keyring.remove_key(get_object_or_404(person_of(request).keys, pk=key))
    messages.success(request, "The key is being removed from every site.")
    return redirect("credentials")


@login_required
@require_POST
def remove_subject(request: HttpRequest, subject: int) -> HttpResponse:
    keyring.remove_subject(get_object_or_404(person_of(request).subjects, pk=subject))
    messages.success(request, "The subject is being removed from every site.")
    return redirect("credentials")
