"""Taking a person's name out of text, and their mail out of the outbox and the data folder."""

import email
import email.policy
import re
from collections.abc import Callable, Iterable
from pathlib import Path

from django.conf import settings

from accounts import private_files
from accounts.models import OutgoingMail

Scrub = Callable[[str], str]
ERASED = "[erased]"
MESSAGE_END = b"\n" + b"-" * 79 + b"\n"  # As Django's file backend writes it.


def scrubber(words: Iterable[str]) -> Scrub:
    """Replace these wherever they stand alone. Links stay whole, since anyone may be called "http"."""
    longest_first = sorted({word for word in words if len(word.encode()) > 2}, key=len, reverse=True)
    if not longest_first:
        return str
    choices = "|".join(map(re.escape, longest_first))
    pattern = re.compile(rf"(https?://\S+)|(?<![a-z0-9])(?:{choices})(?![a-z0-9])", re.IGNORECASE)
    return lambda text: pattern.sub(lambda found: found[1] or ERASED, text)


def forget_mail(address: str, scrub: Scrub = str) -> None:
    """Delete the mail to this address, queued or saved, and scrub the rest."""
    for mail in OutgoingMail.objects.all():
        row = OutgoingMail.objects.filter(pk=mail.pk)
        if address in map(str.lower, mail.recipients):
            row.delete()
        elif (scrub(mail.subject), scrub(mail.body)) != (mail.subject, mail.body):
            row.update(subject=scrub(mail.subject), body=scrub(mail.body))
    folder = Path(getattr(settings, "EMAIL_FILE_PATH", None) or settings.DATA_DIR / "mail")
    for path in folder.glob("*.log"):
        saved = path.read_bytes()
        kept = b"".join(_kept(message, address, scrub) for message in saved.split(MESSAGE_END) if message)
        if not kept:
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
