from datetime import datetime

from django.db import models
from django.urls import reverse
from django.utils import timezone

from accounts.models import Event, Person, Team
from portal.contest.formats.marks import MAX_POINTS
from portal.contest.models.problems import Problem
from portal.contest.models.reports import Report
from portal.contest.models.rules import Extension

HAS_ONE_OWNER = models.Q(entry__isnull=True) ^ models.Q(report__isnull=True)


class FreeRoutine(models.Model):
    """An event's free routine. A deadline is the first instant that is too late."""

    event = models.OneToOneField(Event, models.CASCADE, related_name="+")
    proposal_deadline = models.DateTimeField(null=True, blank=True)
    entry_deadline = models.DateTimeField(null=True, blank=True)
    published_at = models.DateTimeField(null=True, blank=True)

    def __str__(self) -> str:
        return f"Free routine of {self.event}"

    @classmethod
    def of(cls, event: Event) -> "FreeRoutine":
        """The defaults, unsaved, if the organiser has set none."""
        return cls.objects.filter(event=event).first() or cls(event=event)

    @property
    def closes_at(self) -> datetime:
        return self.entry_deadline or self.event.ends_at

    @property
    def last_deadline(self) -> datetime:
        """When it has closed for every team."""
        extensions = self._extensions().filter(team__disqualification=None)
        return max((each.moved(self.closes_at) for each in extensions), default=self.closes_at)

    def extension_of(self, team: Team | None) -> Extension | None:
        return self._extensions().filter(team=team).first() if team else None

    def for_team(self, team: Team | None) -> "FreeRoutine":
        """A copy, not to be saved, with the deadlines that hold for this team."""
        extension = self.extension_of(team) or Extension()
        return FreeRoutine(
            event=self.event,
            proposal_deadline=self.proposal_deadline and extension.moved(self.proposal_deadline),
            entry_deadline=extension.moved(self.closes_at),
            published_at=self.published_at,
        )

    def _extensions(self) -> models.QuerySet[Extension]:
        return Extension.objects.filter(team__event=self.event, routine=Extension.Routine.FREE)


class Criterion(models.Model):
    """A line of a rubric. With a weight of 0 it is neither asked for nor counted."""

    event = models.ForeignKey(Event, models.CASCADE, related_name="criteria")
    # The problem whose reports it marks. Null for the free routine.
    problem = models.ForeignKey(Problem, models.CASCADE, null=True, blank=True, related_name="criteria")
    name = models.CharField(max_length=60)
    description = models.CharField(max_length=300, blank=True)
    weight = models.PositiveSmallIntegerField()

    class Meta:
        ordering = ["pk"]
        verbose_name_plural = "criteria"

    def __str__(self) -> str:
        return self.name


class FreeEntry(models.Model):
    """It starts as a proposal, and goes to the jury once it has a report."""

    team = models.OneToOneField(Team, models.PROTECT, related_name="free_entry")
    title = models.CharField(max_length=200)
    abstract = models.TextField()
    proposed_at = models.DateTimeField(default=timezone.now)
    changed_at = models.DateTimeField(default=timezone.now)
    has_report = models.BooleanField(default=False)

    class Meta:
        ordering = ["pk"]
        verbose_name_plural = "free entries"

    def __str__(self) -> str:
        return self.title


class EarlierAbstract(models.Model):
    """A title and abstract that the team has since rewritten."""

    entry = models.ForeignKey(FreeEntry, models.CASCADE, related_name="earlier_abstracts")
    title = models.CharField(max_length=200)
    abstract = models.TextField()
    replaced_at = models.DateTimeField()

    class Meta:
        ordering = ["-pk"]

    def __str__(self) -> str:
        return self.title


