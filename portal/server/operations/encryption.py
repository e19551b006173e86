"""Backups in age's format. Making one needs only the public key, so the secret one can live elsewhere.

This module can't use Django, since a restore needs it before there are settings.
"""

import contextlib
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import IO

import pyrage

from accounts import private_files
from accounts.formats import decoding
from portal.server.errors import CommandError
from portal.server.operations import backup_keys

MAGIC = b"age-encryption.org/"
RECIPIENTS = "keys/backup-recipients"  # In the format that `age -R` reads.
MAX_KEY_FILE_BYTES = 64 * 1024


def recipients(data_dir: Path) -> list[str]:
    """The public keys that backups are made for. The first call generates a key pair."""
    path = data_dir / RECIPIENTS
    found = _lines(private_files.read_or_create(path, lambda: _new_key(data_dir)))
    try:
        for line in found or [""]:
            pyrage.x25519.Recipient.from_str(line)
    except pyrage.RecipientError as error:
        raise CommandError(
            f"Each line of {path} has to be a public key, age1..., or delete it to get a new key."
        ) from error
    return found


def _new_key(data_dir: Path) -> bytes:
    identity = pyrage.x25519.Identity.generate()
    backup_keys.save(data_dir, str(identity.to_public()), str(identity))
    return f"{identity.to_public()}\n".encode()


@contextlib.contextmanager
def encrypting(file: IO[bytes], public_keys: Sequence[str]) -> Iterator[IO[bytes]]:
    """Yield a stream whose bytes reach `file` encrypted. pyrage only reads its input, hence the pipe."""
    keys = [pyrage.x25519.Recipient.from_str(key) for key in public_keys]
    reading, writing = os.pipe()

    def encrypt() -> None:
        with open(reading, "rb") as source, _Sink(file) as sink:
            pyrage.encrypt_io(source, sink, keys)

    with ThreadPoolExecutor(1) as pool:
        encrypted = pool.submit(encrypt)
        try:
            with open(writing, "wb") as plain:
                yield plain
        finally:
            encrypted.result()  # If the encryption failed, its error explains our broken pipe.


def decrypt(path: Path, target: IO[bytes], key_file: Path | None) -> None:
    """Without `key_file`, try the keys that this user's backups have made."""
    files = [key_file] if key_file else backup_keys.of_this_user()
    if not files:
        raise CommandError(f"{path} is encrypted. Give the file that holds its key: --key FILE.")
    identities = [identity for file in files for identity in _identities(file)]
    with path.open("rb") as source, _Sink(target) as sink:
        try:
            pyrage.decrypt_io(source, sink, identities)
        except (pyrage.DecryptError, OSError) as error:
            if "No matching keys" in str(error):
                tried = ", ".join(map(str, files))
                cause = f"{path} was not made for the key in {tried}. Give its own: --key FILE."
                raise CommandError(cause) from error
            raise CommandError(f"{path} is damaged or cut short: {error}.") from error


def _identities(path: Path) -> list[pyrage.x25519.Identity]:
    try:
        with path.open("rb") as file:
            lines = _lines(file.read(MAX_KEY_FILE_BYTES))
        return [pyrage.x25519.Identity.from_str(line) for line in lines or [""]]
    except OSError as error:
        raise CommandError(f"Can't read {path}: {error.strerror}.") from error
    except pyrage.IdentityError as error:
        raise CommandError(f"{path} is not a backup's key, which is a line AGE-SECRET-KEY-1...") from error


def _lines(content: bytes) -> list[str]:
    lines = (line.strip() for line in decoding.decode(content, errors="replace").splitlines())
    return [line for line in lines if line and not line.startswith("#")]


class _Sink(contextlib.AbstractContextManager["_Sink"]):
    """Re-raises a write's OSError. pyrage ignores a failure of the last write, and rewords earlier ones."""

    def __init__(self, file: IO[bytes]) -> None:
        self.file = file
        self.error: OSError | None = None

    def write(self, data: bytes) -> int:
        try:
            return self.file.write(data)
        except OSError as error:
            self.error = error
            raise

    def flush(self) -> None:
        """The caller that opened the file flushes it."""

    def __exit__(self, *_: object) -> None:
        if self.error:
            raise self.error
