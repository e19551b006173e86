from celery import shared_task

from accounts import work
from portal.contest.models import Judging, RejudgedEntry, Runoff


@shared_task(name="contest.spanning_run_finished")
def spanning_run_finished(run: int) -> None:
    work.request(Judging.objects.filter(spanning_run=run))
    work.request(RejudgedEntry.objects.filter(spanning_run=run))
    work.request(Runoff.objects.filter(spanning_run=run))
