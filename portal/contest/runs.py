"""Has a site measure some entries: starts the job, retries after the site's faults, and reads the result."""

import io
import secrets
import tarfile
from collections.abc import Sequence
from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from accounts import work
from portal.contest import archives, packages, placements, ranking, storage
from portal.contest.models import Attempts, Problem, RejudgedEntry, Runoff, Submission, Verdict
from testbed.jobs import holds, queue, support
from testbed.models import Job, Site
from testbed.models.spanning import SpanningPart, SpanningRun
from testbed.spanning import runs as spanning

REMEASUREMENTS = 3
MAX_FAULTS = 3
GATHER_SECONDS = 1800  # How long one site's nodes wait for another's.
UNPLACED = "Waiting for the organiser to choose this problem's sites."
RECHECK_SECONDS = 10  # A finished job prompts us at once; this is for when that message is lost.
STAGES = {
    "building": "Building",
    "gates": "Trying awkward inputs",
    "rounds": "Timing",
    "remeasuring": "Timing again",
}


def place(problem: Problem) -> Site | None:
    """The board's site. A board that has none takes the first healthy one that can run it, for good."""
    if problem.site is None:
        able = (
            site for site in problem.event.sites.contactable() if support.can_run(site, problem.package.shape)
        )
        healthy = (site for site in able if site.health.takes_runs)
        Problem.objects.filter(pk=problem.pk, site=None).update(site=next(healthy, None))
        problem.refresh_from_db(fields=["site"])
    return problem.site


def longest_seconds(package: packages.Package, entries: int, rounds: int) -> int:
    """How long a job lasts if every build and every run, the reference's too, takes all that it may."""
    limits = package.manifest["limits"]
    runs = (entries + 1) * (len(package.manifest["inputs"]["gate"]) + rounds + REMEASUREMENTS)
    return int((entries + 3) * limits["build_seconds"] + runs * limits["seconds"]) + 120


def start(
    wanted: QuerySet[Any],
    site: Site,
    package: packages.Package,
    entries: Sequence[Submission],
    *,
    rounds: int,
    wall_seconds: int | None = None,
) -> None:
    """Queue a job on fresh inputs for the one row in `wanted`, unless it has left that set meanwhile."""

    def pack(bundle: tarfile.TarFile) -> None:
        for name, content in package.files.items():
            member = tarfile.TarInfo(f"problem/{name}")
            member.size = len(content)
            bundle.addfile(member, io.BytesIO(content))
        for entry in entries:
            with storage.path(entry.sha256).open("rb") as upload:
                archives.read_entry(entry.file_name, upload).write_tar(bundle, f"entries/{entry.pk}")

    spec = {
        "kind": "judge",
        "problem": package.manifest,
        "problem_hash": package.digest,
        "entries": [{"label": str(entry.pk)} for entry in entries],
        "seeds": [secrets.token_hex(16) for _ in range(rounds)],
        "gate_seed": secrets.token_hex(16),
        "order_seed": secrets.token_hex(16),
        "remeasure": REMEASUREMENTS,
    }
    wall_seconds = wall_seconds or longest_seconds(package, len(entries), rounds)
    # Finals and samples are the portal's own work, and take no team's turn.
    is_own = wanted.model is Runoff or len(entries) != 1 or entries[0].team.is_sample
    party = "" if is_own else f"team:{entries[0].team_id}"
    try:
        if entries and placements.site_count(package) > 1:
            run = SpanningRun(spec=spec, nodes=package.shape.nodes, wall_seconds=wall_seconds, party=party)
            _start_across(wanted, run, entries[0].problem, site, placements.site_count(package), pack)
            return
        job = queue.prepare(
            site,
            spec,
            pack,
            wall_seconds=wall_seconds,
            notify="contest.job_finished",
            shape=package.shape if placements.site_count(package) == 1 else None,
            party=party,
        )
    except (FileNotFoundError, archives.ArchiveError) as error:
        wanted.update(held=True, fault=f"An entry can't be read from the portal's data folder: {error}")
        return
    with transaction.atomic():
        queue.enqueue(job)
        if wanted.filter(job=None).update(job=job):
            return
        transaction.set_rollback(True)
    job.bundle_path.unlink(missing_ok=True)


def _start_across(
    wanted: QuerySet[Any], run: SpanningRun, problem: Problem, leader: Site, count: int, pack: spanning.Pack
) -> None:
    row = wanted.filter(spanning_run=None).first()
    rejudge = row.rejudge if isinstance(row, RejudgedEntry) else None
    if row is None or not (sites := placements.sites(problem, leader, count, rejudge)):
        wanted.filter(spanning_run=None).update(fault=UNPLACED)
        return
    run.wait_seconds, run.notify = GATHER_SECONDS, "contest.spanning_run_finished"
    spanning.prepare(run, sites, pack)
    with transaction.atomic():
        spanning.enqueue(run, sites)
        if wanted.filter(job=None, spanning_run=None).update(spanning_run=run):
            wanted.filter(fault=UNPLACED).update(fault="")
            return
        transaction.set_rollback(True)
    run.bundle_path.unlink(missing_ok=True)


