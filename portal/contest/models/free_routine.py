from django.core.validators import MaxValueValidator
from django.db import models
from django.utils import timezone

from accounts.models import Person, Team

MAX_POINTS = 10


class FreeEntry(models.Model):
    team = models.OneToOneField(Team, models.PROTECT, related_name="free_entry")
    title = models.CharField(max_length=200)
    abstract = models.TextField(max_length=5000)
    report_name = models.CharField(max_length=200)
    report_sha256 = models.CharField(max_length=64)
    code_name = models.CharField(max_length=200)
    code_sha256 = models.CharField(max_length=64)
    received_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["pk"]
        verbose_name_plural = "free entries"

    def __str__(self) -> str:
        return self.title


class JuryScore(models.Model):
    entry = models.ForeignKey(FreeEntry, models.CASCADE, related_name="scores")
    juror = models.ForeignKey(Person, models.PROTECT, related_name="+")
    points = models.PositiveSmallIntegerField(validators=[MaxValueValidator(MAX_POINTS)])
    feedback = models.TextField(blank=True, max_length=5000)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["entry", "juror"], name="one_score_per_juror")]

    def __str__(self) -> str:
        return f"{self.points} for {self.entry}"
