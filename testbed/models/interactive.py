from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models

from testbed.models.sites import Site


class InteractivePolicy(models.Model):
    """Where, and for how long, participants may work by hand. A site without a row has the defaults."""

    class Place(models.TextChoices):
        ANYWHERE = "anywhere", "Anywhere"
        FRONT_END = "front_end", "On the front end only"
        SCHEDULER = "scheduler", "Only through the scheduler"

    site = models.OneToOneField(Site, models.CASCADE, related_name="interactive_policy")
    place = models.CharField("interactive use", max_length=12, choices=Place)
    minutes = models.PositiveIntegerField(
        "time limit in minutes",
        default=60,
        validators=[MinValueValidator(1), MaxValueValidator(1440)],
        help_text="For one shell, build or debugging session.",
    )
    process_cap = models.PositiveIntegerField(
        "processes per person",
        null=True,
        blank=True,
        validators=[MinValueValidator(32), MaxValueValidator(1_000_000)],
        help_text="Threads count, so Java needs at least 32. The agent sets it. Empty for no cap.",
    )

    def __str__(self) -> str:
        cap = f", up to {self.process_cap} processes" if self.process_cap else ""
        return f"{self.get_place_display()}, {self.minutes} min at a time{cap}"
