"""Takes a practice run to its sites, and keeps what came of it."""

import math
import tarfile
from typing import Any

from django.utils import timezone

from accounts.core import work
from accounts.errors import Refused
from portal.contest.models import storage
from portal.contest.models.practice import PracticeRun
from portal.contest.practice import output, requests
from portal.contest.rules import entrants
from testbed.bookings import admission
from testbed.formats.job_results import Report
from testbed.formats.job_specs import PracticeLimits, PracticeProgram, PracticeSpec, ShapeSpec
from testbed.jobs import runs, support
from testbed.models import Job, Run
from testbed.onsite.runner.practice import OUTPUT, TASKS

State = PracticeRun.State
Fields = dict[str, Any]  # Of a PracticeRun that has ended.
RECHECK_SECONDS = 10  # A run that ends wakes its owner at once. This covers a crash just then.
USUAL_LIMITS = {"processes": 128, "scratch_mb": 256, "build_seconds": 60}
USUAL_FLAGS = {language: ["-O2", "-march=native", "-fopenmp"] for language in ("c", "cpp", "fortran")}
SPARE_SECONDS = 90  # For making the input, or for starting on several nodes.
# In a booking's last minutes, a run gets only this long to build and make its input, and for sites to meet.
USUAL_START_SECONDS, USUAL_GATHERING_SECONDS = 30, 20
FREE_FAULT = "A site failed, through no fault of your code. This run costs no quota: start it again."
STAGES = {"waiting": "Waiting for a free node", "building": "Building", "preparing": "Making the input"}


def advance(lease: work.Lease[PracticeRun]) -> None:
    practice = lease.row
    if practice.is_finished:
        return
    if practice.run is None and _is_unwanted(practice):
        _finish(practice, _cancelled(has_started=False))
    elif practice.run is None:
        _start(practice)
    elif practice.run.is_finished:
        _finish(practice, _ending(practice, practice.run))
    elif _is_unwanted(practice):
        runs.cancel(practice.run)
    lease.again_in(RECHECK_SECONDS)


def progress(practice: PracticeRun) -> str:
    """What is happening to the run, or how it ended."""
    if practice.is_finished:
        return practice.detail
    if practice.cancel_requested:
        return "Cancelling."
    if (run := practice.run) is None:
        return f"Queued for {', '.join(practice.site_names)}."
    if run.started_at and not run.is_multi_site:
        return f"{STAGES.get(run.leader.stage.stage, 'Running')} on {practice.site}."
    return runs.progress(run)


def request(practice: PracticeRun) -> runs.Request:
    """What the run asks of each of its sites."""
    program = _program(practice)
    shape = requests.with_cpus(practice.shape, practice.problem.package if practice.problem else None)
    builds = 2 if "generator" in (program.input or {}) else 1
    start_seconds = USUAL_START_SECONDS + (USUAL_GATHERING_SECONDS if practice.other_sites else 0)
    return runs.Request(
        PracticeSpec(practice=program, shape=ShapeSpec.of(shape), follow=[OUTPUT, TASKS]),
        wall_seconds=int(practice.time_limit + builds * (program.limits.build_seconds + SPARE_SECONDS)),
        least_seconds=math.ceil(practice.time_limit) + start_seconds,
        shape=shape,
        memory_mb=practice.memory_mb,
        party=admission.party(practice.team_id),
        timed=not practice.untimed,
        minimum=practice.minimum,
        wait_seconds=practice.wait_seconds or runs.WAIT_SECONDS,
    )


def _program(practice: PracticeRun) -> PracticeProgram:
    flags, limits, source = USUAL_FLAGS | {"libraries": ["-lm"]}, USUAL_LIMITS, None
    if practice.problem:
        package = practice.problem.package
        flags = package.manifest.build.model_dump()
        limits = package.manifest.limits.model_dump(include=set(USUAL_LIMITS))
        source = {"name": package.manifest.inputs.file_name}
        if practice.input_kind == requests.SAMPLE:
            source["file"] = package.example_names()[0]
        else:
            source |= {"generator": requests.public_generator(package), "kind": practice.input_kind}
    return PracticeProgram(
        arguments=practice.arguments,
        environment=practice.environment,
        build=flags,
        limits=PracticeLimits(seconds=practice.time_limit, memory_mb=practice.memory_mb, **limits),
        input=source,
    )


def _is_unwanted(practice: PracticeRun) -> bool:
    """Code doesn't stay in a queue after its sender has lost the right to run it."""
    return practice.cancel_requested or bool(entrants.why_cannot_submit(practice.person, practice.team.event))


