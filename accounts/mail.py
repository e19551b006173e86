"""The outbox: mail is stored with the change that caused it, and a worker delivers it."""

from collections.abc import Iterable, Sequence

from django.conf import settings
from django.core.mail import EmailMessage, get_connection
from django.core.mail.backends.base import BaseEmailBackend

from accounts import work
from accounts.models import OutgoingMail

MAX_ATTEMPTS = 30  # About a day.
NOWHERE = "erased.invalid"  # The domain of erased people's addresses.


def send(recipients: Iterable[str], subject: str, body: str) -> None:
    """Queue one message for each recipient, so that none sees another's address."""
    for recipient in sorted(set(recipients)):
        if not recipient.endswith(f"@{NOWHERE}"):
            _queue([recipient], f"{settings.ACCOUNT_EMAIL_SUBJECT_PREFIX}{subject}", body)


def link(path: str) -> str:
    return f"{settings.PUBLIC_URL}{path}"


def deliver(lease: work.Lease[OutgoingMail]) -> None:
    mail = lease.row
    try:
        connection = get_connection(settings.MAIL_DELIVERY_BACKEND)
        EmailMessage(mail.subject, mail.body, to=mail.recipients, connection=connection).send()
    except (OSError, ValueError) as error:
        mail.attempts += 1
        mail.error = str(error)
        mail.save(update_fields=["attempts", "error"])
        if mail.attempts < MAX_ATTEMPTS:
            lease.again_in(min(3600, 5 * 2**mail.attempts))
    else:
        OutgoingMail.objects.filter(pk=mail.pk).delete()


def retry_failed() -> None:
    failed = OutgoingMail.objects.exclude(error="")
    failed.update(attempts=0)
    work.request(failed)


class OutboxBackend(BaseEmailBackend):
    """Puts the mail that Django and allauth send in the outbox too."""

    def send_messages(self, email_messages: Sequence[EmailMessage]) -> int:
        for message in email_messages:
            _queue(message.recipients(), str(message.subject), str(message.body))
        return len(email_messages)


def _queue(recipients: list[str], subject: str, body: str) -> None:
    mail = OutgoingMail.objects.create(recipients=recipients, subject=" ".join(subject.split()), body=body)
    work.request(OutgoingMail.objects.filter(pk=mail.pk))
