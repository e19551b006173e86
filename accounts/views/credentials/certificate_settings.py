"""The organiser's page for an event's certificates."""

import functools

from django.contrib import messages
from django.db.models import Q, QuerySet
from django.forms import model_to_dict
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from accounts.core.forms.secret_uploads import may_hold_secrets
from accounts.credentials import certificate_policy, event_ca, keyring, subject_proofs
from accounts.credentials.certificate_forms import CertificateSettingsForm, TrustForm
from accounts.formats.certificates.trust import MAX_FILE_BYTES
from accounts.models import CertificateSettings, CertificateSubject, Event
from accounts.people import listings
from accounts.people.permissions import organiser_required, person_of
from accounts.views.common import page_of, refusals
from accounts.views.credentials.certificates import require_certificates


@organiser_required
def overview(request: HttpRequest, event: Event) -> HttpResponse:
    require_certificates(event)
    if request.method != "POST":
        return _page(request, event)
    form = CertificateSettingsForm(request.POST, initial=model_to_dict(CertificateSettings.of(event)))
    if form.is_valid():
        with refusals(form):
            certificate_policy.configure(event, person_of(request), **form.cleaned_data)
            messages.success(request, "The certificate settings are saved.")
            return redirect("certificates", event.slug)
    return _page(request, event, settings_form=form)


@functools.partial(may_hold_secrets, limit=MAX_FILE_BYTES)
@organiser_required
@require_POST
def trust(request: HttpRequest, event: Event) -> HttpResponse:
    require_certificates(event)
    form = TrustForm(request)
    if form.is_valid():
        with refusals(form):
            changed = subject_proofs.trust_authorities(event, form.cleaned_data["files"], person_of(request))
            count = f"{len(changed)} trusted CA{'' if len(changed) == 1 else 's'}"
            messages.success(request, f"Saved {count}." if changed else "The event had all of that already.")
            return redirect("certificates", event.slug)
    return _page(request, event, trust_form=form)


@organiser_required
@require_POST
def distrust(request: HttpRequest, event: Event, authority: int) -> HttpResponse:
    subject_proofs.distrust(get_object_or_404(event.trusted_authorities, pk=authority), person_of(request))
    messages.success(
        request, "The CA is no longer trusted, and the subjects that it proved are claims again."
    )
    return redirect("certificates", event.slug)


@organiser_required
@require_POST
def withdraw(request: HttpRequest, event: Event, subject: int) -> HttpResponse:
    row = get_object_or_404(_subjects(event), pk=subject)
    keyring.withdraw_subject(row, person_of(request))
    done = "The certificate is revoked" if row.is_issued else "The subject is removed"
    messages.success(request, f"{done}, and {row.person} has been told.")
    return redirect("certificates", event.slug)


def _subjects(event: Event) -> QuerySet[CertificateSubject]:
    """Everyone's subjects, since a claim by someone who never registered can block a participant's."""
    elsewhere = Q(proof=CertificateSubject.Proof.ISSUED) & ~Q(proven_in=event)
    return CertificateSubject.objects.exclude(elsewhere).select_related("person", "proven_in")


def _page(
    request: HttpRequest,
    event: Event,
    settings_form: CertificateSettingsForm | None = None,
    trust_form: TrustForm | None = None,
) -> HttpResponse:
    policy, authority = CertificateSettings.of(event), event_ca.find(event)
    subjects = _subjects(event).order_by("person__name", "pk")
    if query := request.GET.get("q", "").strip():
        subjects = listings.search(subjects, query, "display", "person__name", "person__email")
    else:
        subjects = subjects.filter(person__in=event.registrations.values("person"))
    context = {
        "policy": policy,
        "settings_form": settings_form or CertificateSettingsForm(initial=model_to_dict(policy)),
        "trust_form": trust_form or TrustForm(),
        "trusted": event.trusted_authorities.defer("certificate_pem", "crl_pem"),
        "authority": authority,
        "key_is_missing": authority and not event_ca.key_path(authority).exists(),
        "revoked_count": authority and authority.certificates.exclude(revoked_at=None).count(),
        "query": query,
        "page": page_of(request, subjects),
    }
    return render(request, "accounts/credentials/certificates.html", context)
