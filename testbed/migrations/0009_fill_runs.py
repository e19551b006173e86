"""Gives every job a run.

A multi-site run that is under way is cancelled, since its sites may have runners of two releases. Its owner
starts it again, at no cost: see the contest's migration.
"""

import shutil
from typing import Any

from django.conf import settings
from django.db import migrations
from django.db.models import OuterRef, Subquery
from django.utils import timezone

UNFINISHED_JOB = ("queued", "submitted", "running")


def merge_parts(apps: Any, schema_editor: Any) -> None:
    runs, jobs = (apps.get_model("testbed", name).objects for name in ("SpanningRun", "Job"))
    now = timezone.now()
    runs.update(is_multi_site=True, due_at=None)
    runs.filter(finished_at=None).update(state="cancelled", cancel_requested=True, finished_at=now)
    for part in list(apps.get_model("testbed", "SpanningPart").objects.select_related("run").order_by("pk")):
        run = part.run
        job = jobs.filter(pk=part.job_id).first() or jobs.model(
            site_id=part.site_id,
            state="cancelled",
            spec=run.spec,
            wall_seconds=run.wall_seconds,
            party=run.party,
            queued_at=run.queued_at,
            finished_at=run.finished_at,
        )
        job.run, job.members, job.loss = run, part.members, part.message if part.state == "lost" else ""
        job.cancel_requested |= job.state in UNFINISHED_JOB
        if "problem" in job.spec:
            job.spec["kind"] = "judge"
        job.save()
        (settings.DATA_DIR / "jobs" / f"{job.key.hex}.tar.gz").unlink(missing_ok=True)
    queues = apps.get_model("testbed", "JobQueue").objects
    queues.filter(site__in=jobs.filter(state__in=UNFINISHED_JOB).values("site")).update(due_at=now)
    shutil.rmtree(settings.DATA_DIR / "spanning", ignore_errors=True)  # The cancelled runs' files.


def wrap_jobs(apps: Any, schema_editor: Any) -> None:
    """A run takes its job's key, which also names the file that the job is yet to be sent."""
    runs, jobs = (apps.get_model("testbed", name).objects for name in ("SpanningRun", "Job"))
    copied = ("key", "wall_seconds", "cancel_requested", "queued_at", "started_at", "finished_at")
    states = {"queued": "waiting", "submitted": "waiting", "running": "running", "cancelled": "cancelled"}

    def run_of(job: dict[str, Any]) -> Any:
        state = "done" if job["result__status"] == "done" else states.get(job["state"], "failed")
        return runs.model(state=state, spec={}, **{name: job[name] for name in copied})

    alone = jobs.filter(run=None)
    runs.bulk_create(map(run_of, alone.order_by("pk").values(*copied, "state", "result__status")), 500)
    alone.update(run=Subquery(runs.filter(key=OuterRef("key")).values("pk")))
    jobs.filter(message="Cancelled while its site was out of use.").update(needs_withdrawal=True)


class Migration(migrations.Migration):
    dependencies = [("testbed", "0008_runs")]

    operations = [migrations.RunPython(merge_parts), migrations.RunPython(wrap_jobs)]