class FreeFile(models.Model):
    """An upload, of a free entry or a report. One that is replaced or taken out stays, for the record."""

    class Kind(models.TextChoices):
        PROPOSAL = "proposal", "Proposal"
        REPORT = "report", "Report"
        CODE = "code", "Code"
        FIGURE = "figure", "Figure"

    entry = models.ForeignKey(FreeEntry, models.CASCADE, null=True, related_name="files")
    report = models.ForeignKey(Report, models.CASCADE, null=True, related_name="files")
    kind = models.CharField(max_length=10, choices=Kind)
    name = models.CharField(max_length=200)
    sha256 = models.CharField(max_length=64)
    size = models.PositiveIntegerField()
    image_type = models.CharField(max_length=20, blank=True)  # Set only for a figure that decoded.
    received_at = models.DateTimeField()
    is_current = models.BooleanField(default=True)

    class Meta:
        ordering = ["pk"]
        constraints = [
            models.UniqueConstraint(
                fields=["entry", "kind"],
                condition=models.Q(is_current=True) & ~models.Q(kind="figure"),
                name="one_current_file_per_kind",
            ),
            models.UniqueConstraint(
                fields=["report"], condition=models.Q(is_current=True), name="one_current_file_per_report"
            ),
            models.CheckConstraint(condition=HAS_ONE_OWNER, name="file_has_one_owner"),
        ]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("free-file", args=[self.team.event.slug, self.pk])

    @property
    def team(self) -> Team:
        owner = self.entry or self.report
        assert owner
        return owner.team


class JuryConflict(models.Model):
    """A declared conflict of interest. A juror's own team is one without a row."""

    team = models.ForeignKey(Team, models.CASCADE, related_name="jury_conflicts")
    juror = models.ForeignKey(Person, models.CASCADE, related_name="+")
    reason = models.CharField(max_length=300, blank=True)

    class Meta:
        ordering = ["pk"]
        constraints = [models.UniqueConstraint(fields=["team", "juror"], name="one_conflict_per_juror")]

    def __str__(self) -> str:
        return f"{self.juror} and {self.team}"


class JuryScore(models.Model):
    """A free entry has one from each juror. A report has one, of whoever marked it last."""

    entry = models.ForeignKey(FreeEntry, models.CASCADE, null=True, related_name="scores")
    report = models.OneToOneField(Report, models.CASCADE, null=True, related_name="score")
    juror = models.ForeignKey(Person, models.PROTECT, related_name="+")
    feedback = models.TextField(blank=True)
    saved_at = models.DateTimeField(default=timezone.now)
    # The entry's `changed_at`, or the report's `received_at`, as it was scored. Null for an earlier one.
    entry_version = models.DateTimeField(null=True, blank=True)
    # It counted at publication. A juror who leaves after that doesn't move the board.
    is_published = models.BooleanField(default=False)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["entry", "juror"], name="one_score_per_juror"),
            models.CheckConstraint(condition=HAS_ONE_OWNER, name="score_has_one_owner"),
        ]

    def __str__(self) -> str:
        return f"Score for {self.entry or self.report}"

    def is_for(self, entry: FreeEntry) -> bool:
        """Whether the juror saw the entry as it is here."""
        return self.entry_version == entry.changed_at


class Mark(models.Model):
    score = models.ForeignKey(JuryScore, models.CASCADE, related_name="marks")
    criterion = models.ForeignKey(Criterion, models.RESTRICT, related_name="marks")
    points = models.PositiveSmallIntegerField()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["score", "criterion"], name="one_mark_per_criterion"),
            models.CheckConstraint(condition=models.Q(points__lte=MAX_POINTS), name="mark_is_on_the_scale"),
        ]

    def __str__(self) -> str:
        return f"{self.points} for {self.criterion}"


class MarkChange(models.Model):
    """Why given marks were changed. It isn't in the audit log, since erasure has to reach free text."""

    score = models.ForeignKey(JuryScore, models.CASCADE, related_name="changes")
    marker = models.ForeignKey(Person, models.PROTECT, related_name="+")
    changed_at = models.DateTimeField(default=timezone.now)
    summary = models.TextField()  # Such as "Results: 6 to 8".
    reason = models.CharField(max_length=300)

    class Meta:
        ordering = ["pk"]

    def __str__(self) -> str:
        return self.summary
