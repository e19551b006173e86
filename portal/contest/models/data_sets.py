"""Data sets, known by their checksums: the portal's files, and the sites' copies."""

import contextlib
from pathlib import Path

from django.conf import settings
from django.db import models
from django.utils import timezone

from accounts.models.work import Work
from testbed.models import Site
from testbed.models.storing import Storing


class DataFile(Storing, Work):
    """An uploaded data set. Its pieces gather in a draft, and the work is to verify that once it is whole."""

    task_name = "contest.verify_data"
    concurrency_group = "sites"  # Reading it takes minutes, for which judging has no thread to spare.

    sha256 = models.CharField(max_length=64, unique=True)
    size = models.PositiveBigIntegerField(default=0)  # In bytes, as the uploader announced it.
    error = models.TextField(blank=True)  # Why the last upload was thrown away.
    unneeded_since = models.DateTimeField(null=True, blank=True)

    def __str__(self) -> str:
        return f"Data set {self.sha256[:10]}"

    @property
    def path(self) -> Path:
        return Path(settings.DATA_DIR, "data-sets", self.sha256)

    @property
    def draft(self) -> Path:
        return self.path.with_name(f".draft-{self.sha256}")  # Backups leave out such names.

    @property
    def is_stored(self) -> bool:
        return self.path.exists()

    @property
    def received(self) -> int:
        for path in (self.draft, self.path):  # In this order, a draft that is being renamed is not missed.
            with contextlib.suppress(FileNotFoundError):
                return path.stat().st_size
        return 0


class DataCopy(Storing, Work):
    """A data set in a site's work folder. The work is to send an uploaded one there, or to remove any."""

    task_name = "contest.place_data"
    concurrency_group = "sites"

    site = models.ForeignKey(Site, models.CASCADE, related_name="+")
    sha256 = models.CharField(max_length=64)
    wanted_at = models.DateTimeField(default=timezone.now)  # When a run last asked for it.
    is_unwanted = models.BooleanField(default=False)
    # The rest is for uploaded data sets. The runner makes or finds the others itself.
    sent = models.PositiveBigIntegerField(default=0)
    placed_at = models.DateTimeField(null=True, blank=True)
    losses = models.PositiveIntegerField(default=0)  # How often in a row it vanished soon after it was sent.
    error = models.TextField(blank=True)  # For organisers.

    class Meta:
        verbose_name_plural = "data copies"
        constraints = [models.UniqueConstraint(fields=["site", "sha256"], name="one_copy_per_site")]

    def __str__(self) -> str:
        return f"Data set {self.sha256[:10]} on {self.site}"
