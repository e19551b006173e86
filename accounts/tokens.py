"""API tokens. Only a hash is stored, so a token is shown once."""

import hashlib
import secrets
from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from accounts import audit
from accounts.models import ApiToken, Person


def digest(secret: str) -> str:
    # The secrets are random and long, so a fast hash is enough.
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


@transaction.atomic
def create(person: Person, name: str) -> str:
    secret = f"gc_{secrets.token_urlsafe(32)}"
    token = person.tokens.create(name=name, secret_hash=digest(secret))
    audit.record(person, "token.created", f"Token {token.pk}", person=person)
    return secret


@transaction.atomic
def revoke(token: ApiToken) -> None:
    audit.record(token.person, "token.revoked", f"Token {token.pk}", person=token.person)
    token.delete()


def authenticate(secret: str) -> Person | None:
    tokens = ApiToken.objects.filter(secret_hash=digest(secret), person__is_active=True)
    token = tokens.select_related("person").first()
    if token is None:
        return None
    now = timezone.now()
    if token.last_used_at is None or now - token.last_used_at > timedelta(
        minutes=1
    ):  # Spares a write per poll.
        tokens.update(last_used_at=now)
    return token.person
