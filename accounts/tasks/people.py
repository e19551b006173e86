from celery import shared_task

from accounts import mail, work
from accounts.models import OutgoingMail


def sweep() -> None:
    work.sweep(OutgoingMail)


@shared_task(name=OutgoingMail.task_name)
def deliver_mail(key: int) -> None:
    with work.claim(OutgoingMail, key) as lease:
        if lease:
            mail.deliver(lease)
