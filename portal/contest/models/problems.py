import functools

from django.db import models
from django.urls import reverse

from accounts.models import Event
from portal.contest import packages, storage
from testbed.models import Site


class Problem(models.Model):
    """A problem of the regular routine, and its board."""

    event = models.ForeignKey(Event, models.CASCADE, related_name="problems")
    name = models.SlugField()
    title = models.CharField(max_length=200)
    package_file = models.CharField(max_length=64)  # The stored zip's SHA-256.
    # Times compare only if they come from one place. Empty until the first entry is judged.
    site = models.ForeignKey(Site, models.PROTECT, null=True, blank=True, related_name="problems")
    # A problem that is not open takes no entries, and only organisers see it.
    is_open = models.BooleanField(default=False)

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


@functools.lru_cache(maxsize=8)
def _read_package(digest: str) -> packages.Package:
    with storage.path(digest).open("rb") as file:
        return packages.read_package(file)
