from django.urls import include, path

from accounts.views import credentials, first_start, people, registration, tokens

urlpatterns = [
    path("accounts/", include("allauth.urls")),
    path("setup/<str:token>/", first_start.create_organiser, name="first-start"),
    path("me/credentials/", credentials.credentials, name="credentials"),
    path("me/keys/<int:key>/remove/", credentials.remove_key, name="key-remove"),
    path("me/subjects/<int:subject>/remove/", credentials.remove_subject, name="subject-remove"),
    path("me/tokens/", tokens.token_list, name="tokens"),
    path("me/tokens/<int:token>/revoke/", tokens.revoke, name="token-revoke"),
    path("events/<slug:event>/register/", registration.register, name="register"),
    path("events/<slug:event>/people/", people.people, name="people"),
    path("events/<slug:event>/people/<int:registration>/decide/", people.decide, name="registration-decide"),
]
