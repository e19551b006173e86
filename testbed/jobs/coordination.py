"""Starts a multi-site run's jobs together, and watches them. It reads and writes rows, and calls no site.

The jobs are queued once all their sites are free. Each job then reports its nodes at a barrier, and when
enough sites have done so, every job is sent the list of all the nodes and relays, which tells it to start.
Peers on several nodes of one site start in the same way, as a run with one job.
"""

import json
import secrets
from datetime import timedelta

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone
from pydantic import TypeAdapter, ValidationError

from accounts.core import work
from testbed.bookings import admission
from testbed.formats.job_results import Listener
from testbed.formats.job_specs import MultiSitePlan
from testbed.jobs import deferrals, following, records, routes, turns
from testbed.models import Job, JobQueue, Run
from testbed.onsite.runner.faults import PUBLIC_CODES
from testbed.onsite.runner.job import GATHER_SECONDS, GO, READY

State = Run.State
RECHECK_SECONDS = {State.WAITING: 2, State.GATHERING: 0.5, State.RUNNING: 1}
# Nodes wait this much longer than the portal does, so that they leave unasked only if the portal has died.
BARRIER_SLACK_SECONDS = 60
# A site that stops answering is not known to have failed, but its run can't stay open for ever.
SILENCE_SECONDS = 120
POLL_OVERDUE = timedelta(seconds=30)
SHORTEST_WAIT_SECONDS = 30
ONE_SITE_WAIT_SECONDS = 60  # One job's nodes come together, so they wait only for the portal.
SUBMITTING_SECONDS = 30  # A job must still fit in its booking when it reaches the scheduler.


_LISTENERS = TypeAdapter(list[Listener])


def advance(lease: work.Lease[Run]) -> None:
    run = lease.row
    if run.is_finished:
        return
    jobs = list(run.jobs.select_related("site"))
    if run.cancel_requested:
        _finish(run, State.CANCELLED)
    elif run.state == State.WAITING:
        _take_turn(run, jobs)
    elif run.state == State.GATHERING:
        _gather(run, jobs)
    else:
        _watch(run, jobs)
    if not run.is_finished:
        lease.again_in(RECHECK_SECONDS[State(run.state)])


def progress(run: Run) -> str:
    def status(job: Job) -> str:
        if job.loss or job.is_finished:
            return "lost" if job.loss or not job.report else "done"
        if run.state == State.RUNNING:
            return "running"
        return "at the barrier" if job.members else "getting nodes"

    if run.state not in Run.ON_SITES:
        return run.message or f"{run.get_state_display()}."
    sites = "; ".join(f"{job.site}: {status(job)}" for job in run.jobs.select_related("site"))
    return f"{run.get_state_display()} ({sites})."


def _take_turn(run: Run, jobs: list[Job]) -> None:
    wait = _wait_within_bookings(run, jobs)
    for job in jobs:  # Stored only if the run gets its turn.
        job.wall_seconds = run.wall_seconds + wait + BARRIER_SLACK_SECONDS
    unavailable = {job: why for job in jobs if (why := _why_unavailable(job))}
    if len(jobs) - len(unavailable) < (run.minimum or len(jobs)):
        is_late = timezone.now() > run.queued_at + timedelta(seconds=run.wait_seconds)
        if is_late and jobs[0].request.kind == "practice":  # A ranked run waits for as long as it takes.
            _finish(run, State.FAILED, f"{_names(list(unavailable))} could not take the run in time.")
        else:
            records.note(run, is_stalled=True, message=" ".join(unavailable.values()))
        return
    if turns.is_behind(run, jobs):
        records.note(run, is_stalled=False, message="Waiting for an earlier run across the same sites.")
        return
    with transaction.atomic():
        records.lock(run.jobs.all())
        if turns.is_behind(run, jobs):  # Another run took its turn before the queues were locked.
            return
        now, secret = timezone.now(), secrets.token_hex(32)
        measures = routes.are_due(jobs, wait)
        for job in jobs:
            if job in unavailable:
                _drop(job, f"{job.site} could not take the run.")
                continue
            spec = job.request
            spec.follow = [READY, *spec.follow]
            spec.spanning = MultiSitePlan(
                site=job.site.name,
                leads=job is jobs[0],
                nodes=job.node_count,
                minimum=run.minimum,
                wait_seconds=wait + BARRIER_SLACK_SECONDS,
                secret=secret,
                loopback=job.site.is_lab and job.site.is_fork,  # Other lab sites have networks of their own.
                host=job.site.host,
                has_relay=not job.site.is_fork,
                measures=measures,
                gather_seconds=GATHER_SECONDS,
            )
            job.store(
                state=Job.State.QUEUED,
                queued_at=now,
                spec=spec.stored(),
                wall_seconds=job.wall_seconds,
                # It has had its turn. Behind a site's small jobs, it would keep the other sites' nodes idle.
                keeps_place=job.keeps_place or len(jobs) > 1,
            )
        run.store(state=State.GATHERING, gathering_since=now, wait_seconds=wait, is_stalled=False, message="")
        work.schedule_now(JobQueue.objects.filter(site__in=[job.site_id for job in jobs]))


