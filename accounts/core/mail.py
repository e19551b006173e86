"""The outbox: mail is stored with the change that caused it, and a worker delivers it."""

from collections.abc import Iterable, Sequence

from django.conf import settings
from django.core.mail import EmailMessage, get_connection
from django.core.mail.backends.base import BaseEmailBackend
from django.utils import timezone

from accounts.core import work
from accounts.models import OutgoingMail

ERASED_DOMAIN = "erased.invalid"  # The domain of erased people's addresses.


def send(recipients: Iterable[str], subject: str, body: str) -> None:
    """Queue one message for each recipient, so that none sees another's address."""
    copies = [[address] for address in sorted(set(recipients)) if not address.endswith(f"@{ERASED_DOMAIN}")]
    _queue(copies, f"{settings.ACCOUNT_EMAIL_SUBJECT_PREFIX}{subject}", body)


def link(path: str) -> str:
    return f"{settings.PUBLIC_URL}{path}"


def deliver(lease: work.Lease[OutgoingMail]) -> None:
    mail = lease.row
    try:
        connection = get_connection(settings.MAIL_DELIVERY_BACKEND)
        EmailMessage(mail.subject, mail.body, to=mail.recipients, connection=connection).send()
    except (OSError, ValueError) as error:
        work.retry_delivery(lease, error)
    else:
        OutgoingMail.objects.filter(pk=mail.pk).delete()


def retry_failed() -> None:
    failed = OutgoingMail.objects.exclude(error="")
    failed.update(attempts=0)
    work.schedule_now(failed)


class OutboxBackend(BaseEmailBackend):
    """Puts the mail that Django and allauth send in the outbox too."""

    def send_messages(self, email_messages: Sequence[EmailMessage]) -> int:
        for message in email_messages:
            _queue([message.recipients()], str(message.subject), str(message.body))
        return len(email_messages)


def _queue(copies: list[list[str]], subject: str, body: str) -> None:
    is_bulk = work.is_in_bulk() or len(copies) > work.MAX_MESSAGES
    subject, now = " ".join(subject.split()), timezone.now()
    queued = OutgoingMail.objects.bulk_create(
        OutgoingMail(recipients=to, subject=subject, body=body, is_bulk=is_bulk, due_at=now) for to in copies
    )
    for mail in [] if is_bulk else queued:  # Bulk mail waits for the next dispatch of due work.
        work.send_task(mail.task_name, mail.pk)
