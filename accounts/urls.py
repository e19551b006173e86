"""The pages about logins, credentials and people."""

from allauth.account import views as account
from allauth.socialaccount import views as social
from django.urls import include, path, re_path

from accounts.views import audit, first_start, oidc, outbox, profile, tokens
from accounts.views.credentials import certificate_settings, certificates, keys
from accounts.views.people import invitations, participants, person, registration, roles, rosters, teams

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
_event = [
    path("register/", registration.register, name="register"),
    path("team/", teams.team, name="team"),
    path("people/", participants.people, name="people"),
    path("people.csv", participants.export, name="people-export"),
    path("people.xlsx", participants.export, name="people-workbook"),
    path("people/rules/", participants.rules, name="registration-rules"),
    path("people/decide/", participants.decide_many, name="registrations-decide"),
    path("people/<int:registration>/decide/", participants.decide, name="registration-decide"),
    path("people/<int:registration>/edit/", person.details, name="registration-edit"),
    path("people/<int:registration>/alone/", person.take_out_of_team, name="registration-alone"),
    path("roster/", rosters.upload, name="roster"),
    path("roster/import/", rosters.apply, name="roster-import"),
    path("invitations/", invitations.invitation_list, name="invitations"),
    path("invitations/links/", invitations.links, name="invitation-links"),
    path("invitations/<int:invitation>/", invitations.change, name="invitation-change"),
    path("roles/", roles.staff, name="roles"),
    path("roles/<int:person>/remove/", roles.remove, name="role-remove"),
    path("roles/second-factor/", roles.require_second_factor, name="second-factor-rule"),
]
# The pages of django-allauth that this portal uses.
_logins = [
    path("login/", account.login, name="account_login"),
    path("logout/", account.logout, name="account_logout"),
    path("inactive/", account.account_inactive, name="account_inactive"),
    path("signup/", account.signup, name="account_signup"),
    path("reauthenticate/", account.reauthenticate, name="account_reauthenticate"),
    path("email/", profile.address, name="account_email"),
    path("email/<str:token>/", profile.change_address, name="address-change"),
    path("confirm-email/", account.email_verification_sent, name="account_email_verification_sent"),
    path("confirm-email/<str:key>/", profile.ConfirmAddress.as_view(), name="account_confirm_email"),
    path("password/change/", account.password_change, name="account_change_password"),
    path("password/set/", account.password_set, name="account_set_password"),
    path("password/reset/", account.password_reset, name="account_reset_password"),
    path("password/reset/done/", account.password_reset_done, name="account_reset_password_done"),
    path(
        "password/reset/key/done/",
        account.password_reset_from_key_done,
        name="account_reset_password_from_key_done",
    ),
    re_path(
        r"^password/reset/key/(?P<uidb36>[0-9A-Za-z]+)-(?P<key>.+)/$",
        account.password_reset_from_key,
        name="account_reset_password_from_key",
    ),
    path("2fa/", include("allauth.mfa.urls")),
    path("oidc/cancelled/", social.login_cancelled, name="socialaccount_login_cancelled"),
    path("oidc/<slug:provider_id>/login/", oidc.login, name="openid_connect_login"),
    path("oidc/<slug:provider_id>/login/callback/", oidc.callback, name="openid_connect_callback"),
]

urlpatterns = [
    path("me/credentials/", keys.credentials, name="credentials"),
    path("me/keys/<int:key>/remove/", keys.remove_key, name="key-remove"),
    path("me/subjects/<int:subject>/remove/", keys.remove_subject, name="subject-remove"),
    path("me/subjects/<int:subject>/certificate/", certificates.issued, name="certificate"),
    path("me/subjects/<int:subject>/usercert.pem", certificates.download, name="certificate-download"),
    path("me/tokens/", tokens.token_list, name="tokens"),
    path("me/tokens/<int:token>/revoke/", tokens.revoke, name="token-revoke"),
    path("events/<slug:event>/certificates/", include(_certificates)),
    path("accounts/", include(_logins)),
    path("setup/<str:token>/", first_start.create_organiser, name="first-start"),
    path("invitation/<str:token>/", invitations.accept, name="invitation"),
    path("me/", profile.profile, name="profile"),
    path("people/", person.everyone, name="everyone"),
    path("people/<int:person>/", person.person, name="person"),
    path("audit/", audit.log, name="audit"),
    path("audit.csv", audit.export, name="audit-export"),
    path("outbox/", outbox.outbox, name="outbox"),
    path("events/<slug:event>/", include(_event)),
]
