"""Gets a submission its verdict: asks for a job on the board's site, and later reads the result."""

import io
import secrets
import statistics
import tarfile
from typing import Any

from django.db import transaction
from django.utils import timezone

from accounts import audit, work
from accounts.models import Person
from portal.contest import archives, storage
from portal.contest.models import Judging, Problem, Submission, Verdict
from testbed.jobs import queue
from testbed.models import Job, Site

ROUNDS = 5
REMEASUREMENTS = 3
MAX_FAULTS = 3
RECHECK_SECONDS = 10  # A finished job prompts us at once; this is for when that message is lost.
LABEL = "entry"
STAGES = {
    "building": "Building",
    "gates": "Trying awkward inputs",
    "rounds": "Timing",
    "remeasuring": "Timing again",
}


def advance(lease: work.Lease[Judging]) -> None:
    judging = lease.row
    if judging.held or judging.submission.verdict:
        return
    if judging.job and judging.job.is_finished:
        _conclude(judging, judging.job)
        if not (judging.held or judging.submission.verdict):
            lease.again_in(2**judging.faults)
        return
    if judging.job is None and (site := _place(judging.submission.problem)):
        _start(judging, site)
    lease.again_in(RECHECK_SECONDS)


@transaction.atomic
def retry(judging: Judging, actor: Person) -> None:
    rows = Judging.objects.filter(pk=judging.pk)
    if rows.filter(held=True).update(held=False, faults=0):
        audit.record(
            actor, "judging.retried", str(judging.submission), event=judging.submission.problem.event
        )
        work.request(rows)


def progress(submission: Submission) -> str:
    """What is happening to a submission that has no verdict yet."""
    judging = submission.judging
    job = judging.job
    if judging.held:
        return "The site failed, through no fault of this entry. It waits for the organiser."
    if job is None:
        return "Waiting for a site."
    if job.state == Job.State.QUEUED and not job.site.health.takes_runs:
        return f"Waiting for {job.site} to recover. Nothing is lost."
    if job.state == Job.State.QUEUED:
        return f"Queued for {job.site}, with {queue.jobs_ahead(job)} ahead of it."
    if stage := STAGES.get(job.progress.get("stage")):
        return f"{stage} on {job.site}: {job.progress['done'] + 1} of {job.progress['total']}."
    return f"Starting on {job.site}."


def _place(problem: Problem) -> Site | None:
    if problem.site is None:
        healthy = (site for site in problem.event.sites.contactable() if site.health.takes_runs)
        Problem.objects.filter(pk=problem.pk, site=None).update(site=next(healthy, None))
        problem.refresh_from_db()
    return problem.site


def _start(judging: Judging, site: Site) -> None:
    submission, package = judging.submission, judging.submission.problem.package

    def pack(bundle: tarfile.TarFile) -> None:
        for name, content in package.files.items():
            member = tarfile.TarInfo(f"problem/{name}")
            member.size = len(content)
            bundle.addfile(member, io.BytesIO(content))
        with storage.path(submission.sha256).open("rb") as upload:
            archives.read_entry(submission.file_name, upload).write_tar(bundle, f"entries/{LABEL}")

    spec = {
        "kind": "judge",
        "problem": package.manifest,
        "problem_hash": package.digest,
        "entries": [{"label": LABEL}],
        "seeds": [secrets.token_hex(16) for _ in range(ROUNDS)],
        "gate_seed": secrets.token_hex(16),
        "order_seed": secrets.token_hex(16),
        "remeasure": REMEASUREMENTS,
    }
    limits = package.manifest["limits"]
    runs = 2 * (len(package.manifest["inputs"]["gate"]) + ROUNDS + REMEASUREMENTS)  # The reference runs too.
    wall_seconds = int(4 * limits["build_seconds"] + runs * limits["seconds"]) + 120
    job = queue.prepare(site, spec, pack, wall_seconds=wall_seconds, notify="contest.job_finished")
    with transaction.atomic():
        queue.enqueue(job)
        if not Judging.objects.filter(pk=judging.pk, job=None).update(job=job):
            transaction.set_rollback(True)


def _conclude(judging: Judging, job: Job) -> None:
    result: dict[str, Any] = job.result or {}
    if result.get("status") != "done":
        fault = result.get("fault") or {"kind": "site", "message": job.message}
        judging.job, judging.faults, judging.fault = None, judging.faults + 1, fault["message"]
        judging.held = (
            judging.faults >= MAX_FAULTS or job.state == Job.State.REJECTED or fault["kind"] == "problem"
        )
        judging.save(update_fields=["job", "faults", "fault", "held"])
        return
    report = result["entries"][LABEL] | {name: result[name] for name in ("node", "cpu", "cpus", "isolation")}
    accepted = report["verdict"] == Verdict.ACCEPTED
    Submission.objects.filter(pk=judging.submission_id, verdict="").update(
        verdict=report["verdict"],
        seconds=statistics.median(one["seconds"] for one in report["rounds"]) if accepted else None,
        report=report | {"site": job.site.name},
        judged_at=timezone.now(),
    )
    judging.submission.refresh_from_db()
