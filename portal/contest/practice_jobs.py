"""Takes a practice run to its site, and keeps what came of it."""

import dataclasses
import io
import tarfile
from typing import Any

from django.db import transaction
from django.utils import timezone

from accounts import work
from accounts.errors import Refused
from portal.contest import archives, entrants, practice_output, practice_requests, practice_spanning, storage
from portal.contest.models.practice import PracticeRun
from testbed.jobs import queue
from testbed.models import Job
from testbed.models.spanning import SpanningRun
from testbed.runner.practice import OUTPUT, TASKS
from testbed.spanning import runs as spanning

State = PracticeRun.State
RECHECK_SECONDS = 10  # A finished job prompts us at once; this is for when that message is lost.
USUAL_LIMITS = {"processes": 128, "scratch_mb": 256, "build_seconds": 60}
USUAL_FLAGS = {language: ["-O2", "-march=native", "-fopenmp"] for language in ("c", "cpp", "fortran")}
SPARE_SECONDS = 90  # For making the input, or for starting on several nodes.
FREE_FAULT = "A site failed, through no fault of your code. This run costs no quota: start it again."
MEASURED = ("compiler", "cpu_seconds", "peak_memory_kb")
STAGES = {"waiting": "Waiting for a free node", "building": "Building", "preparing": "Making the input"}


def advance(lease: work.Lease[PracticeRun]) -> None:
    run = lease.row
    if run.is_finished:
        return
    carrier = run.carrier
    if carrier is None and _is_unwanted(run):
        _finish(run, **_cancelled(has_started=False))
    elif carrier is None:
        _queue(run)
    elif carrier.is_finished:
        _finish(run, **_ending(run, carrier))
    elif _is_unwanted(run):
        _cancel(carrier)
    lease.again_in(RECHECK_SECONDS)


def progress(run: PracticeRun) -> str:
    """What is happening to the run, or how it ended."""
    job = run.job
    if run.is_finished:
        return run.detail
    if run.cancel_requested:
        return "Cancelling."
    if run.spanning:
        return spanning.progress(run.spanning)
    if job is None:
        return f"Queued for {', '.join(run.site_names)}."
    if job.state == Job.State.QUEUED:
        return f"Queued for {run.site}. {queue.outlook(job).text} {queue.why_waiting(job)}".strip()
    if job.started_at:
        return f"{STAGES.get(job.progress.get('stage'), 'Running')} on {run.site}."
    return queue.why_waiting(job) or f"Starting on {run.site}."


def _is_unwanted(run: PracticeRun) -> bool:
    """Code doesn't wait in a queue to run after its sender has lost the right to."""
    return run.cancel_requested or bool(entrants.obstacle(run.person, run.team.event))


def _cancel(carrier: Job | SpanningRun) -> None:
    if isinstance(carrier, Job):
        queue.cancel(carrier)
    else:
        spanning.cancel(carrier)


def _queue(run: PracticeRun) -> None:
    orders, kit = _orders(run)

    def pack(bundle: tarfile.TarFile) -> None:
        for name, content in kit.items():
            member = tarfile.TarInfo(f"kit/{name}")
            member.size = len(content)
            bundle.addfile(member, io.BytesIO(content))
        with storage.path(run.sha256).open("rb") as upload:
            archives.read_entry(run.file_name, upload).write_tar(bundle, "entries/program")

    try:
        (practice_spanning.start if run.other_sites else _start)(run, orders, pack)
    except (FileNotFoundError, archives.ArchiveError) as error:
        _finish(run, **_fault(f"The code can't be read from the portal's data folder: {error}"))
    except Refused as refusal:  # A site has changed since the run was accepted.
        _finish(run, **_fault(str(refusal), public=True))


