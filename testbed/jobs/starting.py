"""Submits the queued jobs that may start on a site, in the order of their turns."""

from django.utils import timezone

from testbed.bookings import admission
from testbed.connection import client
from testbed.jobs import deferrals, native, native_status, records, scripts, sharing, waiting
from testbed.jobs.blocks import offering
from testbed.models import Job, Site
from testbed.schedulers.adapter import SubmitError

HORIZON = 500  # Jobs further back in line wait for a later round.


def start(site: Site) -> None:
    is_closed = bool(deferrals.why_closed(site, is_test=False))
    line = sharing.release(site, _line(site))
    line = [] if is_closed else line
    # A job that may already be in the scheduler's queue comes first, so that it is counted.
    line.sort(key=lambda job: not job.may_be_submitted)
    if offering.is_needed(site, line):
        line = offering.offer(site, line, is_closed=is_closed)
    # Test jobs come last. They can start on a site whose entries are waiting for the test's outcome.
    line += site.jobs.filter(state=Job.State.QUEUED, cancel_requested=False, is_test=True)
    deferred: set[admission.Need] = set()  # Submitting more jobs can't make room for any of these.
    for job in line:
        if job.staged or (need := admission.Need.of(job)) in deferred:
            continue
        if deferrals.free_slots(site) <= 0:
            return
        if (job.may_be_submitted and not job.is_test) or not deferrals.why_deferred(job):
            _submit(job, wall_seconds=int(admission.Bookings(site).fitted(need).wall_seconds))
        else:
            deferred.add(need)


def hand_over(site: Site) -> None:
    """For a site that can't be reached: give other sites the jobs that they may run."""
    sharing.release(site, _line(site), is_closed=True)


def _line(site: Site) -> list[Job]:
    return [job for job in waiting.in_turn(site)[:HORIZON] if not job.is_test]


def _submit(job: Job, wall_seconds: int) -> None:
    if not (files := native.files_of(job)):
        return
    if job.may_be_submitted:
        native_status.take_turn_to_find(job.site)
    job.store(left_on_site=True)
    job.wall_seconds = wall_seconds  # Stored once the scheduler has the job.
    seconds = native.upload_seconds(len(files["data"]))
    try:
        native_id = native.submit(
            job.site, scripts.describe(job), client.put_runner(), files, seconds=seconds
        )
    except native.DoesNotFit as failure:
        records.finish(job, Job.State.LOST, message=str(failure))
    except SubmitError as refusal:
        if not refusal.permanent:
            raise
        records.finish(job, Job.State.REJECTED, message=str(refusal))
    else:
        job.store(
            state=Job.State.SUBMITTED,
            native_id=native_id,
            submitted_at=timezone.now(),
            wall_seconds=wall_seconds,
        )
        if job.site.is_fork and job.likely_seconds:  # No poll will see it start, since its end is awaited.
            records.note_running(job)
