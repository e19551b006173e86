"""The portal's own SSH keys: one for judge accounts, one for agents."""

from typing import Literal

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from django.conf import settings

from accounts import private_files

Role = Literal["judge", "agent"]


def private_key(role: Role) -> str:
    return private_files.read_or_create(settings.DATA_DIR / "keys" / f"{role}-key", _generate).decode()


def public_key(role: Role) -> str:
    key = serialization.load_ssh_private_key(private_key(role).encode(), None).public_key()
    return key.public_bytes(serialization.Encoding.OpenSSH, serialization.PublicFormat.OpenSSH).decode()


def _generate() -> bytes:
    return Ed25519PrivateKey.generate().private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.OpenSSH, serialization.NoEncryption()
    )
