import uuid

from django.db import models


class Installation(models.Model):
    """The one row that describes this portal."""

    identity = models.UUIDField(default=uuid.uuid4, editable=False)
    setup_token_hash = models.CharField(max_length=64, blank=True)
    # Rises with every change to who may log in where. Sites that have seen less are due.
    access_revision = models.PositiveBigIntegerField(default=0)
    staff_need_second_factor = models.BooleanField(default=False)

    class Meta:
        constraints = [models.CheckConstraint(condition=models.Q(id=1), name="one_installation")]

    def __str__(self) -> str:
        return str(self.identity)

    @classmethod
    def get(cls) -> "Installation":
        return cls.objects.get_or_create(pk=1)[0]

    @classmethod
    def locked(cls) -> "Installation":
        """The row, held until the transaction ends."""
        return cls.objects.select_for_update().get_or_create(pk=1)[0]
