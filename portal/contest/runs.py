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
from portal.contest import archives, packages, ranking, storage
from portal.contest.models import Attempts, Problem, Submission, Verdict
from testbed.jobs import holds, queue
from testbed.models import Job, Site

REMEASUREMENTS = 3
MAX_FAULTS = 3
RECHECK_SECONDS = 10  # A finished job prompts us at once; this is for when that message is lost.
STAGES = {
    "building": "Building",
    "gates": "Trying awkward inputs",
    "rounds": "Timing",
    "remeasuring": "Timing again",
}


def place(problem: Problem) -> Site | None:
    """The board's site. A board that has none takes the first healthy one, for good."""
    if problem.site is None:
        healthy = (site for site in problem.event.sites.contactable() if site.health.takes_runs)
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
    try:
        job = queue.prepare(site, spec, pack, wall_seconds=wall_seconds, notify="contest.job_finished")
    except (FileNotFoundError, archives.ArchiveError) as error:
        wanted.update(held=True, fault=f"An entry can't be read from the portal's data folder: {error}")
        return
    with transaction.atomic():
        queue.enqueue(job)
        if wanted.filter(job=None).update(job=job):
            return
        transaction.set_rollback(True)
    job.bundle_path.unlink(missing_ok=True)


def collect(lease: work.Lease[Any]) -> dict[int, dict[str, Any]] | None:
    """The fields of a Result for each entry's number, once the row's job has succeeded.

    Until then this counts faults, holds the row when they are used up, and says when to look again.
    """
    row: Attempts = lease.row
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
    about = f"While judging entry {fault['entry']}:" if fault.get("entry") else ""
    row.job, row.faults = None, row.faults + 1
    row.fault = "\n".join(filter(None, [about, fault["message"], fault.get("log")]))
    row.held = row.faults >= MAX_FAULTS or job.state == Job.State.REJECTED or fault["kind"] == "problem"
    row.save(update_fields=["job", "faults", "fault", "held"])
    if not row.held:
        lease.again_in(2**row.faults)
    return None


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


def progress(row: Attempts, *, show_queue: bool = True) -> str:
    """What is happening to work that isn't finished."""
    job = row.job
    if row.held:
        return (
            "The site failed, through no fault of this entry. It costs no quota, and waits for the organiser."
        )
    if job is None:
        return "The site failed, so it will be tried again." if row.faults else "Waiting for a site."
    if job.state == Job.State.QUEUED and show_queue:
        return f"Queued for {job.site}, with {queue.jobs_ahead(job)} ahead of it. {holds.reason(job)}".strip()
    if job.state == Job.State.QUEUED and not job.site.health.takes_runs:
        return f"Waiting for {job.site} to recover. Nothing is lost."
    if job.state == Job.State.QUEUED:
        return f"Queued for {job.site}."
    if stage := STAGES.get(job.progress.get("stage")):
        return f"{stage} on {job.site}: {job.progress['done'] + 1} of {job.progress['total']}."
    return queue.why_waiting(job) or f"Starting on {job.site}."


def _fields(job: Job, result: dict[str, Any], label: str) -> dict[str, Any]:
    report = result["entries"][label] | {name: result[name] for name in ("node", "cpu", "cpus", "isolation")}
    reference = [one["seconds"] for one in result["reference"]["rounds"]]
    verdict = Verdict(report["verdict"])
    accepted = verdict == Verdict.ACCEPTED
    times = [one["seconds"] for one in report["rounds"]] if accepted else []
    if accepted and (len(times) != len(job.spec["seeds"]) or min(times) <= 0):
        raise ValueError(f"entry {label} lacks a time for some round")
    context = {name: job.spec[name] for name in ("problem_hash", "gate_seed", "order_seed")}
    return {
        "verdict": verdict,
        "seconds": ranking.median(times) if accepted else None,
        "times": times,
        "reference_seconds": ranking.median(reference) if accepted else None,
        "is_isolated": result["isolation"] == "sandbox",
        "judged_at": timezone.now(),
        "report": report | context | {"site": job.site.name, "reference": result["reference"]["rounds"]},
    }
