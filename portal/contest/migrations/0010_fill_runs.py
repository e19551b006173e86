"""Points each owner at its run. One whose multi-site run the upgrade has cancelled starts a new run."""

from typing import Any

from django.db import migrations
from django.db.models import F, OuterRef, Subquery
from django.utils import timezone

MEASUREMENTS = ("Judging", "RejudgedEntry", "Runoff", "Validation")
UNPLACED = "Waiting for the organiser to choose this problem's sites."


def link(apps: Any, schema_editor: Any) -> None:
    run_of_job = apps.get_model("testbed", "Job").objects.filter(pk=OuterRef("job")).values("run")
    for name, key in (*((name, "spanning_run") for name in MEASUREMENTS), ("PracticeRun", "spanning")):
        rows = apps.get_model("contest", name).objects
        rows.exclude(**{key: None}).update(run=F(key))
        rows.exclude(job=None).update(run=Subquery(run_of_job))
        if name != "PracticeRun":
            rows.filter(spanning_run__state="cancelled").update(run=None, due_at=timezone.now())


def restart_practice(apps: Any, schema_editor: Any) -> None:
    """Erasure finds a run through its owner, so an abandoned run must keep nothing of the participant's."""
    rows = apps.get_model("contest", "PracticeRun").objects.filter(finished_at=None).exclude(spanning=None)
    jobs = apps.get_model("testbed", "Job").objects.filter(run__in=rows.values("spanning"))
    apps.get_model("testbed", "OutputChunk").objects.filter(job__in=jobs).delete()
    jobs.update(spec={}, result=None, message="")
    rows.update(run=None, due_at=timezone.now())


def split_faults(apps: Any, schema_editor: Any) -> None:
    for name in MEASUREMENTS:
        rows = apps.get_model("contest", name).objects
        rows.filter(fault_message=UNPLACED).update(fault_message="", lacks_sites=True)
    validations = apps.get_model("contest", "Validation").objects
    for key, fault in list(validations.exclude(fault_message="").values_list("pk", "fault_message")):
        message, _, log = fault.partition("\n")
        validations.filter(pk=key).update(fault_message=message, fault_log=log)


class Migration(migrations.Migration):
    dependencies = [("contest", "0009_runs"), ("testbed", "0010_drop_parts")]

    operations = [migrations.RunPython(step) for step in (link, restart_practice, split_faults)]
