import uuid

from django.db import models
from django.utils import timezone

from accounts.models import Person
from accounts.models.work import Work
from testbed.models.sites import Site
from testbed.models.storing import Storing


class Provisioning(Storing, Work):
    """The state of the portal's work with one site's agent. The JSON fields store the agent's replies."""

    task_name = "testbed.reconcile"
    concurrency_group = "sites"

    site = models.OneToOneField(Site, models.CASCADE, related_name="provisioning")
    access_revision = models.PositiveBigIntegerField(default=0)  # The last revision that was noticed.
    generation = models.PositiveBigIntegerField(default=0)
    desired_digest = models.CharField(max_length=64, blank=True)
    # The site's generation, while it is ahead of ours. Nothing is applied until a person has looked.
    newer_generation = models.PositiveBigIntegerField(null=True, blank=True)
    agent_version = models.CharField(max_length=40, blank=True)
    policy = models.JSONField(default=dict, blank=True)
    reconciled_at = models.DateTimeField(null=True, blank=True)
    failures = models.PositiveIntegerField(default=0)
    error = models.TextField(blank=True)
    # The login node that keeps the agent's record. An agent with a record of its own refuses our requests.
    record_host = models.CharField(max_length=253, blank=True)
    # For the judge's login and the agent's: what to ask the administrator, if it meets a second factor.
    login_requests = models.JSONField(default=dict, blank=True)

    waiting_since = models.DateTimeField(null=True, blank=True)  # For a person to act. See Site.Mode.
    told_of_revocation = models.BooleanField(default=False)  # Mailed during the present wait.
    plan = models.JSONField(default=list, blank=True)
    plan_digest = models.CharField(max_length=64, blank=True)
    approved_digest = models.CharField(max_length=64, blank=True)
    unlisted = models.JSONField(default=list, blank=True)  # The agent's accounts with no person here.
    disowned = models.JSONField(default=list, blank=True)  # Unlisted accounts that someone has closed.

    preflight = models.JSONField(default=list, blank=True)
    preflight_at = models.DateTimeField(null=True, blank=True)
    preflight_due_at = models.DateTimeField(null=True, blank=True)
    probe = models.ForeignKey("testbed.Job", models.SET_NULL, null=True, blank=True, related_name="+")
    usage_at = models.DateTimeField(null=True, blank=True)

    quiet_due_at = models.DateTimeField(null=True, blank=True)  # The next renewal. None means at once.
    unwatched = models.TextField(blank=True)  # Where the agent can't pause participants' processes, and why.

    def __str__(self) -> str:
        return f"Provisioning of {self.site}"

    @property
    def blocks_logins(self) -> bool:
        return any(not c["ok"] and c["check"] in ("authorized_keys", "login_rules") for c in self.preflight)


class Survey(Work):
    """The work of asking a site's agent for its policy, preflight, usage and self-tests.

    It is separate from Provisioning, so that these slow requests delay no account.
    """

    task_name = "testbed.survey"
    concurrency_group = "sites"

    site = models.OneToOneField(Site, models.CASCADE, related_name="survey")

    def __str__(self) -> str:
        return f"Survey of {self.site}"


class SiteAccount(models.Model):
    class State(models.TextChoices):
        PENDING = "pending", "Pending"
        READY = "ready", "Ready"
        SUSPENDED = "suspended", "Closed"
        CONFLICT = "conflict", "Conflict"
        FAILED = "failed", "Failed"

    OPEN = (State.READY, State.FAILED)  # A failed step may have been the one that closes it.

    site = models.ForeignKey(Site, models.CASCADE, related_name="accounts")
    person = models.ForeignKey(Person, models.PROTECT, related_name="site_accounts")
    name = models.CharField(max_length=64)
    uid = models.PositiveBigIntegerField(null=True, blank=True)
    # The agent's last answer, and a digest of the request that it answered.
    state = models.CharField(max_length=12, choices=State, default=State.PENDING)
    answered_digest = models.CharField(max_length=64, blank=True)
    message = models.TextField(blank=True)
    subject_conflicts = models.TextField(blank=True)  # One on each line, as in `unverified`.
    unverified = models.TextField(blank=True)

    selftest_due_at = models.DateTimeField(null=True, blank=True)
    selftest_at = models.DateTimeField(null=True, blank=True)
    selftest_ok = models.BooleanField(null=True, blank=True)
    selftest_steps = models.JSONField(default=list, blank=True)

    cpu_seconds = models.FloatField(default=0)  # Of its processes on the front end, when last measured.
    batch_cpu_seconds = models.FloatField(null=True, blank=True)
    disk_bytes = models.PositiveBigIntegerField(null=True, blank=True)
    processes = models.JSONField(null=True, blank=True)  # Its processes outside the batch system, if any.

    class Meta:
        ordering = ["name"]
        constraints = [
            models.UniqueConstraint(fields=["site", "person"], name="one_account_per_person_and_site"),
            models.UniqueConstraint(fields=["site", "name"], name="one_person_per_account"),
        ]

    def __str__(self) -> str:
        return f"{self.name}@{self.site}"


