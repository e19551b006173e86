"""How the nodes of two sites reach each other, as a run across them last measured it."""

from django.db import models

from testbed.models.sites import Site


class Route(models.Model):
    class Kind(models.TextChoices):
        DIRECT = "direct"
        REVERSED = "reversed"  # Only the target can open a connection.
        RELAYED = "relayed"

    # A pair of sites has one row, in the direction that was measured last.
    origin = models.ForeignKey(Site, models.CASCADE, related_name="+")
    target = models.ForeignKey(Site, models.CASCADE, related_name="+")
    kind = models.CharField(max_length=10, choices=Kind)
    via = models.JSONField(default=list, blank=True)  # The names of the sites whose front ends carry it.
    round_trip_seconds = models.FloatField()
    bytes_per_second = models.FloatField()
    measured_at = models.DateTimeField()

    class Meta:
        ordering = ["origin__name", "target__name"]
        constraints = [models.UniqueConstraint(fields=["origin", "target"], name="one_route_for_a_pair")]

    def __str__(self) -> str:
        return f"{self.origin} to {self.target}"

    @property
    def description(self) -> str:
        if self.kind == self.Kind.RELAYED:
            *others, last = self.via
            return (
                f"Through the front ends of {', '.join(others)} and {last}"
                if others
                else f"Through the front end of {last}"
            )
        return "Direct" if self.kind == self.Kind.DIRECT else f"Direct, opened from {self.target}"

    @property
    def round_trip_ms(self) -> float:
        return 1000 * self.round_trip_seconds

    @property
    def megabytes_per_second(self) -> float:
        return self.bytes_per_second / 1e6
