from django.db import models
from django.utils import timezone

from accounts.models.events import Event
from accounts.models.people import Person


class AuditEntry(models.Model):
    at = models.DateTimeField(default=timezone.now, db_index=True)
    actor = models.ForeignKey(Person, models.PROTECT, null=True, related_name="+")  # None: the portal itself.
    action = models.CharField(max_length=60, db_index=True)
    event = models.ForeignKey(Event, models.PROTECT, null=True, related_name="+")
    person = models.ForeignKey(Person, models.PROTECT, null=True, related_name="+")
    detail = models.TextField(blank=True)

    class Meta:
        ordering = ["-pk"]
        verbose_name_plural = "audit entries"

    def __str__(self) -> str:
        return f"{self.action} {self.detail}"
