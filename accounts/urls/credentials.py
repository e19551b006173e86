from django.urls import path

from accounts.views import credentials, tokens

urlpatterns = [
    path("me/credentials/", credentials.credentials, name="credentials"),
    path("me/keys/<int:key>/remove/", credentials.remove_key, name="key-remove"),
    path("me/subjects/<int:subject>/remove/", credentials.remove_subject, name="subject-remove"),
    path("me/tokens/", tokens.token_list, name="tokens"),
    path("me/tokens/<int:token>/revoke/", tokens.revoke, name="token-revoke"),
]
