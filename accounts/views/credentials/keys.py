"""The key page."""

from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from accounts.core.forms.secret_uploads import may_hold_secrets
from accounts.credentials import certificate_policy, event_ca, keyring, subject_proofs
from accounts.credentials.forms import CredentialsForm
from accounts.errors import Refused
from accounts.models import CertificateSettings
from accounts.people.permissions import person_of
from accounts.views.common import event_of, refusals

SYSTEMS = {"windows": "Windows", "macos": "macOS", "linux": "Linux"}


@may_hold_secrets
@login_required
def credentials(request: HttpRequest) -> HttpResponse:
    person = person_of(request)
    event = certificate_policy.event_for(person, event_of(request))
    form = CredentialsForm(request, certificates=event is not None)
    if form.is_valid() and not form.needs_confirming:
        with refusals(form):
            if not (form.keys or form.subjects):
                raise Refused(
                    "Nothing is ticked." if form.understood else "Paste something, or choose a file."
                )
            save_credentials(request, form, replace="replace" in form.data)
            return redirect("credentials")
    if form.understood or form.question:
        return render(request, "accounts/credentials/credentials_preview.html", {"form": form})
    context = {"form": form, "keys": person.keys.all(), "system": _system(request), "systems": SYSTEMS}
    context["subjects"] = person.subjects.select_related("proven_in")
    if event:
        context |= {
            "certificate_event": event,
            "policy": CertificateSettings.of(event),
            "can_prove": subject_proofs.can_prove(event),
            "why_not_issued": event_ca.why_not_issued(person, event),
        }
    return render(request, "accounts/credentials/credentials.html", context)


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
    keyring.withdraw_subject(row, row.person)
    revoked = "The certificate is revoked. " if row.is_issued else ""
    messages.success(request, f"{revoked}The subject is being removed from every site.")
    return redirect("credentials")


def _system(request: HttpRequest) -> str:
    """The operating system that the guide is shown for."""
    if (chosen := request.GET.get("system", "")) in SYSTEMS:
        return chosen
    browser = request.headers.get("User-Agent", "")
    return "windows" if "Windows" in browser else "macos" if "Mac OS" in browser else "linux"
