from django.db import models


class BoardRevision(models.Model):
    """Changes whenever a problem's board or points may have. Only triggers write it: see boards/triggers.py.

    It is separate from Problem so that renaming a team locks no problem, and saving a problem can't undo it.
    """

    WHOLE = 0

    problem_id = models.BigIntegerField()
    # Each team's entries have a row too, so that a verdict makes the standing read only that team again.
    team_id = models.BigIntegerField(default=WHOLE)
    # The table that changed. Its writers hold locks of their own, so sharing a row could deadlock.
    source = models.CharField(max_length=40)
    revision = models.UUIDField()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["problem_id", "team_id", "source"], name="one_revision")
        ]

    def __str__(self) -> str:
        return f"Board revision {self.revision}"