def _wait_within_bookings(run: Run, jobs: list[Job]) -> int:
    """The wait counts towards the jobs' time limit, and a job that outlasts a booking can't use it."""
    needed = run.wall_seconds + BARRIER_SLACK_SECONDS
    booked = (admission.Bookings(job.site).seconds_booked(job.party, job.node_count) for job in jobs)
    spare = (admission.whole_minutes(seconds - SUBMITTING_SECONDS) - needed for seconds in booked)
    longest = run.wait_seconds if len(jobs) > 1 else min(run.wait_seconds, ONE_SITE_WAIT_SECONDS)
    return min([longest, *(seconds for seconds in spare if seconds >= SHORTEST_WAIT_SECONDS)])


def _why_unavailable(job: Job) -> str:
    """Checked before any job is queued, or the other sites' nodes would idle while this job is deferred."""
    return (
        deferrals.why_closed(job.site, is_test=job.is_test)
        or admission.Bookings(job.site).why_deferred(admission.Need.of(job))
        or deferrals.why_too_few_nodes(job)
        or deferrals.why_too_few_hours(job)
    )


def _gather(run: Run, jobs: list[Job]) -> None:
    active, done = _active_and_done(jobs)
    for job in active:
        records.note(job, members=job.members or _members(job))
    assert run.gathering_since
    # A lone job keeps no nodes idle, so it may wait in its site's queue for as long as any other job.
    is_late = len(jobs) > 1 and timezone.now() > run.gathering_since + timedelta(seconds=run.wait_seconds)
    silent = set(JobQueue.objects.exclude(error="").values_list("site", flat=True))
    ready = [job for job in active if _is_at_barrier(job) and job.site_id not in silent]
    needed = run.minimum or len(jobs)
    if done:  # Only a failed build lets a job finish its work before the start.
        _finish(run, State.DONE, f"The program did not build on {_names(done)}.")
    elif len(active) < needed:
        _finish(run, State.FAILED, _losses(jobs))
    elif is_late or ready == active:
        with transaction.atomic():
            for job in active:
                if job not in ready:
                    _drop(job, f"{job.site} had no nodes ready within {run.wait_seconds} s.")
            if len(ready) < needed:
                _finish(run, State.FAILED, _losses(jobs))
                return
            relays = [{"site": job.site.name, **job.relay} for job in ready if "port" in job.relay]
            order = json.dumps({"members": [one for job in ready for one in job.members], "relays": relays})
            for job in ready:
                following.send(job, GO, order.encode())
            run.store(state=State.RUNNING, started_at=timezone.now())


def _is_at_barrier(job: Job) -> bool:
    return bool(job.members and (job.relay or job.site.is_fork))


def _members(job: Job) -> list[dict[str, object]]:
    """The job's nodes, once all of them are at the barrier."""
    try:
        nodes = _LISTENERS.validate_json(following.read(job, READY))
    except ValidationError:  # The file has not arrived, or only in part.
        return []
    members = [
        {"site": job.site.name, "node": index, **node.model_dump(mode="json")}
        for index, node in enumerate(nodes)
    ]
    return members if len(members) == job.node_count else []


def _watch(run: Run, jobs: list[Job]) -> None:
    active, done = _active_and_done(jobs)
    assert run.started_at
    now, ends = timezone.now(), [run.started_at + timedelta(seconds=run.wall_seconds + run.wait_seconds)]
    if run.minimum is None:  # Then the sites end together.
        ends += [job.finished_at for job in done if job.finished_at]
    if now > min(ends) + timedelta(seconds=SILENCE_SECONDS):
        # After the portal's own outage, a result may be waiting on a site that hasn't been polled yet.
        unpolled = JobQueue.objects.filter(error="", due_at__lt=now - POLL_OVERDUE)
        for job in active:
            if not unpolled.filter(site=job.site_id).exists():
                _drop(job, f"{job.site} stopped answering.")
    running = [job for job in active if not job.loss]
    if len(running) + len(done) < (run.minimum or len(jobs)):
        _finish(run, State.FAILED, _losses(jobs))
    elif not running:
        lost = [job for job in jobs if job.loss]
        routes.record(jobs)
        _finish(run, State.DONE, f"Ran without {_names(lost)}. {_losses(jobs)}" if lost else "")


def _active_and_done(jobs: list[Job]) -> tuple[list[Job], list[Job]]:
    """The jobs that are still part of the run, after dropping any that has ended without a report."""
    for job in jobs:
        if job.is_finished and not (job.loss or job.report):
            # Other faults may name a site's paths and accounts, so they stay with the job, for organisers.
            public = job.fault.message[:500] if job.fault.code in PUBLIC_CODES else ""
            _drop(job, public or f"The job on {job.site} failed.")
    kept = [job for job in jobs if not job.loss]
    return [job for job in kept if not job.is_finished], [job for job in kept if job.is_finished]


def _drop(job: Job, loss: str) -> None:
    job.store(loss=loss)
    _stop(job.run.jobs.filter(pk=job.pk))


@transaction.atomic
def _finish(run: Run, state: State, message: str = "") -> None:
    _stop(run.jobs.all())
    records.finish_run(run, state, message)


def _stop(jobs: QuerySet[Job]) -> None:
    jobs.filter(state=Job.State.PLANNED).update(state=Job.State.CANCELLED, finished_at=timezone.now())
    records.request_cancellation(jobs)


def _names(jobs: list[Job]) -> str:
    return ", ".join(job.site.name for job in jobs)


def _losses(jobs: list[Job]) -> str:
    return " ".join(dict.fromkeys(job.loss for job in jobs if job.loss))
