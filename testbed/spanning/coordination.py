"""Moves a run across sites along, one short look at a time. It reads and writes rows, and calls no site."""

import json
import secrets
import tarfile
from datetime import timedelta
from typing import Any

from django.db import transaction
from django.db.models import F, Q
from django.utils import timezone

from accounts import work
from testbed.jobs import following, holds, queue
from testbed.models import Job, JobQueue, Site
from testbed.models.spanning import SpanningPart, SpanningRun
from testbed.reservations import admission
from testbed.runner.practice import OUTPUT, TASKS
from testbed.runner.spanning_crew import GO, READY

State = SpanningRun.State
Part = SpanningPart.State
LOOK_SECONDS = {State.WAITING: 2, State.GATHERING: 0.5, State.RUNNING: 1}
# Nodes outwait the portal by this much, so that they leave unasked only if it has died.
BARRIER_SLACK_SECONDS = 60
# A site that stops answering is not known to have failed, but its run can't stay open for ever.
SILENCE_SECONDS = 120
OVERDUE = timedelta(seconds=30)  # Of a site's poll.
SHORTEST_WAIT_SECONDS = 30
SUBMITTING_SECONDS = 30  # A job must still fit in its booking when it reaches the scheduler.


def advance(lease: work.Lease[SpanningRun]) -> None:
    run = lease.row
    if run.is_finished:
        return
    parts = list(run.parts.select_related("site", "job"))
    if run.cancel_requested:
        _finish(run, parts, State.CANCELLED)
    elif run.state == State.WAITING:
        _take_turn(run, parts)
    elif run.state == State.GATHERING:
        _gather(run, parts)
    else:
        _watch(run, parts)
    if not run.is_finished:
        lease.again_in(LOOK_SECONDS[State(run.state)])


def _take_turn(run: SpanningRun, parts: list[SpanningPart]) -> None:
    """Runs that share a site go one at a time, so none can hold a node that another is waiting for."""
    deadline = run.queued_at + timedelta(seconds=run.wait_seconds)
    run.wait_seconds = _wait_within_bookings(run, parts)  # Stored only if the run gets its turn.
    obstacles = {part: why for part in parts if (why := _obstacle(run, part.site))}
    down, why = list(obstacles), " ".join(obstacles.values())
    if len(parts) - len(down) < (run.minimum or len(parts)):
        if "program" in run.spec and timezone.now() > deadline:
            _finish(run, parts, State.FAILED, f"{_names(down)} could not take the run in time.")
        else:
            _save(run, is_stalled=True, message=why)
        return
    if _is_behind(run):
        _save(run, is_stalled=False, message="Waiting for an earlier run across the same sites.")
        return
    secret = secrets.token_hex(32)
    try:
        jobs = {part: _job(run, part, secret, leads=part is parts[0]) for part in parts if part not in down}
    except FileNotFoundError:
        _finish(run, parts, State.FAILED, "The run's files are missing from the portal's data folder.")
        return
    with transaction.atomic():
        for site in sorted(part.site_id for part in parts):  # An update, as SQLite has no FOR UPDATE.
            JobQueue.objects.filter(site=site).update(error=F("error"))
        if _is_behind(run):
            return  # The unsaved jobs' files are removed with other orphans.
        for part, job in jobs.items():
            queue.enqueue(job)
            _save(part, job=job)
        for part in down:
            _save(part, state=Part.LOST, message=f"{part.site} could not take the run.")
        run.save(update_fields=["wait_seconds"])
        _save(run, state=State.GATHERING, gathering_since=timezone.now(), is_stalled=False, message="")
    run.bundle_path.unlink(missing_ok=True)


def _wait_within_bookings(run: SpanningRun, parts: list[SpanningPart]) -> int:
    """The wait counts towards the jobs' time limit, and a job that outlasts a booking can't use it."""
    needed = run.wall_seconds + BARRIER_SLACK_SECONDS + SUBMITTING_SECONDS
    spare = (int(admission.seconds_booked(part.site, run.party, nodes=run.nodes)) - needed for part in parts)
    return min([run.wait_seconds, *(seconds for seconds in spare if seconds >= SHORTEST_WAIT_SECONDS)])


def _obstacle(run: SpanningRun, site: Site) -> str:
    """Checked first, or the other sites' nodes would idle while this one's job is held back."""
    return (
        holds.closure(site, is_test=False)
        or holds.booking(site, run.nodes, _wall_seconds(run), run.party)
        or holds.too_few_nodes(site, run.nodes)
        or holds.too_few_hours(site, run.nodes, _wall_seconds(run))
    )


def _wall_seconds(run: SpanningRun) -> int:
    return run.wall_seconds + run.wait_seconds + BARRIER_SLACK_SECONDS


def _is_behind(run: SpanningRun) -> bool:
    ahead = Q(state__in=SpanningRun.ON_SITES) | Q(state=State.WAITING, is_stalled=False, pk__lt=run.pk)
    return SpanningRun.objects.filter(ahead, parts__site__in=run.parts.values("site")).exists()


def _job(run: SpanningRun, part: SpanningPart, secret: str, *, leads: bool) -> Job:
    def pack(bundle: tarfile.TarFile) -> None:
        with tarfile.open(run.bundle_path) as stored:
            for member in stored:
                bundle.addfile(member, stored.extractfile(member) if member.isfile() else None)

    plan = {
        "site": part.site.name,
        "leads": leads,
        "nodes": run.nodes,
        "minimum": run.minimum,
        "wait_seconds": run.wait_seconds + BARRIER_SLACK_SECONDS,
        "secret": secret,
        "loopback": part.site.is_lab,
        "labels": [entry["label"] for entry in run.spec.get("entries", [])],
    }
    spec = run.spec | {"kind": "spanning", "spanning": plan, "follow": [READY, OUTPUT, TASKS]}
    if not leads:
        spec["entries"] = []  # Only the leader's result has verdicts.
    job = queue.prepare(
        part.site, spec, pack, wall_seconds=_wall_seconds(run), shape=run.shape, party=run.party, alone=True
    )
    job.memory_mb = job.memory_mb or run.spec.get("program", {}).get("memory_mb")
    return job


