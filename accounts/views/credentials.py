"""The key page."""

from typing import Any

from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from accounts import certificate_policy, event_ca, keyring, subject_proofs
from accounts.credential_forms import CredentialsForm
from accounts.errors import Refused
from accounts.middleware import event_of
from accounts.models import CertificateSettings, Event, Person
from accounts.permissions import person_of
from accounts.secret_uploads import may_hold_secrets
from accounts.views.common import refusals

SYSTEMS = {"windows": "Windows", "macos": "macOS", "linux": "Linux"}


@may_hold_secrets
@login_required
def credentials(request: HttpRequest) -> HttpResponse:
    person = person_of(request)
    certificate_event = certificate_policy.event_for(person, event_of(request))
    form = CredentialsForm(request, certificates=certificate_event is not None)
    if form.is_valid() and not form.needs_confirming:
        with refusals(form):
            if not (form.keys or form.subjects):
                raise Refused(
                    "Nothing is ticked." if form.understood else "Paste something, or choose a file."
                )
            save_credentials(request, form, replace="replace" in form.data)
            return redirect("credentials")
    if form.understood:
        return render(request, "accounts/credentials_preview.html", {"form": form})
    context = {"form": form, "keys": person.keys.all(), "system": _system(request), "systems": SYSTEMS}
    return render(request, "accounts/credentials.html", context | _certificates(person, certificate_event))


def save_credentials(request: HttpRequest, form: CredentialsForm, *, replace: bool = False) -> None:
    person = person_of(request)
    with transaction.atomic():
        saved = [f"key {key}" for key in keyring.add_keys(person, form.keys, replace=replace)]
        saved += [f"subject {keyring.add_subject(person, subject)}" for subject in form.subjects]
    for description in saved:
        messages.success(request, f"Saved the {description}")


@login_required
@require_POST
def remove_key(request: HttpRequest, key: int) -> HttpResponse:
    keyring.remove_key(get_object_or_404(person_of(request).keys, pk=key))
    messages.success(request, "The key is being removed from every site.")
    return redirect("credentials")


@login_required
@require_POST
def remove_subject(request: HttpRequest, subject: int) -> HttpResponse:
    row = get_object_or_404(person_of(request).subjects, pk=subject)
    keyring.remove_subject(row)
    revoked = "The certificate is revoked. " if row.is_issued else ""
    messages.success(request, f"{revoked}The subject is being removed from every site.")
    return redirect("credentials")


def _certificates(person: Person, event: Event | None) -> dict[str, Any]:
    context: dict[str, Any] = {"subjects": person.subjects.select_related("proven_in")}
    if event:
        context |= {
            "certificate_event": event,
            "policy": CertificateSettings.of(event),
            "can_prove": subject_proofs.can_prove(event),
            "why_not_issued": event_ca.why_not_issued(person, event),
        }
    return context


def _system(request: HttpRequest) -> str:
    """The operating system that the guide is shown for."""
    if (chosen := request.GET.get("system", "")) in SYSTEMS:
        return chosen
    browser = request.headers.get("User-Agent", "")
    return "windows" if "Windows" in browser else "macos" if "Mac OS" in browser else "linux"
