"""The portal's own SSH keys: for each site, one for the judge account and one for the agent.

No two sites share a key. If they did, one's administrator could forward their SSH port to the other, have
its host key confirmed, and so run their preamble there. The keys are derived from a pair of secrets, and
each rotation adds a numbered pair.
"""

import functools
import hmac
import re
import secrets
import uuid
from pathlib import Path
from typing import Literal, get_args

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from django.conf import settings

from accounts import private_files

Role = Literal["judge", "agent"]


def serials() -> list[int]:
    """The serial numbers of the pairs of secrets that are kept, oldest first."""
    names = (re.fullmatch(r"judge-key(?:\.(\d+))?", path.name) for path in _path("judge", 1).parent.glob("*"))
    return sorted(int(name[1] or 1) for name in names if name) or [1]


def private_key(site: uuid.UUID, role: Role, serial: int | None = None) -> str:
    """The newest key for the site with this identity, unless `serial` names one that is still kept."""
    kept = serials()
    path = _path(role, serial if serial and serial in kept else kept[-1])
    return _derive(private_files.read_or_create(path, _generate), site)


def public_key(site: uuid.UUID, role: Role, serial: int | None = None) -> str:
    key = serialization.load_ssh_private_key(private_key(site, role, serial).encode(), None).public_key()
    return key.public_bytes(serialization.Encoding.OpenSSH, serialization.PublicFormat.OpenSSH).decode()


def create(serial: int) -> None:
    for role in get_args(Role):
        private_files.read_or_create(_path(role, serial), _generate)


def delete_before(serial: int) -> None:
    for old in serials()[:-1]:
        if old < serial:
            for role in get_args(Role):
                _path(role, old).unlink(missing_ok=True)


def _path(role: Role, serial: int) -> Path:
    return settings.DATA_DIR / "keys" / (f"{role}-key" if serial == 1 else f"{role}-key.{serial}")


def _generate() -> bytes:
    return secrets.token_hex(32).encode()


@functools.cache  # Each serialisation differs, and ssh.py finds an idle connection by the key's text.
def _derive(secret: bytes, site: uuid.UUID) -> str:
    key = Ed25519PrivateKey.from_private_bytes(hmac.digest(secret.strip(), site.bytes, "sha256"))
    return key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.OpenSSH, serialization.NoEncryption()
    ).decode()