def _gather(run: SpanningRun, parts: list[SpanningPart]) -> None:
    _note_endings(parts)
    for part in _among(parts, Part.WAITING):
        if members := _members(run, part):
            _save(part, state=Part.READY, members=members)
    assert run.gathering_since
    is_late = timezone.now() > run.gathering_since + timedelta(seconds=run.wait_seconds)
    silent = set(JobQueue.objects.exclude(error="").values_list("site", flat=True))
    ready = [part for part in _among(parts, Part.READY) if part.site_id not in silent]
    missing = [part for part in _among(parts, Part.WAITING, Part.READY) if part not in ready]
    needed = run.minimum or len(parts)
    if _among(parts, Part.DONE):  # Only a failed build ends a job well before the start.
        _finish(run, parts, State.DONE, f"The program did not build on {_names(_among(parts, Part.DONE))}.")
    elif len(ready) + len(missing) < needed:
        _finish(run, parts, State.FAILED, _losses(parts))
    elif is_late or not missing:
        with transaction.atomic():
            for part in missing:
                _release(part, Part.LOST, f"{part.site} had no nodes ready within {run.wait_seconds} s.")
            if len(ready) < needed:
                _finish(run, parts, State.FAILED, _losses(parts))
            else:
                _go(run, ready)


def _members(run: SpanningRun, part: SpanningPart) -> list[dict[str, Any]]:
    """What a site says of its nodes, cut down to what other sites may be told."""
    try:
        nodes = json.loads(following.read(part.job, READY)) if part.job else []
        members = [
            {"site": part.site.name, "node": index, "port": int(node["port"])}
            | {name: str(node[name])[:200] for name in ("address", "machine")}
            for index, node in enumerate(nodes)
        ]
    except (ValueError, LookupError, TypeError, ArithmeticError, RecursionError):
        return []
    return members if len(members) == run.nodes else []


def _go(run: SpanningRun, ready: list[SpanningPart]) -> None:
    order = json.dumps({"members": [member for part in ready for member in part.members]}).encode()
    for part in ready:
        assert part.job
        queue.send(part.job, GO, order)
        _save(part, state=Part.RUNNING)
    _save(run, state=State.RUNNING, started_at=timezone.now())


def _watch(run: SpanningRun, parts: list[SpanningPart]) -> None:
    _note_endings(parts)
    assert run.started_at
    now, done = timezone.now(), _among(parts, Part.DONE)
    ends = [run.started_at + timedelta(seconds=run.wall_seconds + run.wait_seconds)]
    if run.minimum is None:  # Then the sites end together.
        ends += [part.job.finished_at for part in done if part.job and part.job.finished_at]
    if now > min(ends) + timedelta(seconds=SILENCE_SECONDS):
        # After the portal's own outage, a result may be waiting on a site that hasn't been asked yet.
        unasked = JobQueue.objects.filter(error="", due_at__lt=now - OVERDUE).values_list("site", flat=True)
        for part in _among(parts, Part.RUNNING):
            if part.site_id not in unasked:
                _release(part, Part.LOST, f"{part.site} stopped answering.")
    running = _among(parts, Part.RUNNING)
    if len(running) + len(done) < (run.minimum or len(parts)):
        _finish(run, parts, State.FAILED, _losses(parts))
    elif not running:
        lost = _among(parts, Part.LOST)
        _finish(run, parts, State.DONE, f"Ran without {_names(lost)}. {_losses(parts)}" if lost else "")


def _note_endings(parts: list[SpanningPart]) -> None:
    for part in _among(parts, *SpanningPart.ACTIVE):
        if part.job and not part.job.is_finished:
            continue
        result = (part.job and part.job.result) or {}
        if result.get("status") == "done":
            _save(part, state=Part.DONE)
        else:
            # Other faults may name a site's paths and accounts, so they stay with the job, for organisers.
            said = (result.get("fault") or {}).get("message", "")[:500]
            is_public = said.startswith(("The nodes of ", "The run lost contact with "))
            _save(part, state=Part.LOST, message=said if is_public else f"The job on {part.site} failed.")


@transaction.atomic
def _finish(run: SpanningRun, parts: list[SpanningPart], state: State, message: str = "") -> None:
    for part in _among(parts, *SpanningPart.ACTIVE):
        _release(part, Part.RELEASED)
    _save(run, state=state, message=message, finished_at=timezone.now())
    run.bundle_path.unlink(missing_ok=True)
    if run.notify:
        work.nudge(run.notify, run.pk)


def _release(part: SpanningPart, state: Part, message: str = "") -> None:
    if part.job:
        queue.cancel(part.job)
    _save(part, state=state, message=message)


def _among(parts: list[SpanningPart], *states: str) -> list[SpanningPart]:
    return [part for part in parts if part.state in states]


def _names(parts: list[SpanningPart]) -> str:
    return ", ".join(part.site.name for part in parts)


def _losses(parts: list[SpanningPart]) -> str:
    return " ".join(dict.fromkeys(part.message for part in _among(parts, Part.LOST)))


def _save(row: SpanningRun | SpanningPart, **fields: Any) -> None:
    changed = {name: value for name, value in fields.items() if getattr(row, name) != value}
    for name, value in changed.items():
        setattr(row, name, value)
    row.save(update_fields=list(changed))