class SiteSuspension(models.Model):
    """Keeps one person off one site."""

    site = models.ForeignKey(Site, models.CASCADE, related_name="suspensions")
    person = models.ForeignKey(Person, models.CASCADE, related_name="site_suspensions")
    reason = models.TextField()
    by_organiser = models.BooleanField()  # Then the site's administrators can't lift it.

    class Meta:
        constraints = [models.UniqueConstraint(fields=["site", "person"], name="one_suspension_per_site")]

    def __str__(self) -> str:
        return f"{self.person} on {self.site}"


class SiteClosure(models.Model):
    """Keeps every participant off a site for a while."""

    site = models.ForeignKey(Site, models.CASCADE, related_name="closures")
    reason = models.TextField()
    closed_at = models.DateTimeField(default=timezone.now)
    confirmed_at = models.DateTimeField(null=True, blank=True)  # When the agent had suspended them all.
    reopened_at = models.DateTimeField(null=True, blank=True)

    def __str__(self) -> str:
        return f"Closure of {self.site}"


class Repair(models.Model):
    """Something that the agent had put in place, found undone, and put back."""

    site = models.ForeignKey(Site, models.CASCADE, related_name="repairs")
    at = models.DateTimeField(default=timezone.now)
    account = models.CharField(max_length=64)
    action = models.CharField(max_length=40)
    detail = models.TextField(blank=True)

    class Meta:
        ordering = ["-pk"]

    def __str__(self) -> str:
        return f"{self.action} for {self.account}@{self.site}"


class Teardown(models.Model):
    site = models.ForeignKey(Site, models.CASCADE, related_name="teardowns")
    names = models.JSONField()
    requested_at = models.DateTimeField(default=timezone.now)
    finished_at = models.DateTimeField(null=True, blank=True)
    gone = models.JSONField(default=list, blank=True)
    remains = models.JSONField(default=list, blank=True)
    error = models.TextField(blank=True)

    class Meta:
        ordering = ["-pk"]

    def __str__(self) -> str:
        return f"Teardown on {self.site}"

    @property
    def only_doubts(self) -> bool:
        return all(item["what"] == "unverified" for item in self.remains)


class ManualRequest(models.Model):
    """A request that a person downloaded, kept so that the reply can be matched with it."""

    key = models.UUIDField(default=uuid.uuid4, unique=True, editable=False)
    site = models.ForeignKey(Site, models.CASCADE, related_name="manual_requests")
    verb = models.CharField(max_length=16)
    generation = models.PositiveBigIntegerField()
    context = models.JSONField(default=dict, blank=True)
    answered_at = models.DateTimeField(null=True, blank=True)

    def __str__(self) -> str:
        return f"{self.verb} for {self.site}"


class KeyChange(Work):
    """Exists until a site has switched to the portal's newest keys. The numbers are the keys' serials."""

    task_name = "testbed.change_keys"
    concurrency_group = "sites"

    site = models.OneToOneField(Site, models.CASCADE, related_name="key_change")
    goal = models.PositiveIntegerField()
    oldest = models.PositiveIntegerField()  # The oldest key that the site may still accept.
    # What the portal logs in with meanwhile.
    judge = models.PositiveIntegerField()
    agent = models.PositiveIntegerField()
    jump = models.PositiveIntegerField()
    message = models.TextField(blank=True)

    def __str__(self) -> str:
        return f"Keys of {self.site}"
