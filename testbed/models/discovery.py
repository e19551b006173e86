from django.db import models

from testbed.formats.findings import Findings
from testbed.models.jobs import Run, RunOwner
from testbed.models.sites import Site


class Discovery(RunOwner):
    """Finds a site's settings. Only a site that has needed it has one."""

    task_name = "testbed.discover"
    concurrency_group = "sites"

    class State(models.TextChoices):
        LOOKING = "looking", "Looking at the front end"
        EXAMINING = "examining", "Finding what the toolchain needs"
        TRYING = "trying", "Trying the settings in a job"
        DONE = "done", "Done"

    site = models.OneToOneField(Site, models.CASCADE, related_name="discovery")
    state = models.CharField(max_length=10, choices=State, default=State.LOOKING)
    found = models.JSONField(default=dict, blank=True)  # Read it through `findings`.
    # Its latest test job, which may be pruned like any other.
    run = models.ForeignKey(Run, models.SET_NULL, null=True, blank=True, related_name="+")
    tries = models.PositiveIntegerField(default=0)  # Test jobs since a person last asked for one.
    changed_at = models.DateTimeField(null=True, blank=True)

    def __str__(self) -> str:
        return f"Discovery of {self.site}"

    @property
    def findings(self) -> Findings:
        return Findings.model_validate(self.found)
