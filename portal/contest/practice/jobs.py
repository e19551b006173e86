"""Takes a practice run to its sites, and keeps what came of it."""

import math
import tarfile
from typing import Any

from django.db import transaction
from django.utils import timezone

from accounts.core import work
from accounts.errors import Refused
from portal.contest.formats.problems.manifests import DataSet, Manifest
from portal.contest.judging import data_copies
from portal.contest.models import storage
from portal.contest.models.practice import PracticeRules, PracticeRun
from portal.contest.practice import output, requests
from portal.contest.rules import entrants
from testbed.bookings import admission
from testbed.formats.job_results import PracticeReport, Report
from testbed.formats.job_specs import PracticeLimits, PracticeProgram, PracticeSpec, ShapeSpec
from testbed.jobs import runs, support
from testbed.models import Job, Run
from testbed.onsite.runner.judging.data_sets import seconds_to_place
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
PRIVATE_PROGRAMS = 3  # The generator, the checker and the reference.
STAGES = {
    "waiting": "Waiting for a free node",
    "building": "Building",
    "preparing": "Making the input",
    "checking": "Checking the output",
    "profiling": "Reading the profile",
}


def advance(lease: work.Lease[PracticeRun]) -> None:
    practice = lease.row
    if practice.is_finished:
        return
    if practice.run is None and _is_unwanted(practice):
        _finish(practice, _cancelled(has_started=False))
    elif practice.run is None:
        _start(practice)
    elif practice.run.is_finished and _data_sets(practice) and data_copies.send_again(practice.run):
        with transaction.atomic():
            runs.erase(practice.run)  # Nothing will lead to its copy of the team's arguments any more.
            PracticeRun.objects.filter(pk=practice.pk).update(run=None)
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
        waiting = data_copies.why_waiting(practice.site, data) if (data := _data_sets(practice)) else ""
        return waiting or f"Queued for {', '.join(practice.site_names)}."
    if run.started_at and not run.is_multi_site:
        stage = STAGES.get(run.leader.stage.stage, "Running")
        return data_copies.on_node(run) or f"{stage} on {practice.site}."
    return runs.progress(run)


def request(practice: PracticeRun) -> runs.Request:
    """What the run asks of each of its sites."""
    program, package = _program(practice), practice.problem.package if practice.problem else None
    shape = requests.with_hardware(practice.shape, requests.usual_shape(package, practice.case_name))
    spec = PracticeSpec(practice=program, shape=ShapeSpec.of(shape), follow=[OUTPUT, TASKS])
    if spec.shape.network:  # Without it, MPI's ranks reach only each other.
        is_as_entries = package is None or package.manifest.shape.network
        spec.shape.network = is_as_entries and PracticeRules.of(practice.team.event).allows_network
    # A profile takes about as long to read as a program to build.
    builds = 1 + ("generator" in (program.input or {})) + bool(practice.instrument)
    seconds, memory_mb = practice.time_limit, practice.memory_mb
    if package:
        spec.problem = _with_one_case(package.manifest, practice)
    if package and package.manifest.inputs.fragments:
        seconds += package.manifest.limits.generate_seconds
        memory_mb += package.manifest.limits.input_mb
    if package and _needs_package(practice):
        spec.problem_hash, builds = package.digest, builds + PRIVATE_PROGRAMS
        seconds += 2 * _longest_limit(package.manifest)  # For the reference and the checker.
        seconds += sum(seconds_to_place(data.size_mb) for data in _data_sets(practice))
        memory_mb = max(memory_mb, package.manifest.job_memory_mb)
    start_seconds = USUAL_START_SECONDS + (USUAL_GATHERING_SECONDS if practice.has_peers else 0)
    return runs.Request(
        spec,
        wall_seconds=int(seconds + builds * (program.limits.build_seconds + SPARE_SECONDS)),
        least_seconds=math.ceil(practice.time_limit) + start_seconds,
        shape=shape,
        nodes=practice.site_nodes,
        memory_mb=memory_mb,
        party=admission.party(practice.team_id),
        timed=not practice.untimed,
        minimum=practice.minimum,
        wait_seconds=practice.wait_seconds or runs.WAIT_SECONDS,
    )


def _program(practice: PracticeRun) -> PracticeProgram:
    flags, limits, source = USUAL_FLAGS | {"libraries": ["-lm"]}, USUAL_LIMITS, None
    if practice.problem:
        package = practice.problem.package
        requests.require_public(package, practice.input_kind)  # The package may have been replaced since.
        flags = package.manifest.build.model_dump()
        limits = package.manifest.limits.model_dump(include=set(USUAL_LIMITS))
        source = {"name": package.manifest.inputs.file_name}
        if practice.input_kind == requests.SAMPLE:
            source["file"] = package.example_names()[0]
        elif data := requests.public_data(package, practice.input_kind):
            source["data"] = data.name
        else:
            source |= {"generator": requests.public_generator(package), "kind": practice.input_kind}
    return PracticeProgram(
        arguments=practice.arguments,
        environment=practice.environment,
        build=flags,
        limits=PracticeLimits(seconds=practice.time_limit, memory_mb=practice.memory_mb, **limits),
        input=source,
        check=practice.is_checked,
        instrument=practice.instrument,
        deal=practice.deal,
    )


