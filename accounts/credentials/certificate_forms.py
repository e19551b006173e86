"""Forms for proving a subject, requesting a certificate, and an event's certificate settings."""

from typing import Any

from django import forms

from accounts.core.forms.stale import SharedForm
from accounts.credentials.forms import PastedField, ScreenedForm

PEM = "-----BEGIN CERTIFICATE-----"


class ProofForm(ScreenedForm):
    certificate = PastedField("Certificate", PEM, "Intermediate CAs' certificates may follow it.")
    certificate_file = forms.FileField(label="…or its file, usercert.pem", required=False)
    signature = PastedField("Signature", "", "All that the command printed.")

    def clean(self) -> dict[str, Any]:
        return {
            "certificate": self.one("certificate", "Paste your certificate, or choose its file."),
            "signature": self.one("signature", "Paste what the command printed."),
        }


class CertificateRequestForm(ScreenedForm):
    request = PastedField("Certificate request", "-----BEGIN CERTIFICATE REQUEST-----")
    request_file = forms.FileField(label="…or its file, usercert_request.pem", required=False)

    def clean(self) -> dict[str, Any]:
        return {"request": self.one("request", "Paste the request, or choose its file.")}


class SeveralFiles(forms.FileInput):
    allow_multiple_selected = True


class TrustForm(ScreenedForm):
    authority_file = forms.FileField(
        label="CA files",
        required=False,
        widget=SeveralFiles,
        help_text="Certificates (HASH.0), signing policies and revocation lists (HASH.r0). "
        "Up to 100 files at once; join more into one.",
    )
    authority = PastedField("…or their text", PEM)

    def clean(self) -> dict[str, Any]:
        files = self.take("authority")
        if not (files or self.secret_fields):
            self.add_error(None, "Choose the CA's files, or paste their text.")
        return {"files": files}


class CertificateSettingsForm(SharedForm, forms.Form):
    requires_proof = forms.BooleanField(
        label="Map only proven subjects",
        required=False,
        help_text="Anyone can type another person's subject, or upload their certificate. "
        "Those who have only a claim are mailed, and it leaves the sites' grid-mapfiles.",
    )
    issues_certificates = forms.BooleanField(
        label="Issue certificates to approved participants",
        required=False,
        help_text="The portal makes a CA for this event, which each site's administrator has to trust. "
        "Turning this off again revokes nothing.",
    )
