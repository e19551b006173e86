import re
from datetime import UTC, datetime, timedelta

from django.core import serializers
from django.core.management import call_command
from django.test import Client
from django.utils import timezone

from accounts.models import ApiToken, AuditEntry, Person
from accounts.people import tokens
from tests.support.credentials.pages import text
from tests.support.factories import PASSWORD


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


def test_a_token_expires_and_the_page_and_the_api_say_when(client, alice):
    for given, days in (({}, 90), ({"days": "7"}, 7)):
        secret = re.search(r"gc_[\w-]{43}", text(client.post("/me/tokens/", {"name": "new"} | given)))[0]
        token = alice.tokens.last()
        assert round((token.expires_at - timezone.now()) / timedelta(days=1)) == days
        me = Client().get("/api/v1/me", headers={"Authorization": f"Bearer {secret}"}).json()
        assert abs(datetime.fromisoformat(me["token_expires_at"]) - token.expires_at) < timedelta(seconds=1)
    assert "valid choice" in text(client.post("/me/tokens/", {"name": "for ever", "days": "9999"}))

    alice.tokens.filter(pk=token.pk).update(expires_at=datetime(2020, 3, 1, 9, 30, tzinfo=UTC))
    assert re.search("Expired <time[^>]*>1 Mar 2020", text(client.get("/me/tokens/")))
    for route in ("me", "events"):
        answer = Client().get(f"/api/v1/{route}", headers={"Authorization": f"Bearer {secret}"})
        assert answer.status_code == 401
        assert re.match(
            r"This token expired on 1 Mar 2020 at 09:30 UTC.*/me/tokens/", answer.json()["detail"]
        )


def test_the_operators_command_for_a_new_password_ends_tokens(alice, bob, monkeypatch):
    hers, his = tokens.create(alice, "script"), tokens.create(bob, "script")
    monkeypatch.setattr("getpass.getpass", lambda prompt="": "another long phrase")
    call_command("changepassword", alice.email)
    assert (whoami(hers), whoami(his)) == (401, bob.email)


def test_a_login_that_renews_the_passwords_hash_ends_no_token(bob, settings):
    secret, old = tokens.create(bob, "script"), bob.password
    settings.PASSWORD_HASHERS = [
        "django.contrib.auth.hashers.ScryptPasswordHasher",
        *settings.PASSWORD_HASHERS,
    ]
    assert bob.check_password(PASSWORD)
    assert (Person.objects.get(pk=bob.pk).password != old, whoami(secret)) == (True, bob.email)


def test_a_person_has_a_limited_number_of_tokens(client, alice, monkeypatch):
    monkeypatch.setattr(tokens, "MAX_TOKENS", 2)
    assert "Your new token" in text(client.post("/me/tokens/", {"name": "second"}))
    assert "You have 2 tokens" in text(client.post("/me/tokens/", {"name": "third"}))
    assert alice.tokens.count() == 2
