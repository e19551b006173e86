"""The settings for health checks and alerts, what is asked of schedulers, and webhooks' messages."""

from django.db import models
from django.utils import timezone

from accounts.models.work import Work
from testbed.models.sites import Site


class Monitoring(Work):
    """The one row of settings for all sites. Its work is to prune history."""

    task_name = "testbed.prune_history"
    concurrency_group = "sites"

    webhook = models.CharField(max_length=500, blank=True)
    required_software = models.TextField(blank=True, default="ssh\ngcc")

    class Meta:
        constraints = [models.CheckConstraint(condition=models.Q(id=1), name="one_monitoring")]

    def __str__(self) -> str:
        return "Monitoring"

    @classmethod
    def get(cls) -> "Monitoring":
        return cls.objects.get_or_create(pk=1, defaults={"due_at": timezone.now()})[0]


class SiteMonitoring(models.Model):
    site = models.OneToOneField(Site, models.CASCADE, related_name="+")
    webhook = models.CharField(max_length=500, blank=True)
    # Only an organiser may point the portal at its own network.
    webhook_may_be_private = models.BooleanField(default=False, editable=False)
    required_software = models.TextField(blank=True)
    probes_nodes = models.BooleanField("probe the nodes", default=False)

    def __str__(self) -> str:
        return f"Monitoring of {self.site}"

    @classmethod
    def of(cls, site: Site) -> "SiteMonitoring":
        has_lab_nodes = site.is_lab and not site.is_fork
        return cls.objects.filter(site=site).first() or cls(site=site, probes_nodes=has_lab_nodes)


class QueryBudget(models.Model):
    """See testbed.connection.queries. Times are in seconds since 1970."""

    site = models.OneToOneField(Site, models.CASCADE, related_name="+")
    held_until = models.JSONField(default=list)  # One for each recent query, in order.
    asked_at = models.JSONField(default=dict)  # By purpose.
    line = models.JSONField(default=list)  # Who waits for a turn: purpose, cost, last try and first try.

    def __str__(self) -> str:
        return f"Query budget of {self.site}"


class ClusterAnswer(models.Model):
    """What a batch system last said of the site's queue. The checks between two queries go by it."""

    site = models.OneToOneField(Site, models.CASCADE, related_name="+")
    nodes = models.JSONField(default=list)  # testbed.schedulers.adapter.Node, as dictionaries.
    daemons = models.JSONField(default=dict)  # The host and port to probe, by node.
    error = models.TextField(blank=True)  # Why it can't take jobs.
    advice = models.TextField(blank=True)
    is_news = models.BooleanField(default=False)  # It is better or worse than the answer before it.

    def __str__(self) -> str:
        return f"Cluster of {self.site}"


class WebhookMessage(Work):
    """An alert that hasn't reached a webhook yet. It is deleted once it has."""

    task_name = "testbed.post_webhook"
    concurrency_group = "webhooks"

    site = models.ForeignKey(Site, models.CASCADE, null=True, related_name="+")  # None: the organisers' hook.
    text = models.TextField()
    queued_at = models.DateTimeField(default=timezone.now)
    attempts = models.PositiveIntegerField(default=0)
    error = models.TextField(blank=True)

    class Meta:
        ordering = ["pk"]

    def __str__(self) -> str:
        return self.text
