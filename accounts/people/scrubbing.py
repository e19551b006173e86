"""Taking a person's name out of text, and their mail out of the outbox and the data folder."""

import contextlib
import email
import email.policy
import re
import string
from collections.abc import Callable, Iterable
from pathlib import Path

from anyascii import anyascii
from django.conf import settings

from accounts import private_files
from accounts.models import OutgoingMail

Scrub = Callable[[str], str]
ERASED = "[erased]"
MESSAGE_END = b"\n" + b"-" * 79 + b"\n"  # As Django's file backend writes it.
SHORTEST_STEM = 6  # "ali" would match "a li".
_ACCENTED = {
    letter: "".join(
        char for char in map(chr, range(0xE0, 0x180)) if anyascii(char) == letter and char.isalpha()
    )
    for letter in string.ascii_lowercase
}


def scrubber(words: Iterable[str], *, spelled_like: str = "", match_case: bool = False) -> Scrub:
    """Return a function that replaces these whole words. Links stay whole, since anyone may be called "http".

    `spelled_like` is an account's stem, which stands for any name that it could have been made from.
    """
    longest_first = sorted({word for word in words if len(word.encode()) > 2}, key=len, reverse=True)
    choices = list(map(re.escape, longest_first))
    if len(letters := spelled_like.rstrip(string.digits)) >= SHORTEST_STEM:
        choices.append("[ ._'’-]?".join(f"[{letter}{_ACCENTED.get(letter, '')}]" for letter in letters))
    if not choices:
        return str
    alone = rf"(?<![A-Za-z0-9])(?:{'|'.join(choices)})(?![A-Za-z0-9])"
    pattern = re.compile(rf"(https?://\S+)|{alone}", re.NOFLAG if match_case else re.IGNORECASE)
    return lambda text: pattern.sub(lambda found: found[1] or ERASED, text)


def forget_mail(address: str, scrub: Scrub = str, *, saved_since: float = 0) -> None:
    """Delete the mail to this address, queued or saved, and scrub the rest."""
    for key, recipients, subject, body in list(
        OutgoingMail.objects.values_list("pk", "recipients", "subject", "body")
    ):
        if address in map(str.lower, recipients):
            OutgoingMail.objects.filter(pk=key).delete()
        elif (scrub(subject), scrub(body)) != (subject, body):
            OutgoingMail.objects.filter(pk=key).update(subject=scrub(subject), body=scrub(body))
    folder = Path(getattr(settings, "EMAIL_FILE_PATH", None) or settings.DATA_DIR / "mail")
    for path in folder.glob("*.log"):
        with contextlib.suppress(FileNotFoundError):  # Another erasure was first.
            if path.stat().st_mtime >= saved_since:
                _forget_saved(path, address, scrub)


def _forget_saved(path: Path, address: str, scrub: Scrub) -> None:
    saved = path.read_bytes()
    if scrub is str and address.partition("@")[0].encode() not in saved.lower():  # Parsing is slow.
        return
    kept = b"".join(_kept(message, address, scrub) for message in saved.split(MESSAGE_END) if message)
    if saved and not kept:
        path.unlink()
    elif kept != saved:
        private_files.write(path, kept)


def _kept(saved: bytes, address: str, scrub: Scrub) -> bytes:
    message = email.message_from_bytes(saved, policy=email.policy.default)
    name, _, domain = address.partition("@")
    spellings = {address, f"{name}@{domain.encode('idna').decode()}"}
    if message["To"] and spellings & {one.addr_spec.lower() for one in message["To"].addresses}:
        return b""
    subject, body = str(message["Subject"] or ""), message.get_content()
    if (scrub(subject), scrub(body)) == (subject, body):
        return saved + MESSAGE_END
    del message["Subject"]
    message["Subject"] = scrub(subject)
    message.set_content(scrub(body), cte="8bit")
    return message.as_bytes() + MESSAGE_END
