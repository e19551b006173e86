"""The portal's own SSH keys: for each site, one for the judge account and one for the agent.

No two sites share a key. If they did, one's administrator could forward their SSH port to the other, have
its host key confirmed, and so run their preamble there. The keys are derived from a pair of secrets, and
each rotation adds a numbered pair. RSA keys can't be derived, so they are kept beside their pair.
"""

import functools
import hmac
import re
import secrets
import uuid
from pathlib import Path
from typing import Literal, get_args

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa
from django.conf import settings

from accounts import private_files

Role = Literal["judge", "agent"]
RSA_BITS = 3072


def serials() -> list[int]:
    """The serial numbers of the pairs of secrets that are kept, oldest first."""
    names = (re.fullmatch(r"judge-key(?:\.(\d+))?", path.name) for path in _path("judge", 1).parent.glob("*"))
    return sorted(int(name[1] or 1) for name in names if name) or [1]


def private_key(site: uuid.UUID, role: Role, serial: int | None = None, key_type: str = "ed25519") -> str:
    """The newest key for the site with this identity, unless `serial` names one that is still kept."""
    path = _kept_path(role, serial)
    secret = private_files.read_or_create(path, _generate)
    if key_type == "rsa":
        return private_files.read_or_create(_rsa_path(path, site), _generate_rsa).decode()
    return _derive(secret, site, key_type)


def private_keys(site: uuid.UUID, role: Role, serial: int | None, first: str) -> list[str]:
    """That key in each type that the site may have been given, starting with the type `first`."""
    has_rsa = _rsa_path(_kept_path(role, serial), site).exists()
    key_types = dict.fromkeys([first, "ed25519", "ecdsa", *["rsa"] * has_rsa])
    return [private_key(site, role, serial, key_type) for key_type in key_types]


def public_key(site: uuid.UUID, role: Role, serial: int | None = None, key_type: str = "ed25519") -> str:
    return public_half(private_key(site, role, serial, key_type))


def public_half(private: str) -> str:
    key = serialization.load_ssh_private_key(private.encode(), None, unsafe_skip_rsa_key_validation=True)
    encoding = serialization.Encoding.OpenSSH, serialization.PublicFormat.OpenSSH
    return key.public_key().public_bytes(*encoding).decode()


def create(serial: int) -> None:
    for role in get_args(Role):
        private_files.read_or_create(_path(role, serial), _generate)


def delete_before(serial: int) -> None:
    for old in serials()[:-1]:
        if old < serial:
            for role in get_args(Role):
                path = _path(role, old)
                for each in (*path.parent.glob(f"{path.name}-rsa-*"), path):
                    each.unlink(missing_ok=True)


def _path(role: Role, serial: int) -> Path:
    return settings.DATA_DIR / "keys" / (f"{role}-key" if serial == 1 else f"{role}-key.{serial}")


def _kept_path(role: Role, serial: int | None) -> Path:
    kept = serials()
    return _path(role, serial if serial and serial in kept else kept[-1])


def _rsa_path(secret: Path, site: uuid.UUID) -> Path:
    return secret.with_name(f"{secret.name}-rsa-{site.hex}")


def _generate() -> bytes:
    return secrets.token_hex(32).encode()


def _generate_rsa() -> bytes:
    return _serialise(rsa.generate_private_key(65537, RSA_BITS))


@functools.cache  # Each serialisation differs, and ssh.py finds an idle connection by the key's text.
def _derive(secret: bytes, site: uuid.UUID, key_type: str) -> str:
    if key_type == "ecdsa":
        # With twice the curve's bits, the remainder has no bias that matters.
        number = int.from_bytes(hmac.digest(secret.strip(), b"ecdsa" + site.bytes, "sha512"))
        curve = ec.SECP256R1()
        return _serialise(ec.derive_private_key(number % (curve.group_order - 1) + 1, curve)).decode()
    seed = hmac.digest(secret.strip(), site.bytes, "sha256")
    return _serialise(ed25519.Ed25519PrivateKey.from_private_bytes(seed)).decode()


def _serialise(key: serialization.SSHPrivateKeyTypes) -> bytes:
    return key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.OpenSSH, serialization.NoEncryption()
    )
