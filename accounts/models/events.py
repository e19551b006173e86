import zoneinfo

from django.core.validators import MinValueValidator
from django.db import models
from django.urls import reverse
from django.utils import timezone

from accounts.models.people import Person

DEFAULT_USE_POLICY = """\
- Use the sites for this event only.
- Keep your private key to yourself. You answer for what is done with your account.
- Don't disturb other people's runs, or try to read their files or the hidden inputs.
- Your accounts close when the event ends, and your files on the sites may then be deleted.
"""


class Event(models.Model):
    name = models.CharField(max_length=120)
    slug = models.SlugField("short name", unique=True, help_text="Used in addresses, such as challenge-2027.")
    description = models.TextField(blank=True, help_text="What it is about, and its rules. Markdown.")
    use_policy = models.TextField(
        default=DEFAULT_USE_POLICY, help_text="Everyone accepts this when they register. Markdown."
    )
    time_zone = models.CharField(max_length=64, default="UTC")
    starts_at = models.DateTimeField("starts", help_text="Accounts on the sites open at this time.")
    ends_at = models.DateTimeField("ends", help_text="Accounts on the sites close at this time.")
    uses_certificates = models.BooleanField(
        "uses Globus certificates",
        default=False,
        help_text="Ask for certificate subjects, for grid-mapfiles.",
    )
    registration_opens_at = models.DateTimeField(
        "registration opens", null=True, blank=True, help_text="Left empty, it is open now."
    )
    registration_closes_at = models.DateTimeField(
        "registration closes", null=True, blank=True, help_text="Left empty, it closes when the event ends."
    )
    max_participants = models.PositiveIntegerField(
        "places",
        null=True,
        blank=True,
        validators=[MinValueValidator(1)],
        help_text="Every registration that isn't refused takes one, as does an open invitation. "
        "Left empty, there is no limit.",
    )
    max_team_size = models.PositiveSmallIntegerField(
        "largest team",
        default=4,
        validators=[MinValueValidator(1)],
        help_text="With 1, everyone enters alone. Teams that are larger already stay as they are.",
    )
    jurors = models.ManyToManyField(Person, blank=True, related_name="juried_events")
    assistants = models.ManyToManyField(Person, blank=True, related_name="assisted_events")

    class Meta:
        ordering = ["-starts_at", "-pk"]
        constraints = [
            models.CheckConstraint(
                condition=models.Q(ends_at__gt=models.F("starts_at")),
                name="event_ends_after_it_starts",
                violation_error_message="The event has to end after it starts.",
            ),
            models.CheckConstraint(
                condition=models.Q(registration_closes_at__gt=models.F("registration_opens_at")),
                name="registration_closes_after_it_opens",
                violation_error_message="Registration has to close after it opens.",
            ),
        ]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("event", args=[self.slug])

    @classmethod
    def current(cls) -> "Event | None":
        """The running event; else the next one; else the last."""
        now = timezone.now()
        open_ = cls.objects.filter(ends_at__gt=now)
        return open_.filter(starts_at__lte=now).first() or open_.last() or cls.objects.first()

    @property
    def zone(self) -> zoneinfo.ZoneInfo:
        return zoneinfo.ZoneInfo(self.time_zone)

    @property
    def has_started(self) -> bool:
        return self.starts_at <= timezone.now()

    @property
    def has_ended(self) -> bool:
        return self.ends_at <= timezone.now()

    def locked(self) -> "Event":
        """A fresh copy, locked until the transaction ends, so that nobody else counts places meanwhile."""
        return Event.objects.select_for_update(no_key=True).get(pk=self.pk)


class Team(models.Model):
    """An entrant. Someone who enters alone is a team of one."""

    event = models.ForeignKey(Event, models.CASCADE, related_name="teams")
    name = models.CharField(max_length=160)
    is_sample = models.BooleanField(default=False, editable=False)
    has_quota = models.BooleanField(default=True, editable=False)  # The demo's teams for scripts have none.
    is_fixed = models.BooleanField(default=False, editable=False)  # It has submitted, so its members stay.

    class Meta:
        ordering = ["name"]
        constraints = [models.UniqueConstraint(fields=["event", "name"], name="one_team_per_name")]

    def __str__(self) -> str:
        return self.name


class Registration(models.Model):
    class State(models.TextChoices):
        PENDING = "pending", "Waiting for approval"
        APPROVED = "approved", "Approved"
        REFUSED = "refused", "Refused"
        SUSPENDED = "suspended", "Suspended"

    ADMITTED = (State.APPROVED, State.SUSPENDED)

    event = models.ForeignKey(Event, models.CASCADE, related_name="registrations")
    person = models.ForeignKey(Person, models.PROTECT, related_name="registrations")
    team = models.ForeignKey(Team, models.RESTRICT, related_name="registrations")
    state = models.CharField(max_length=12, choices=State, default=State.PENDING)
    reason = models.TextField(blank=True)
    affiliation = models.CharField(max_length=150, blank=True)
    student_id = models.CharField(max_length=64, blank=True)
    # An account that the person already has, on sites where the portal makes none.
    cluster_user = models.CharField(max_length=64, blank=True)
    # The text as accepted: the organiser may edit the event's later.
    accepted_policy = models.TextField()
    registered_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["registered_at", "pk"]
        constraints = [models.UniqueConstraint(fields=["event", "person"], name="one_registration_per_event")]

    def __str__(self) -> str:
        return f"{self.person} in {self.event}"

    @property
    def is_approved(self) -> bool:
        return self.state == self.State.APPROVED
