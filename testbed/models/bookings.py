from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.utils import timezone

from accounts.models import Event, Team
from accounts.models.work import Work
from testbed.models.sites import Site, one_word

DAY_MINUTES = 24 * 60


class BookingRules(models.Model):
    """An event without a row has the defaults."""

    event = models.OneToOneField(Event, models.CASCADE, related_name="booking_rules")
    node_hours = models.PositiveIntegerField(
        "node-hours for each team",
        default=8,
        validators=[MaxValueValidator(1_000_000)],
        help_text="For the whole event. With 0, nobody can book. Bookings that exist are kept.",
    )
    longest_minutes = models.PositiveIntegerField(
        "longest booking, in minutes",
        default=120,
        validators=[MinValueValidator(5), MaxValueValidator(DAY_MINUTES)],
    )

    def __str__(self) -> str:
        return f"Booking rules of {self.event}"


class SiteCalendar(Work):
    """A site's settings for bookings, and the work of keeping its scheduler's reservations in step."""

    task_name = "testbed.reserve"
    concurrency_group = "sites"
    SETTINGS = ("bookable_nodes", "stretch_minutes", "break_minutes", "named_reservation")

    site = models.OneToOneField(Site, models.CASCADE, related_name="calendar")
    bookable_nodes = models.PositiveIntegerField(
        "nodes that can be booked",
        null=True,
        blank=True,
        validators=[MaxValueValidator(1_000_000)],
        help_text="Left empty, all of them. With 0, the site takes no bookings.",
    )
    stretch_minutes = models.PositiveIntegerField(
        "longest run of bookings, in minutes",
        default=240,
        validators=[MinValueValidator(5), MaxValueValidator(DAY_MINUTES)],
        help_text="Bookings that overlap or follow one another may last this long together.",
    )
    break_minutes = models.PositiveIntegerField(
        "break after it, in minutes",
        default=30,
        validators=[MinValueValidator(10), MaxValueValidator(DAY_MINUTES)],
        help_text="Nothing is booked then, so that ranked runs get their turn. "
        "On a batch site, make it longer than a ranked job's time limit.",
    )
    named_reservation = models.CharField(
        "the site's own reservation",
        max_length=100,
        blank=True,
        validators=[one_word],
        help_text="One that you made for the event. The portal's jobs run in it, so it has to admit the "
        "judge account. Bookings then share it out, and are advisory.",
    )
    generation = models.PositiveBigIntegerField(default=0, editable=False)
    # Whether the agent may still hold a reservation of ours, which would have to be removed.
    has_reservations = models.BooleanField(default=False, editable=False)
    error = models.TextField(blank=True, editable=False)

    def __str__(self) -> str:
        return f"Calendar of {self.site}"


class Booking(models.Model):
    """One interval on one or more sites."""

    team = models.ForeignKey(Team, models.CASCADE, related_name="bookings")
    made_at = models.DateTimeField(default=timezone.now)
    starts_at = models.DateTimeField()
    ends_at = models.DateTimeField(db_index=True)
    cancelled_at = models.DateTimeField(null=True, blank=True)
    reason = models.CharField(max_length=200, blank=True)  # Why it was cancelled, unless by its team.
    node_seconds = models.PositiveBigIntegerField()  # What it costs of the quota.

    class Meta:
        ordering = ["starts_at", "pk"]
        constraints = [
            models.CheckConstraint(
                condition=models.Q(ends_at__gt=models.F("starts_at")), name="booking_ends_after_it_starts"
            )
        ]

    def __str__(self) -> str:
        return f"Booking {self.pk}"

    @property
    def state(self) -> str:
        now = timezone.now()
        if self.cancelled_at:
            return "cancelled"
        return "over" if self.ends_at <= now else "running" if self.starts_at <= now else "upcoming"

    @property
    def is_live(self) -> bool:
        return self.state in ("upcoming", "running")

    @property
    def minutes(self) -> int:
        return round((self.ends_at - self.starts_at).total_seconds() / 60)

    @property
    def node_hours(self) -> float:
        return self.node_seconds / 3600


class ReservationQuerySet(models.QuerySet["Reservation"]):
    def live(self) -> "ReservationQuerySet":
        return self.filter(booking__cancelled_at=None, booking__ends_at__gt=timezone.now())


class Reservation(models.Model):
    """A booking's share of one site. It is advisory unless the site's scheduler has made it too."""

    class State(models.TextChoices):
        PENDING = "pending", "Asking the scheduler"
        RESERVED = "reserved", "Reserved"
        ADVISORY = "advisory", "Advisory"

    booking = models.ForeignKey(Booking, models.CASCADE, related_name="reservations")
    site = models.ForeignKey(Site, models.CASCADE, related_name="reservations")
    nodes = models.PositiveIntegerField()
    state = models.CharField(max_length=10, choices=State, default=State.PENDING)
    name = models.CharField(max_length=100, blank=True)  # The scheduler's name for the reservation.
    message = models.TextField(blank=True)  # Why it is advisory.

    objects = ReservationQuerySet.as_manager()

    class Meta:
        ordering = ["pk"]
        constraints = [
            models.UniqueConstraint(fields=["booking", "site"], name="one_reservation_per_booking_and_site"),
            models.CheckConstraint(condition=models.Q(nodes__gt=0), name="a_reservation_has_nodes"),
        ]

    def __str__(self) -> str:
        return f"{self.booking} on {self.site}"
