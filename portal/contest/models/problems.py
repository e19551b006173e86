import functools

from django.db import models
from django.urls import reverse
from django.utils import timezone

from accounts.models import Event
from portal.contest.formats.problems import packages
from portal.contest.models import storage
from testbed.models import Site


class Problem(models.Model):
    """A problem of the regular routine, and its board."""

    event = models.ForeignKey(Event, models.CASCADE, related_name="problems")
    name = models.SlugField()
    title = models.CharField(max_length=200)
    package_file = models.CharField(max_length=64)  # The stored zip's SHA-256.
    # Times compare only if they come from one place. Empty until the first entry is judged.
    site = models.ForeignKey(Site, models.PROTECT, null=True, blank=True, related_name="problems")
    platform = models.JSONField(default=dict, blank=True)  # What its live times were measured with.
    # A problem that is not open takes no entries, and only organisers see it, unless it keeps its board.
    is_open = models.BooleanField(default=False)
    keeps_board = models.BooleanField(default=False)  # It was closed by hand, with entries.
    # Where these are empty, the event's phases decide. rules/deadlines.py gives the dates that hold.
    opens_at = models.DateTimeField(null=True, blank=True)
    due_at = models.DateTimeField(null=True, blank=True)
    late_until = models.DateTimeField(null=True, blank=True)
    # When a change of dates last made a late entry punctual, which an earlier runoff will have missed.
    excused_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        ordering = ["pk"]
        constraints = [models.UniqueConstraint(fields=["event", "name"], name="one_problem_per_name")]

    def __str__(self) -> str:
        return self.title

    def get_absolute_url(self) -> str:
        return reverse("problem", args=[self.event.slug, self.name])

    @property
    def package(self) -> packages.Package:
        return _read_package(self.package_file)

    @property
    def is_coming(self) -> bool:
        return bool(self.opens_at and timezone.now() < self.opens_at)

    @property
    def is_past_due(self) -> bool:
        return bool(self.due_at and self.due_at <= timezone.now())

    @property
    def is_in_late_period(self) -> bool:
        return self.is_past_due and bool(self.late_until and timezone.now() < self.late_until)

    @property
    def is_shown(self) -> bool:
        """Whether participants and visitors may know of it."""
        return (self.is_open or self.keeps_board) and not self.is_coming

    @property
    def has_deadline(self) -> bool:
        """Of its own. Only then can an entry be late."""
        return bool(self.due_at or self.late_until)


class ProblemVersion(models.Model):
    """A package that was added for a problem. The one in use has the problem's `package_file`."""

    problem = models.ForeignKey(Problem, models.CASCADE, related_name="versions")
    number = models.PositiveIntegerField()
    package_file = models.CharField(max_length=64)
    digest = models.CharField(max_length=64)  # Of the contents, as `gridchallenge problem pack` gives it.
    added_at = models.DateTimeField(default=timezone.now)
    # False for the problem that an event starts with, which has to open before there is any site.
    needs_validation = models.BooleanField(default=True)
    data_checksums = models.JSONField(default=list, blank=True)  # So that upkeep need not read the package.

    class Meta:
        ordering = ["-number"]
        constraints = [
            models.UniqueConstraint(fields=["problem", "number"], name="one_version_per_number"),
            models.UniqueConstraint(fields=["problem", "digest"], name="one_version_per_digest"),
        ]

    def __str__(self) -> str:
        return f"Version {self.number}"

    @property
    def package(self) -> packages.Package:
        return _read_package(self.package_file)

    @property
    def is_in_use(self) -> bool:
        return self.package_file == self.problem.package_file


@functools.lru_cache(maxsize=8)
def _read_package(digest: str) -> packages.Package:
    with storage.path(digest).open("rb") as file:
        return packages.read_package(file)
