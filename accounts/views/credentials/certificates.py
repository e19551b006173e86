"""A participant proves a subject or gets a certificate, and a site's administrator fetches the CA's files."""

from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from accounts.core import exports
from accounts.core.forms.secret_uploads import may_hold_secrets
from accounts.credentials import event_ca, subject_proofs
from accounts.credentials.certificate_forms import CertificateRequestForm, ProofForm
from accounts.errors import Refused
from accounts.formats.certificates import proof
from accounts.models import CertificateSubject, Event, EventAuthority
from accounts.people.permissions import person_of
from accounts.views.common import refusals

BUNDLE_NAME = "event-ca.tar.gz"
MAKE_REQUEST = (
    "mkdir -p ~/.globus && cd ~/.globus && "
    'if [ -s userkey.pem ]; then echo "userkey.pem exists already"; else '
    "openssl req -new -newkey rsa:3072 -subj /CN=request -keyout userkey.pem -out usercert_request.pem "
    "&& chmod 400 userkey.pem && cat usercert_request.pem; fi"
)


@may_hold_secrets
@login_required
def prove(request: HttpRequest, event: Event) -> HttpResponse:
    require_certificates(event)
    person, form = person_of(request), ProofForm(request)
    if form.is_valid():
        with refusals(form):
            subject = subject_proofs.prove(person, event, **form.cleaned_data)
            messages.success(request, f"You have proven the subject {subject}")
            return redirect("credentials")
    context = {"form": form, "authorities": event.trusted_authorities.defer("crl_pem"), "command": ""}
    if subject_proofs.can_prove(event):
        context["command"] = proof.openssl_command(subject_proofs.challenge(person, event).text)
    return render(request, "accounts/credentials/certificate_proof.html", context)


@may_hold_secrets
@login_required
def request_certificate(request: HttpRequest, event: Event) -> HttpResponse:
    require_certificates(event)
    person, form = person_of(request), CertificateRequestForm(request)
    if form.is_valid():
        with refusals(form):
            subject = event_ca.issue(person, event, form.cleaned_data["request"])
            return redirect("certificate", subject.pk)
    context = {"form": form, "refusal": event_ca.why_not_issued(person, event), "command": MAKE_REQUEST}
    return render(request, "accounts/credentials/certificate_request.html", context)


@login_required
@require_safe
def issued(request: HttpRequest, subject: int) -> HttpResponse:
    return render(
        request, "accounts/credentials/certificate_issued.html", {"subject": _own_issued(request, subject)}
    )


@login_required
@require_safe
def download(request: HttpRequest, subject: int) -> HttpResponse:
    return exports.download("usercert.pem", _own_issued(request, subject).chain_pem, "application/x-pem-file")


@require_safe
def authority(request: HttpRequest, event: Event) -> HttpResponse:
    """Public, like the two downloads: a site's fetch-crl has no login, and none of it names a person."""
    row = get_object_or_404(EventAuthority, event=event)
    context = {
        "authority": row,
        "fingerprint": bytes.fromhex(row.fingerprint).hex(":").upper(),
        "crl_url": event_ca.crl_url(row),
    }
    return render(request, "accounts/credentials/event_ca.html", context)


@never_cache
@require_safe
def bundle(request: HttpRequest, event: Event) -> HttpResponse:
    try:
        content = event_ca.trust_bundle(get_object_or_404(EventAuthority, event=event))
    except Refused as refusal:
        return HttpResponse(str(refusal), "text/plain; charset=utf-8", status=503)
    return exports.download(BUNDLE_NAME, content, "application/gzip")


@never_cache
@require_safe
def revocation_list(request: HttpRequest, event: Event) -> HttpResponse:
    try:
        content = event_ca.revocation_list(get_object_or_404(EventAuthority, event=event))
    except Refused as refusal:
        return HttpResponse(str(refusal), "text/plain; charset=utf-8", status=503)
    return exports.download("crl.pem", content, "application/x-pem-file")


def require_certificates(event: Event) -> None:
    if not event.uses_certificates:
        raise Http404("This event doesn't use certificates.")


def _own_issued(request: HttpRequest, subject: int) -> CertificateSubject:
    return get_object_or_404(person_of(request).subjects, pk=subject, proof=CertificateSubject.Proof.ISSUED)