def _with_one_case(manifest: Manifest, practice: PracticeRun) -> dict[str, Any]:
    """The manifest without hidden data sets. Its case has the run's data set and the reference's limits."""
    data = [one.model_dump() for one in _data_sets(practice)]
    case = {"seconds": _longest_limit(manifest), "memory_mb": manifest.job_memory_mb}
    return manifest.model_dump() | {"case": [case | {"data": data[0]["name"] if data else ""}], "data": data}


def _longest_limit(manifest: Manifest) -> float:
    return max(manifest.limits.seconds, *(case.seconds for case in manifest.cases))


def _data_sets(practice: PracticeRun) -> list[DataSet]:
    """The public data set that is the run's input, if one is."""
    if not (practice.problem and practice.input_kind.startswith(requests.DATA)):
        return []
    data = requests.public_data(practice.problem.package, practice.input_kind)
    return [data] if data else []


def _needs_package(practice: PracticeRun) -> bool:
    return practice.is_checked or bool(_data_sets(practice))


def _is_unwanted(practice: PracticeRun) -> bool:
    """Code doesn't stay in a queue after its sender has lost the right to run it."""
    return practice.cancel_requested or bool(entrants.why_cannot_submit(practice.person, practice.team.event))


def _start(practice: PracticeRun) -> None:
    def pack(bundle: tarfile.TarFile) -> None:
        package = practice.problem.package if practice.problem else None
        if package:
            runs.add_files(bundle, "kit", package.public_files())
        if package and _needs_package(practice):
            runs.add_files(bundle, "problem", package.files)
        elif package and (harness := package.manifest.harness):
            runs.add_files(bundle, f"problem/{harness.folder}", package.harness_files())
        manifest = package.manifest if package else None
        storage.add_entry(bundle, "entries/program", practice.sha256, practice.file_name, manifest=manifest)

    usable = {site.name: site for site in practice.team.event.sites.filter(trusts_entries=False)}
    try:
        if practice.is_checked and not practice.problem:
            raise Refused("Its problem has been removed.")
        wanted = request(practice)
        names = practice.site_names  # A site may have changed since the run was accepted.
        for name, shape in zip(names, wanted.shapes(len(names)), strict=True):
            if name not in usable:
                raise Refused(f"{name} no longer takes practice runs.")
            support.require(usable[name], shape)
        if (data := _data_sets(practice)) and not data_copies.prepare(practice.site, data):
            return
        owner = PracticeRun.objects.filter(pk=practice.pk, finished_at=None)
        runs.start([usable[name] for name in names], wanted, pack, owner=owner)
    except storage.UnreadableEntry as error:
        _finish(practice, _fault(f"The code can't be read from the portal's data folder: {error}"))
    except Refused as refusal:
        _finish(practice, _fault(str(refusal), public=True))


def _ending(practice: PracticeRun, run: Run) -> Fields:
    if run.state == Run.State.CANCELLED:
        return _cancelled(has_started=bool(run.started_at or output.output(practice)))
    if run.is_multi_site:
        is_done = run.state == Run.State.DONE
        return _multi_site_fields(practice, run) if is_done else _fault(run.message, public=True)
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
    figures = {"compiler", "cpu_seconds", "peak_memory_kb", "process_seconds"}
    measured = outcome.model_dump(include=figures, exclude_unset=True)
    return {
        "state": outcome.state,
        "detail": outcome.detail,
        "build_log": outcome.log,
        "exit_status": outcome.exit_status,
        "seconds": outcome.seconds,
        "measured": report.model_dump(include={"node", "cpu", "cpus"}) | measured,
        **_findings(outcome),
    }


def _findings(outcome: PracticeReport) -> Fields:
    return {
        "verdict": outcome.verdict.value if outcome.verdict else "",
        "checker_message": outcome.checker,
        "profile": outcome.profile.model_dump() if outcome.profile else None,
    }


def _multi_site_fields(practice: PracticeRun, run: Run) -> Fields:
    jobs = list(run.jobs.select_related("site"))
    reports = {job: report for job in jobs if not job.loss and (report := job.report)}
    outcomes = {job.site.name: report.practice for job, report in reports.items() if report.practice}
    if unbuilt := {name: one.log for name, one in outcomes.items() if one.state == "build_failed"}:
        detail = f"The build failed on {', '.join(unbuilt)}."
        return {"state": State.BUILD_FAILED, "detail": detail, "build_log": next(iter(unbuilt.values()))}
    succeeded = all(one.state == "done" for one in outcomes.values())
    detail = "Every process exited with status 0." if succeeded else "A process failed: see the output."
    # Only the site of the first process checks and profiles.
    first = next((one for one in outcomes.values() if one.verdict or one.profile), None)
    if practice.is_checked and not first:
        return _fault("The site that was to check the output was lost.", public=True)
    if first and first.verdict and first.exit_status == 0:
        detail = first.detail
    absent = [job.site.name for job in jobs if job not in reports]
    # Each site reports all the ranks that it heard from.
    ranks = {one.rank: one for report in reports.values() for one in report.ranks}
    return {
        "state": State.DONE if succeeded else State.FAILED,
        "detail": f"{detail} It went on without {', '.join(absent)}." if absent else detail,
        "exit_status": 0 if succeeded else None,
        "seconds": max((one.seconds for one in ranks.values()), default=None),
        "measured": {"sites": list(outcomes), "ranks": [vars(ranks[n]) for n in sorted(ranks)]},
        **(_findings(first) if first else {}),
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
