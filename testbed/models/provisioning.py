from django.db import models

from accounts.models import Person
from accounts.models.work import Work
from testbed.models.sites import Site


class Provisioning(Work):
    """Where the portal stands with one site's agent."""

    task_name = "testbed.reconcile"

    site = models.OneToOneField(Site, models.CASCADE, related_name="provisioning")
    access_revision = models.PositiveBigIntegerField(default=0)  # The last one that made this row due.
    generation = models.PositiveBigIntegerField(default=0)
    desired_digest = models.CharField(max_length=64, blank=True)
    agent_version = models.CharField(max_length=40, blank=True)
    policy = models.JSONField(default=dict, blank=True)
    reconciled_at = models.DateTimeField(null=True, blank=True)
    failures = models.PositiveIntegerField(default=0)
    error = models.TextField(blank=True)

    def __str__(self) -> str:
        return f"Provisioning of {self.site}"


class SiteAccount(models.Model):
    class State(models.TextChoices):
        PENDING = "pending", "Pending"
        READY = "ready", "Ready"
        SUSPENDED = "suspended", "Closed"
        CONFLICT = "conflict", "Conflict"
        FAILED = "failed", "Failed"

    site = models.ForeignKey(Site, models.CASCADE, related_name="accounts")
    person = models.ForeignKey(Person, models.PROTECT, related_name="site_accounts")
    name = models.CharField(max_length=64)
    uid = models.PositiveBigIntegerField(null=True, blank=True)
    # The agent's last answer, and a digest of the request that it answered.
    state = models.CharField(max_length=12, choices=State, default=State.PENDING)
    answered_digest = models.CharField(max_length=64, blank=True)
    message = models.TextField(blank=True)

    class Meta:
        ordering = ["name"]
        constraints = [
            models.UniqueConstraint(fields=["site", "person"], name="one_account_per_person_and_site"),
            models.UniqueConstraint(fields=["site", "name"], name="one_person_per_account"),
        ]

    def __str__(self) -> str:
        return f"{self.name}@{self.site}"