def collect(lease: work.Lease[Any]) -> dict[int, dict[str, Any]] | None:
    """The fields of a Result for each entry's number, once the row's job has succeeded.

    Until then this counts faults, holds the row when they are used up, and says when to look again.
    """
    row: Attempts = lease.row
    if (run := row.spanning_run) and run.is_finished and row.job is None:
        jobs = [part.job for part in run.parts.select_related("job__site") if part.job]
        if run.state != SpanningRun.State.DONE:
            _count_fault(lease, _fault_across(run, jobs), jobs)
            return None
        if type(row)._default_manager.filter(pk=row.pk, spanning_run=run).update(job=jobs[0]):
            row.job = jobs[0]
    job = row.job
    if job is None or not job.is_finished:
        lease.again_in(RECHECK_SECONDS)
        return None
    result: dict[str, Any] = job.result or {}
    fault = result.get("fault") or {"kind": "site", "message": job.message or job.get_state_display()}
    if result.get("status") == "done":
        try:
            return {
                int(entry["label"]): _fields(job, result, entry["label"]) for entry in job.spec["entries"]
            }
        except (LookupError, TypeError, ValueError, ArithmeticError) as error:
            fault = {"kind": "site", "message": f"The site's result is incomplete or damaged: {error!r}."}
    _count_fault(lease, fault, [job])
    return None


def _fault_across(run: SpanningRun, jobs: list[Job]) -> dict[str, Any]:
    lost = set(run.parts.filter(state=SpanningPart.State.LOST).values_list("job", flat=True))
    faults = {job: (job.result or {}).get("fault") or {} for job in jobs if job.pk in lost}
    said = [f"{job.site}: {job.message} {fault.get('log', '')}".strip() for job, fault in faults.items()]
    kind = "problem" if any(fault.get("kind") == "problem" for fault in faults.values()) else "site"
    return {"kind": kind, "message": run.message or run.get_state_display(), "log": "\n".join(said)}


def _count_fault(lease: work.Lease[Any], fault: dict[str, Any], jobs: list[Job]) -> None:
    row: Attempts = lease.row
    about = f"While judging entry {fault['entry']}:" if fault.get("entry") else ""
    row.job, row.spanning_run, row.faults = None, None, row.faults + 1
    row.fault = "\n".join(filter(None, [about, fault["message"], fault.get("log")]))
    is_rejected = any(job.state == Job.State.REJECTED for job in jobs)
    row.held = row.faults >= MAX_FAULTS or is_rejected or fault["kind"] == "problem"
    row.save(update_fields=["job", "spanning_run", "faults", "fault", "held"])
    if not row.held:
        lease.again_in(2**row.faults)


def release(rows: QuerySet[Any]) -> int:
    """Give the held ones among `rows` a new set of tries, and count them."""
    held = rows.model._default_manager.filter(
        pk__in=list(rows.filter(held=True).values_list("pk", flat=True))
    )
    count: int = held.update(held=False, faults=0)
    work.request(held)
    return count


def cancel_jobs(rows: QuerySet[Any]) -> None:
    for job in Job.objects.filter(pk__in=rows.values("job"), state__in=Job.UNFINISHED):
        queue.cancel(job)
    for run in SpanningRun.objects.filter(pk__in=rows.values("spanning_run")):
        spanning.cancel(run)
        rows.model._default_manager.filter(spanning_run=run).update(spanning_run=None)


def progress(row: Attempts, *, show_queue: bool = True) -> str:
    """What is happening to work that isn't finished."""
    job = row.job
    if row.held:
        return (
            "The site failed, through no fault of this entry. It costs no quota, and waits for the organiser."
        )
    if job is None and (run := row.spanning_run):
        leader = run.parts.select_related("job").first() if run.state == SpanningRun.State.RUNNING else None
        if leader and leader.job and (stage := _stage(leader.job, "across the sites")):
            return stage
        is_discreet = not show_queue and run.state == SpanningRun.State.WAITING and not run.is_stalled
        return "Queued for its sites." if is_discreet else spanning.progress(run)
    if job is None and row.fault == UNPLACED:
        return UNPLACED
    if job is None:
        return "The site failed, so it will be tried again." if row.faults else "Waiting for a site."
    if job.state == Job.State.QUEUED and show_queue:
        return " ".join(filter(None, [f"Queued for {job.site}.", queue.outlook(job).text, holds.reason(job)]))
    if job.state == Job.State.QUEUED and not job.site.health.takes_runs:
        return f"Waiting for {job.site} to recover. Nothing is lost."
    if job.state == Job.State.QUEUED:
        return f"Queued for {job.site}."
    return _stage(job, f"on {job.site}") or queue.why_waiting(job) or f"Starting on {job.site}."


def _stage(job: Job, where: str) -> str:
    stage = STAGES.get(job.progress.get("stage"))
    return f"{stage} {where}: {job.progress['done'] + 1} of {job.progress['total']}." if stage else ""


def _fields(job: Job, result: dict[str, Any], label: str) -> dict[str, Any]:
    report = result["entries"][label] | {name: result[name] for name in ("node", "cpu", "cpus", "isolation")}
    reference = [one["seconds"] for one in result["reference"]["rounds"]]
    verdict = Verdict(report["verdict"])
    accepted = verdict == Verdict.ACCEPTED
    times = [one["seconds"] for one in report["rounds"]] if accepted else []
    if accepted and (len(times) != len(job.spec["seeds"]) or min(times) <= 0):
        raise ValueError(f"entry {label} lacks a time for some round")
    context = {name: job.spec[name] for name in ("problem_hash", "gate_seed", "order_seed")}
    if "sites" in result:
        context["sites"] = [str(name) for name in result["sites"]]
    return {
        "verdict": verdict,
        "seconds": ranking.median(times) if accepted else None,
        "times": times,
        "reference_seconds": ranking.median(reference) if accepted else None,
        "is_isolated": result["isolation"] == "sandbox",
        "judged_at": timezone.now(),
        "report": report | context | {"site": job.site.name, "reference": result["reference"]["rounds"]},
    }
