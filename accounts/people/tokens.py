"""API tokens. Only a hash is stored, so a token is shown once."""

import contextlib
import hashlib
import secrets
from datetime import timedelta

from django.db import DatabaseError, transaction
from django.utils import timezone

from accounts.core import audit
from accounts.errors import Refused
from accounts.models import ApiToken, Person

LIFETIME_DAYS = 90
MAX_TOKENS = 100


def digest(secret: str) -> str:
    # The secrets are random and long, so a fast hash is enough.
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


@transaction.atomic
def create(person: Person, name: str, days: int = LIFETIME_DAYS) -> str:
    if person.tokens.count() >= MAX_TOKENS:
        raise Refused(f"You have {MAX_TOKENS} tokens, which is the most allowed. Revoke one first.")
    secret = f"gc_{secrets.token_urlsafe(32)}"
    expires_at = timezone.now() + timedelta(days=days)
    token = person.tokens.create(name=name, secret_hash=digest(secret), expires_at=expires_at)
    audit.record(person, "token.created", f"Token {token.pk}", person=person)
    return secret


@transaction.atomic
def revoke(token: ApiToken) -> None:
    audit.record(token.person, "token.revoked", f"Token {token.pk}", person=token.person)
    token.delete()


def find(secret: str) -> ApiToken | None:
    """The token with this secret, even if it has expired."""
    tokens = ApiToken.objects.filter(secret_hash=digest(secret), person__is_active=True)
    return tokens.select_related("person").first()


def authenticate(secret: str) -> ApiToken | None:
    token, now = find(secret), timezone.now()
    if token is None or token.has_expired:
        return None
    if token.last_used_at is None or now - token.last_used_at > timedelta(minutes=1):  # Not on every poll.
        with contextlib.suppress(DatabaseError):  # Reading goes on when the disk is full.
            ApiToken.objects.filter(pk=token.pk).update(last_used_at=now)
    return token
