"""A runoff that is under way becomes one piece, with its run. It keeps the rules that it began under."""

import uuid
from typing import Any

from django.db import migrations
from django.utils import timezone

KEPT = ("run_id", "faults", "fault_message", "fault_log", "fault_kind", "disturbances", "held", "lacks_sites")


def fill(apps: Any, schema_editor: Any) -> None:
    for runoff in apps.get_model("contest", "Runoff").objects.all():
        if runoff.run_id:  # Erasure finds a runoff's jobs by this.
            apps.get_model("testbed", "Job").objects.filter(run=runoff.run_id).update(
                party=f"runoff:{runoff.pk}"
            )
        if runoff.state == "running" and (runoff.run_id or runoff.fault_kind):
            runoff.pieces.create(
                entries=list(runoff.entries.values_list("submission", flat=True)),
                rounds_before=0,
                rounds=runoff.rounds,
                due_at=timezone.now() if runoff.run_id else None,
                **{name: getattr(runoff, name) for name in KEPT},
            )
            runoff.fault_message = ""
        runoff.further_rounds, runoff.secret = 0, uuid.uuid4()
        runoff.save()


class Migration(migrations.Migration):
    dependencies = [("contest", "0015_pieces")]

    operations = [migrations.RunPython(fill)]
