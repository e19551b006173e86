from django.db import models
from django.utils import timezone

from accounts.models.work import Work


class OutgoingMail(Work):
    """A message that hasn't been delivered yet. It is deleted once it has."""

    task_name = "accounts.deliver_mail"

    recipients = models.JSONField()
    subject = models.TextField()
    body = models.TextField()
    queued_at = models.DateTimeField(default=timezone.now)
    attempts = models.PositiveIntegerField(default=0)
    error = models.TextField(blank=True)

    def __str__(self) -> str:
        return self.subject
