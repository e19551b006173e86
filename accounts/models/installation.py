import uuid

from django.db import models


class Installation(models.Model):
    """The one row that describes this portal."""

    identity = models.UUIDField(default=uuid.uuid4, editable=False)
    setup_token_hash = models.CharField(max_length=64, blank=True)
    # Rises with every change to who may log in where. A site that has seen a lower one is reconciled.
    access_revision = models.PositiveBigIntegerField(default=0)
    staff_need_second_factor = models.BooleanField(default=False)
    compaction_requested_at = models.DateTimeField(null=True, blank=True)  # See accounts.core.compacting.
    work_stopped_at = models.DateTimeField(null=True, blank=True)  # Set while no worker is running.

    class Meta:
        constraints = [models.CheckConstraint(condition=models.Q(id=1), name="one_installation")]

    def __str__(self) -> str:
        return str(self.identity)

    @classmethod
    def get(cls) -> "Installation":
        return cls.objects.get_or_create(pk=1)[0]

    @classmethod
    def locked(cls) -> "Installation":
        """The row, locked until the transaction ends."""
        return cls.objects.select_for_update().get_or_create(pk=1)[0]
