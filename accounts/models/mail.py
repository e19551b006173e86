from django.db import models
from django.utils import timezone

from accounts.models.work import Work


class OutgoingMail(Work):
    """A message that hasn't been delivered yet. It is deleted once it has."""

    task_name = "accounts.deliver_mail"
    concurrency_group = "mail"
    queue_order = ("is_bulk", "due_at")

    recipients = models.JSONField()
    subject = models.TextField()
    body = models.TextField()
    is_bulk = models.BooleanField(default=False)  # Bulk mail waits for reset links and alerts.
    queued_at = models.DateTimeField(default=timezone.now)
    attempts = models.PositiveIntegerField(default=0)
    error = models.TextField(blank=True)

    def __str__(self) -> str:
        return self.subject
