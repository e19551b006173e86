"""People, events and keys, made through the same functions that the portal uses."""

import itertools
from datetime import timedelta

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from django.utils import timezone

from accounts.credentials import keyring
from accounts.formats.credentials.keys import read_keys
from accounts.models import Event
from accounts.people import first_start, registrations
from portal.workflows import events

PASSWORD = "correct horse battery"
_numbers = itertools.count(1)


def person(name="Alice Example", *, organiser=False, email=None):
    email = email or f"person{next(_numbers)}@example.org"
    return first_start.create_verified_person(name, email, PASSWORD, is_organiser=organiser)


def event(**fields):
    """A running event with the object-counting problem."""
    now = timezone.now()
    defaults = {
        "name": "Test Challenge",
        "slug": f"test-{next(_numbers)}",
        "starts_at": now - timedelta(days=1),
        "ends_at": now + timedelta(days=30),
    }
    return events.create(Event(**defaults | fields), None)


def participant(event, name="Alice Example", *, key=None):
    """An approved person."""
    someone = person(name)
    registrations.approve(registrations.register(someone, event), None)
    if key:
        keyring.add_keys(someone, read_keys(key).keys)
    return someone


def ssh_key(path=None):
    """Return a new public key's line. The private half is written to `path`, if there is one."""
    key = Ed25519PrivateKey.generate()
    if path:
        path.touch(0o600)
        encoding = (
            serialization.Encoding.PEM,
            serialization.PrivateFormat.OpenSSH,
            serialization.NoEncryption(),
        )
        path.write_bytes(key.private_bytes(*encoding))
    return (
        key.public_key()
        .public_bytes(serialization.Encoding.OpenSSH, serialization.PublicFormat.OpenSSH)
        .decode()
    )
