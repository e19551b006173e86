"""Uploads, stored under their SHA-256. A file is on disk before any row names it."""

import hashlib
from pathlib import Path

from django.conf import settings
from django.http import FileResponse

from accounts import private_files
from accounts.errors import Refused


def store(content: bytes) -> str:
    digest = hashlib.sha256(content).hexdigest()
    if not path(digest).exists():
        try:
            private_files.write(path(digest), content)
        except OSError as error:
            raise Refused(
                f"The portal can't store the file ({error.strerror}). Tell the organiser."
            ) from error
    return digest


def path(digest: str) -> Path:
    return Path(settings.MEDIA_ROOT) / digest[:2] / digest


def download(digest: str, name: str) -> FileResponse:
    """Always a download, so that a browser never shows users' files as a page of this portal."""
    return FileResponse(
        path(digest).open("rb"), as_attachment=True, filename=name, content_type="application/octet-stream"
    )


def display_name(name: str) -> str:
    """An upload's own name, fit for a page and for a download's header."""
    base = name.replace("\\", "/").rpartition("/")[2]
    return "".join(char for char in base if char.isprintable())[-200:] or "upload"
