from typing import ClassVar, Literal

from django.db import models


class Work(models.Model):
    """A row that asks for background work. accounts.core.work claims and releases it."""

    task_name: ClassVar[str]
    concurrency_group: ClassVar[Literal["sites", "judging", "mail", "webhooks"]]
    queue_order: ClassVar[tuple[str, ...]] = ("due_at",)

    due_at = models.DateTimeField(null=True, blank=True, db_index=True, editable=False)
    # Counts requests, so that one that arrives during the work is not lost when the work ends.
    requests = models.PositiveBigIntegerField(default=0, editable=False)
    lease_until = models.DateTimeField(null=True, blank=True, editable=False)
    lease_holder = models.UUIDField(null=True, blank=True, editable=False)

    class Meta:
        abstract = True
