"""An event's phases and boards, and what the organiser has decided about single teams."""

from datetime import datetime

from django.db import models
from django.utils import timezone

from accounts.models import Event, Team
from portal.contest.formats.lateness import Policy
from portal.contest.models.problems import Problem

DAILY_QUOTA = 20


class BoardRules(models.Model):
    class Visibility(models.TextChoices):
        PUBLIC = "public", "Public"
        MEMBERS = "members", "Members only"
        PSEUDONYMOUS = "pseudonymous", "Public, under pseudonyms"

    event = models.OneToOneField(Event, models.CASCADE, related_name="+")
    visibility = models.CharField(max_length=12, choices=Visibility, default=Visibility.PUBLIC)
    freezes_at = models.DateTimeField(null=True, blank=True)
    published_at = models.DateTimeField(null=True, blank=True)
    # While the event has no phase. A new phase starts with it.
    daily_quota = models.PositiveIntegerField(null=True, blank=True, default=DAILY_QUOTA)
    late_days = models.PositiveSmallIntegerField(default=Policy.days)
    late_percent = models.PositiveSmallIntegerField(default=Policy.percent)
    late_per_day = models.BooleanField(default=Policy.per_day)

    class Meta:
        verbose_name_plural = "board rules"

    def __str__(self) -> str:
        return f"Boards of {self.event}"

    @classmethod
    def of(cls, event: Event) -> "BoardRules":
        """The defaults, unsaved, if the organiser has set none."""
        return cls.objects.filter(event=event).first() or cls(event=event)

    @property
    def late_policy(self) -> Policy:
        return Policy(self.late_days, self.late_percent, self.late_per_day)

    @property
    def is_frozen(self) -> bool:
        return bool(self.freezes_at and self.freezes_at <= timezone.now() and not self.published_at)


class Phase(models.Model):
    class Kind(models.TextChoices):
        PRELIMINARY = "preliminary", "Preliminary phase"
        FINAL = "final", "Final phase"

    event = models.ForeignKey(Event, models.CASCADE, related_name="phases")
    kind = models.CharField(max_length=12, choices=Kind)
    opens_at = models.DateTimeField()
    closes_at = models.DateTimeField()  # The first instant that is too late.
    # Entries of one team for one problem. A day is a calendar day in the event's zone.
    quota = models.PositiveIntegerField(null=True, blank=True)
    daily_quota = models.PositiveIntegerField(null=True, blank=True, default=DAILY_QUOTA)

    class Meta:
        ordering = ["opens_at"]
        constraints = [
            models.UniqueConstraint(fields=["event", "kind"], name="one_phase_per_kind"),
            models.CheckConstraint(
                condition=models.Q(closes_at__gt=models.F("opens_at")), name="phase_closes_after_it_opens"
            ),
        ]

    def __str__(self) -> str:
        return self.get_kind_display()

    @property
    def state(self) -> str:
        now = timezone.now()
        return "coming" if now < self.opens_at else "open" if now < self.closes_at else "closed"


class Extension(models.Model):
    """More time, more entries or both, for one team in a problem, a phase, or a routine with no phases."""

    class Routine(models.TextChoices):
        REGULAR = "regular", "Regular routine"
        FREE = "free", "Free routine"

    routine = models.CharField(max_length=12, choices=Routine, default=Routine.REGULAR)
    phase = models.ForeignKey(Phase, models.CASCADE, null=True, blank=True, related_name="extensions")
    problem = models.ForeignKey(Problem, models.CASCADE, null=True, blank=True, related_name="extensions")
    team = models.ForeignKey(Team, models.CASCADE, related_name="extensions")
    closes_at = models.DateTimeField(null=True, blank=True)
    extra_entries = models.PositiveIntegerField(default=0)  # Added to each quota.

    class Meta:
        ordering = ["pk"]
        constraints = [
            models.UniqueConstraint(fields=["phase", "team"], name="one_extension_per_phase"),
            models.UniqueConstraint(fields=["problem", "team"], name="one_extension_per_problem"),
            models.UniqueConstraint(
                fields=["routine", "team"],
                condition=models.Q(phase=None, problem=None),
                name="one_extension_per_routine",
            ),
        ]

    def __str__(self) -> str:
        return f"Extension for {self.team}"

    @property
    def scope(self) -> str:
        return self.phase.kind if self.phase else self.routine

    @property
    def scope_label(self) -> str:
        return str(self.problem or self.phase or self.get_routine_display())

    def moved(self, deadline: datetime) -> datetime:
        return max(deadline, self.closes_at or deadline)


class Disqualification(models.Model):
    team = models.OneToOneField(Team, models.CASCADE, related_name="disqualification")
    reason = models.TextField()  # For the team and the organisers.
    at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return f"Disqualification of {self.team}"


class Finalist(models.Model):
    problem = models.ForeignKey(Problem, models.CASCADE, related_name="finalists")
    team = models.ForeignKey(Team, models.CASCADE, related_name="+")
    promoted_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["problem", "team"], name="one_finalist_per_team")]

    def __str__(self) -> str:
        return f"{self.team} in the final of {self.problem}"