def _start(run: PracticeRun, orders: dict[str, Any], pack: spanning.Pack) -> None:
    spec = {
        "kind": "practice",
        "practice": orders,
        "shape": dataclasses.asdict(run.shape) | {"network": run.shape.needs_network},
        "follow": [OUTPUT, TASKS],
    }
    builds = 2 if "generator" in (orders["input"] or {}) else 1
    job = queue.prepare(
        run.site,
        spec,
        pack,
        wall_seconds=int(run.time_limit + builds * (orders["limits"]["build_seconds"] + SPARE_SECONDS)),
        notify="contest.practice_job_finished",
        shape=run.shape,
        party=f"team:{run.team_id}",
        timed=not run.untimed,
    )
    job.memory_mb = run.memory_mb
    with transaction.atomic():
        queue.enqueue(job)
        if PracticeRun.objects.filter(pk=run.pk, job=None, finished_at=None).update(job=job):
            return
        transaction.set_rollback(True)
    job.bundle_path.unlink(missing_ok=True)


def _orders(run: PracticeRun) -> tuple[dict[str, Any], dict[str, bytes]]:
    """What the runner is told, and the problem's files that go with it: only ever the starter kit's."""
    orders: dict[str, Any] = {
        "arguments": run.arguments,
        "environment": run.environment,
        "build": USUAL_FLAGS | {"libraries": ["-lm"]},
        "limits": USUAL_LIMITS | {"seconds": run.time_limit, "memory_mb": run.memory_mb},
        "input": None,
    }
    if run.problem is None:
        return orders, {}
    package = run.problem.package
    manifest = package.manifest
    orders["build"] = manifest["build"]
    orders["limits"] |= {name: manifest["limits"][name] for name in USUAL_LIMITS}
    if run.input_kind == practice_requests.SAMPLE:
        source = {"file": package.example_names()[0]}
    else:
        source = {"generator": practice_requests.public_generator(package), "kind": run.input_kind}
    orders["input"] = {"name": manifest["inputs"]["file_name"], **source}
    return orders, package.public_files()


def _ending(run: PracticeRun, carrier: Job | SpanningRun) -> dict[str, Any]:
    if carrier.state in (Job.State.CANCELLED, SpanningRun.State.CANCELLED):
        return _cancelled(has_started=bool(carrier.started_at or practice_output.output(run)))
    if isinstance(carrier, Job):
        return _job_ending(carrier) | ({"seconds": None} if run.untimed else {})
    if carrier.state == SpanningRun.State.FAILED:
        return _fault(carrier.message, public=True)
    return practice_spanning.ending(carrier)


def _cancelled(*, has_started: bool) -> dict[str, Any]:
    detail = "Cancelled." if has_started else "Cancelled before it started."
    return {"state": State.CANCELLED, "detail": detail, "uses_quota": has_started}


def _job_ending(job: Job) -> dict[str, Any]:
    result: dict[str, Any] = job.result or {}
    if result.get("status") != "done":
        return _fault(job.message or job.get_state_display())
    try:
        return _fields(result)
    except (LookupError, TypeError, ValueError, ArithmeticError) as error:
        return _fault(f"The site's result is incomplete or damaged: {error!r}.")


def _fields(result: dict[str, Any]) -> dict[str, Any]:
    report = result["practice"]
    if report["state"] not in (State.DONE, State.FAILED, State.BUILD_FAILED):
        raise ValueError("no such state")
    ran = report["state"] != State.BUILD_FAILED
    measured = {name: result[name] for name in ("node", "cpu", "cpus")}
    return {
        "state": report["state"],
        "detail": str(report["detail"]).replace("\0", ""),
        "build_log": str(report["log"]).replace("\0", ""),
        "exit_status": None if report.get("exit_status") is None else int(report["exit_status"]) % 256,
        "seconds": float(report["seconds"]) if ran else None,
        "measured": measured | {name: report[name] for name in MEASURED if name in report},
    }


def _fault(message: str, *, public: bool = False) -> dict[str, Any]:
    detail = f"{message} {FREE_FAULT}" if public else FREE_FAULT
    return {"state": State.FAULT, "detail": detail, "fault": message, "uses_quota": False}


def _finish(run: PracticeRun, **fields: Any) -> None:
    fields |= practice_output.keep(run)
    PracticeRun.objects.filter(pk=run.pk, finished_at=None).update(finished_at=timezone.now(), **fields)
    practice_output.drop_followed(run)
