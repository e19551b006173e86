from django.urls import include, path

from accounts.views import certificate_settings, certificates, credentials, tokens

_certificates = [
    path("", certificate_settings.overview, name="certificates"),
    path("trusted/", certificate_settings.trust, name="ca-trust"),
    path("trusted/<int:authority>/remove/", certificate_settings.distrust, name="ca-distrust"),
    path("subjects/<int:subject>/remove/", certificate_settings.withdraw, name="subject-withdraw"),
    path("prove/", certificates.prove, name="subject-prove"),
    path("request/", certificates.request_certificate, name="certificate-request"),
    path("ca/", certificates.authority, name="event-ca"),
    path(f"ca/{certificates.BUNDLE_NAME}", certificates.bundle, name="event-ca-bundle"),
    path("ca/crl.pem", certificates.revocation_list, name="event-ca-crl"),
]

urlpatterns = [
    path("me/credentials/", credentials.credentials, name="credentials"),
    path("me/keys/<int:key>/remove/", credentials.remove_key, name="key-remove"),
    path("me/subjects/<int:subject>/remove/", credentials.remove_subject, name="subject-remove"),
    path("me/subjects/<int:subject>/certificate/", certificates.issued, name="certificate"),
    path("me/subjects/<int:subject>/usercert.pem", certificates.download, name="certificate-download"),
    path("me/tokens/", tokens.token_list, name="tokens"),
    path("me/tokens/<int:token>/revoke/", tokens.revoke, name="token-revoke"),
    path("events/<slug:event>/certificates/", include(_certificates)),
]
