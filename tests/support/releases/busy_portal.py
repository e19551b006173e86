"""Finishes the runs that a release left unfinished in tests/inputs/releases/busy.

Each archive there has the script that made it. Its sites are folders beside the data folder, on which real
jobs run. Only SSH is left out.
"""

from datetime import timedelta
from unittest import mock


def finish_runs():
    from django.conf import settings
    from django.utils import timezone

    from accounts.core import work
    from accounts.models import Event
    from portal.contest import tasks as contest_tasks
    from portal.contest.models import Judging
    from portal.contest.models.practice import PracticeRun
    from portal.contest.practice import output
    from testbed import tasks
    from testbed.models import Job, JobQueue, Run, Site
    from tests.support.sites import rig
    from tests.support.waiting import until

    def run_on(site, *arguments, **options):
        return rig.running_here(settings.DATA_DIR.parent / "sites" / site.name)(site, *arguments, **options)

    def is_over():
        for model, task in (
            (Judging, contest_tasks.judge),
            (PracticeRun, contest_tasks.advance_practice),
            (Run, tasks.coordinate_run),
            (JobQueue, tasks.advance_jobs),
        ):
            for key in work.claimable(model).values_list("pk", flat=True):
                task(key)
        return not (
            Judging.objects.filter(submission__verdict="", held=False)
            or PracticeRun.objects.filter(finished_at=None)
            or Run.objects.filter(state__in=Run.UNFINISHED)
            or Job.objects.filter(left_on_site=True)
        )

    def origin(owner):
        """Which release started the run that counts, and on which sites."""
        return ["old" if owner.run_id in old else "new", *(job.site.name for job in owner.run.jobs.all())]

    old = set(Run.objects.values_list("pk", flat=True))
    Event.objects.update(ends_at=timezone.now() + timedelta(days=1))  # The archive is older than its event.
    for site in Site.objects.all():
        rig.assume_healthy(site)
    with mock.patch("testbed.connection.site_ssh.run", run_on), mock.patch.object(work._broker, "send"):
        until(is_over, 600)
    return {
        "entries": {
            row.submission.file_name: [row.submission.verdict or row.fault, row.faults, *origin(row)]
            for row in Judging.objects.all()
        },
        "practice": {
            row.file_name: [row.state, output.output(row).count(b"hello"), *origin(row)]
            for row in PracticeRun.objects.all()
        },
        "left": [path.name for name in ("jobs", "spanning") for path in settings.DATA_DIR.glob(f"{name}/*")],
    }
