import re

from django.core import serializers
from django.test import Client

from accounts import tokens
from accounts.models import ApiToken, AuditEntry, Person
from tests.accounts.onboarding.helpers import text


def whoami(secret):
    answer = Client().get("/api/v1/me", headers={"Authorization": f"Bearer {secret}"})
    return answer.json().get("email", answer.status_code)


def test_a_token_is_shown_once_stored_hashed_and_revocable(client, alice):
    page = client.post("/me/tokens/", {"name": "<i>laptop</i>"})
    secret = re.search(r"gc_[\w-]{43}", text(page))[0]
    assert "no-store" in page.headers["Cache-Control"]
    assert b"<i>laptop" not in page.content
    assert secret not in text(client.get("/me/tokens/"))
    assert secret not in serializers.serialize("json", [*ApiToken.objects.all(), *AuditEntry.objects.all()])

    assert whoami(secret) == alice.email
    token = alice.tokens.get(name="<i>laptop</i>")
    assert token.last_used_at
    assert whoami(token.secret_hash) == 401
    client.post(f"/me/tokens/{token.pk}/revoke/")
    assert whoami(secret) == 401
    assert client.get("/api/v1/me").json()["email"] == alice.email


def test_a_token_needs_a_name_and_only_its_owner_revokes_it(client, alice, bob):
    assert "required" in text(client.post("/me/tokens/", {"name": " "}))
    secret = tokens.create(bob, "script")
    assert client.post(f"/me/tokens/{bob.tokens.get().pk}/revoke/").status_code == 404
    assert whoami(secret) == bob.email


def test_wrong_tokens_closed_accounts_and_cookies_open_nothing(client, alice, bob):
    secret = tokens.create(bob, "script")
    Person.objects.filter(pk=bob.pk).update(is_active=False)
    assert [whoami(given) for given in (secret, "", "gc_", "é")] == [401] * 4
    del client.defaults["HTTP_AUTHORIZATION"]
    assert client.get("/api/v1/me").status_code == 401