def _start(practice: PracticeRun) -> None:
    def pack(bundle: tarfile.TarFile) -> None:
        if practice.problem:  # Only ever the starter kit: the program can read all of these files.
            runs.add_files(bundle, "kit", practice.problem.package.public_files())
        storage.add_entry(bundle, "entries/program", practice.sha256, practice.file_name)

    wanted = request(practice)
    usable = {site.name: site for site in practice.team.event.sites.filter(trusts_entries=False)}
    try:
        for name in practice.site_names:  # A site may have changed since the run was accepted.
            if name not in usable:
                raise Refused(f"{name} no longer takes practice runs.")
            support.require(usable[name], wanted.shape)
        owner = PracticeRun.objects.filter(pk=practice.pk, finished_at=None)
        runs.start([usable[name] for name in practice.site_names], wanted, pack, owner=owner)
    except storage.UnreadableEntry as error:
        _finish(practice, _fault(f"The code can't be read from the portal's data folder: {error}"))
    except Refused as refusal:
        _finish(practice, _fault(str(refusal), public=True))


def _ending(practice: PracticeRun, run: Run) -> Fields:
    if run.state == Run.State.CANCELLED:
        return _cancelled(has_started=bool(run.started_at or output.output(practice)))
    if run.is_multi_site:
        return _multi_site_fields(run) if run.state == Run.State.DONE else _fault(run.message, public=True)
    job = run.leader
    if report := job.report:
        return _fields(report) | ({"seconds": None} if practice.untimed else {})
    if _outlasted_booking(run, job):
        detail = "It was stopped at the end of your team's booking. This run costs no quota: start it again."
        return {"state": State.FAILED, "detail": detail, "uses_quota": False}
    return _fault(job.message or job.get_state_display())


def _outlasted_booking(run: Run, job: Job) -> bool:
    """Whether the job was lost at the end of a wall time that had been cut to fit a booking."""
    if not (job.state == Job.State.LOST and job.submitted_at and job.finished_at):
        return False
    lasted = (job.finished_at - job.submitted_at).total_seconds()
    return job.wall_seconds <= lasted and job.wall_seconds < run.wall_seconds


def _fields(report: Report) -> Fields:
    outcome = report.practice
    assert outcome  # Polling has checked the report against its spec.
    measured = outcome.model_dump(include={"compiler", "cpu_seconds", "peak_memory_kb"}, exclude_unset=True)
    return {
        "state": outcome.state,
        "detail": outcome.detail,
        "build_log": outcome.log,
        "exit_status": outcome.exit_status,
        "seconds": outcome.seconds,
        "measured": report.model_dump(include={"node", "cpu", "cpus"}) | measured,
    }


def _multi_site_fields(run: Run) -> Fields:
    jobs = list(run.jobs.select_related("site"))
    reports = {job: report for job in jobs if not job.loss and (report := job.report)}
    outcomes = {job.site.name: report.practice for job, report in reports.items() if report.practice}
    if unbuilt := {name: one.log for name, one in outcomes.items() if one.state == "build_failed"}:
        detail = f"The build failed on {', '.join(unbuilt)}."
        return {"state": State.BUILD_FAILED, "detail": detail, "build_log": next(iter(unbuilt.values()))}
    succeeded = all(one.state == "done" for one in outcomes.values())
    detail = "Every process exited with status 0." if succeeded else "A process failed: see the output."
    absent = [job.site.name for job in jobs if job not in reports]
    # Each site reports all the ranks that it heard from.
    ranks = {one.rank: one for report in reports.values() for one in report.ranks}
    return {
        "state": State.DONE if succeeded else State.FAILED,
        "detail": f"{detail} It went on without {', '.join(absent)}." if absent else detail,
        "exit_status": 0 if succeeded else None,
        "seconds": max((one.seconds for one in ranks.values()), default=None),
        "measured": {"sites": list(outcomes), "ranks": [vars(ranks[n]) for n in sorted(ranks)]},
    }


def _cancelled(*, has_started: bool) -> Fields:
    detail = "Cancelled." if has_started else "Cancelled before it started."
    return {"state": State.CANCELLED, "detail": detail, "uses_quota": has_started}


def _fault(message: str, *, public: bool = False) -> Fields:
    detail = f"{message} {FREE_FAULT}" if public else FREE_FAULT
    return {"state": State.FAULT, "detail": detail, "fault": message, "uses_quota": False}


def _finish(practice: PracticeRun, fields: Fields) -> None:
    unfinished = PracticeRun.objects.filter(pk=practice.pk, finished_at=None)
    unfinished.update(finished_at=timezone.now(), **fields, **output.keep(practice))
    output.drop_chunks(practice)
