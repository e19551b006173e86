"""Has entries measured: starts the run, retries after a site's faults, and reads the report."""

import secrets
import tarfile
from collections.abc import Callable, Sequence
from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from accounts.core import work
from portal.contest.formats import platforms
from portal.contest.formats.problems import packages
from portal.contest.formats.problems.manifests import Manifest
from portal.contest.formats.scoring import Scoring
from portal.contest.judging import alerts, data_copies, placements
from portal.contest.models import Attempts, Problem, RejudgedEntry, Submission, Validation, storage
from portal.contest.models.submissions import FaultKind, reference_times
from testbed.bookings import admission
from testbed.formats.job_results import Fault, Report, Verdict
from testbed.formats.job_specs import JudgeSpec
from testbed.jobs import records, runs, scripts, support
from testbed.models import Job, Run, Site
from testbed.onsite.runner.judging import data_sets

LONGEST_PAUSE_SECONDS = 60  # Between two tries.
GATHER_SECONDS = 1800  # How long one site's nodes wait for another's.
RECHECK_SECONDS = 10  # A run that ends wakes its owner at once. This covers a crash just then.
CHECK_SECONDS = 1  # For the sandboxes and the checker of one run.
BACKTRACE_SECONDS = 120  # For the runner's own two programs, beside the entry's build and run.
FRESH_TRIES = {"held": False, "faults": 0, "disturbances": 0}
HELD_BECAUSE: dict[str, str] = {
    FaultKind.DISTURBED: "The site stayed busy",
    FaultKind.PLATFORM: "The site's CPUs or compilers have changed",
}
STAGES = {
    "building": "Building {where}: {step} of {total}.",
    "sample": "Trying the public sample {where}.",
    "gates": "Trying awkward inputs {where}: {step} of {total}.",
    "placing": "Preparing a data set {where}: {done:,} of {total:,} MB.",
    "rounds": "Timing {where}: {step} of {total}.",
    "remeasuring": "Timing again {where}: {step} of {total}.",
}


def choose_site(problem: Problem) -> Site | None:
    """The board's site. A board without one takes the first healthy site that suits it, for good."""
    if problem.site is None:
        able = (
            site
            for site in problem.event.sites.contactable()
            if support.can_run(site, problem.package.job_shape)
        )
        healthy = (site for site in able if site.health.takes_runs)
        Problem.objects.filter(pk=problem.pk, site=None).update(site=next(healthy, None))
        problem.refresh_from_db(fields=["site"])
    return problem.site


def longest_seconds(package: packages.Package, entries: int, rounds: int, *, sample: bool = False) -> int:
    """How long a run lasts if every build and every execution, the reference's too, reaches its limit."""
    manifest = package.manifest
    limits, timed = manifest.limits, [case.seconds for case in manifest.cases]
    # A disturbance that lasts ends the job once a program has repeated one case `rounds` times.
    each = len(manifest.inputs.gate) * limits.seconds + rounds * (sum(timed) + max(timed))
    seconds = (entries + 3) * limits.build_seconds + (entries + 1) * each + 120
    # What the repeats leave over is enough to make and check the inputs of only one case.
    for case in manifest.cases[1:]:
        seconds += rounds * ((entries + 1) * CHECK_SECONDS + (0 if case.data else case.seconds))
    if sample:  # An entry that crashes on it is built and run again, and then goes no further.
        seconds += (entries + 1) * limits.seconds
        seconds += entries * max(0, limits.build_seconds + limits.seconds + BACKTRACE_SECONDS - each)
    if manifest.inputs.fragments:  # Each input is made once for each deal, and once more for its answer.
        inputs = 1 + len(manifest.inputs.gate) + rounds * len(timed)
        seconds += inputs * (1 + (max(1, entries) if manifest.shape.pool else 1)) * limits.generate_seconds
    placing = sum(data_sets.seconds_to_place(data.size_mb) for data in data_copies.of_cases(package))
    return int(seconds) + placing


def memory_mb(manifest: Manifest, site: Site) -> int:
    """Enough for every run, and to keep a data set in the page cache beside it, if all the nodes have that.

    A job that asked for more than they have would be refused, or never start.
    """
    # A node that is down may state no size. Asking for less then would turn a warm board's entries cold.
    known = min(filter(None, (node.get("memory_mb") for node in site.health.nodes)), default=0)
    warm = (case.memory_mb + case.data.size_mb for case in manifest.cases if case.data)
    fitting = [size for size in warm if size + scripts.SPARE_MEMORY_MB <= known]
    return max([manifest.job_memory_mb, *fitting])


def start(
    wanted: QuerySet[Any],
    site: Site,
    package: packages.Package,
    entries: Sequence[Submission],
    *,
    rounds: int,
    adapt: Callable[[runs.Request], runs.Request] = lambda request: request,
) -> None:
    """Start a run on fresh inputs for the one row in `wanted`, unless it has left that set meanwhile.

    `adapt` makes the request a piece of a larger measurement.
    """

    def pack(bundle: tarfile.TarFile) -> None:
        runs.add_files(bundle, "problem", package.files)
        for entry in entries:
            storage.add_entry(
                bundle, f"entries/{entry.pk}", entry.sha256, entry.file_name, entry.language, package.manifest
            )

    if (row := wanted.first()) is None:
        return
    layout = placements.layout(
        package, entries, site, row.rejudge if isinstance(row, RejudgedEntry) else None
    )
    wanted.filter(lacks_sites=bool(layout)).update(lacks_sites=not layout)
    if not (layout and data_copies.prepare(site, data_copies.of_cases(package))):
        return
    spec = JudgeSpec(
        problem=package.manifest.model_dump(),
        problem_hash=package.digest,
        entries=layout.entries,
        seeds=[secrets.token_hex(16) for _ in range(rounds)],
        gate_seed=secrets.token_hex(16),
        order_seed=secrets.token_hex(16),
        remeasure=rounds,
        gives_feedback=bool(entries),
    )
    # Validations and samples are the portal's own work, and take no team's turn.
    is_own = len(entries) != 1 or entries[0].team.is_sample
    request = runs.Request(
        spec,
        wall_seconds=longest_seconds(package, len(entries), rounds, sample=spec.gives_feedback),
        shape=layout.shape,
        nodes=layout.nodes,
        memory_mb=memory_mb(package.manifest, site),
        party="" if is_own else admission.party(entries[0].team_id),
        keeps_place=bool(row.fault_kind or getattr(row, "first_seconds", None)),
        wait_seconds=GATHER_SECONDS,
    )
    try:
        runs.start(layout.sites, adapt(request), pack, owner=wanted)
    except storage.UnreadableEntry as error:
        message = f"An entry can't be read from the portal's data folder: {error}"
        wanted.update(held=True, fault_message=message, fault_log="")


def await_report(lease: work.Lease[Any]) -> Report | None:
    """The report of the row's run, once that has succeeded.

    Until then this counts faults, holds the row when they are used up, and says when to look again.
    """
    run: Run | None = lease.row.run
    if run is None or not run.is_finished:
        lease.again_in(RECHECK_SECONDS)
        return None
    if run.state != Run.State.DONE or not (report := run.leader.report):
        if data_copies.send_again(run):  # The site has purged a data set, which is nobody's fault.
            type(lease.row)._default_manager.filter(pk=lease.row.pk).update(run=None)
            lease.again_in(1)
            return None
        is_rejected = run.jobs.filter(state=Job.State.REJECTED).exists()
        count_fault(lease, runs.fault(run), is_permanent=is_rejected)
        return None
    rounds = (one for entry in report.entries.values() for one in entry.rounds)
    if any(one.is_disturbed for one in rounds) and not report.tolerates_load:
        message = "The site's result counts a disturbed round."
        count_fault(lease, Fault(kind=FaultKind.DISTURBED, message=message))
        return None
    return report


def collect(lease: work.Lease[Any]) -> dict[int, dict[str, Any]] | None:
    """Like `await_report`, but gives the fields of a Result for each entry's number."""
    if not (report := await_report(lease)):
        return None
    return {key: result_fields(kept) for key, kept in entry_reports(lease.row.run.leader, report).items()}


def entry_reports(job: Job, report: Report) -> dict[int, dict[str, Any]]:
    """What is kept of a job's report, for each entry's number."""
    spec = JudgeSpec.model_validate(job.spec)
    manifest = Manifest.model_validate(spec.problem)
    # Entries' jobs don't run the reference on a data set that has a stored answer.
    answered = [case.name for case in manifest.cases if case.data and case.data.answer]
    validated = _validated_times(job.site, spec, report) if answered and spec.labels else {}
    shapes = placements.shapes_in(job.run, spec) if manifest.shape.pool else {}
    context = {
        **report.model_dump(include={"node", "cpu", "cpus", "isolation"}),
        **report.model_dump(include={"gpu", "tolerates_load", "sites"}, exclude_defaults=True),
        **spec.model_dump(include={"problem_hash", "gate_seed", "order_seed"}),
        "platform": platforms.of(report, next(iter(shapes.values())).ranks if shapes else ()),
        "site": job.place.name,
        "reference": [one.stored() for one in report.reference.rounds],
        **({"reference_spent": spent.model_dump()} if (spent := report.reference.spent) else {}),
        "scoring": Scoring.of(manifest).stored(),
        **({"validated_reference": {name: validated[name] for name in answered}} if validated else {}),
    }
    # A site's report may have any field, so the shape is set even where there is none.
    own = {label: shapes[label].stored() if shapes else {} for label in spec.labels}
    return {int(label): report.entries[label].stored() | context | {"shape": own[label]} for label in own}


@transaction.atomic
def count_fault(lease: work.Lease[Any], fault: Fault, *, is_permanent: bool = False) -> None:
    """Forget the row's run, and have the row tried again after a pause, or held."""
    row: Attempts = lease.row
    about = f"While judging entry {fault.entry}:\n" if fault.entry else ""
    row.run, row.fault_message, row.fault_log = None, about + fault.message, fault.log
    row.fault_kind = fault.kind if fault.kind in FaultKind.values else FaultKind.SITE
    if row.fault_kind == FaultKind.DISTURBED:
        row.disturbances += 1
    else:
        row.faults += 1
    is_hopeless = is_permanent or row.fault_kind == FaultKind.PROBLEM
    row.held = is_hopeless or row.faults >= row.most_faults or row.disturbances >= row.most_disturbed
    row.save(
        update_fields=["run", "faults", "disturbances", "fault_message", "fault_log", "fault_kind", "held"]
    )
    alerts.consider(row)
    if not row.held:
        lease.again_in(min(2 ** (row.faults + row.disturbances), LONGEST_PAUSE_SECONDS))


def release(rows: QuerySet[Any]) -> int:
    """Give each held row a new set of tries, and return how many there were."""
    held = rows.model._default_manager.filter(
        pk__in=list(rows.filter(held=True).values_list("pk", flat=True))
    )
    count: int = held.update(**FRESH_TRIES)
    work.schedule_now(held)
    return count


@transaction.atomic
def cancel_runs(rows: QuerySet[Any]) -> None:
    unfinished = Run.objects.filter(pk__in=rows.values("run"), state__in=Run.UNFINISHED)
    records.lock(Job.objects.filter(run__in=unfinished))
    for run in unfinished:
        runs.cancel(run)


def progress(row: Attempts, *, show_queue: bool = True) -> str:
    """What is happening to work that isn't finished."""
    if row.held:
        cause = HELD_BECAUSE.get(row.fault_kind, "The site failed")
        return f"{cause}, through no fault of this entry. It costs no quota, and waits for the organiser."
    if run := row.run:
        job = run.leader
        if job.stage.stage in STAGES and run.started_at:
            where = "across the sites" if run.jobs.count() > 1 else f"on {job.place}"
            return STAGES[job.stage.stage].format(
                where=where, step=job.stage.done + 1, **job.stage.model_dump()
            )
        return runs.progress(run, show_queue=show_queue)
    if row.lacks_sites:
        return "Waiting for the organiser to choose this problem's sites."
    if said := data_copies.why_row_waits(row):
        return said
    if row.disturbances and row.fault_kind == FaultKind.DISTURBED:
        return "Other work disturbed the measurement, so it doesn't count. Waiting for a quiet node."
    return "The site failed, so it will be tried again." if row.faults else "Waiting for a site."


def result_fields(kept: dict[str, Any]) -> dict[str, Any]:
    """The fields of the Result that has this report."""
    scoring = Scoring.read(kept["scoring"])
    accepted, reference = kept["verdict"] == Verdict.ACCEPTED, reference_times(kept)
    is_compared = accepted and all(case.name in reference for case in scoring.cases)
    return {
        "verdict": kept["verdict"],
        "seconds": scoring.seconds(kept["rounds"]) if accepted else None,
        "times": scoring.times(kept["rounds"]) if accepted else [],
        "reference_seconds": (
            scoring.combined([reference[case.name] for case in scoring.cases]) if is_compared else None
        ),
        "case_facts": scoring.case_facts(kept["rounds"], reference),
        "measured_shape": kept.get("shape", {}),
        "is_isolated": kept["isolation"] == "sandbox",
        "tolerated_load": kept.get("tolerates_load", False),
        "judged_at": timezone.now(),
        "report": kept,
    }


def _validated_times(site: Site, spec: JudgeSpec, report: Report) -> dict[str, float]:
    """The reference's time in each case, from the package's validation on this site and on like hardware."""
    passed = Validation.objects.filter(
        version__problem__submissions=int(spec.labels[0]),
        version__digest=spec.problem_hash,
        site=site,
        has_passed=True,
    ).first()
    hardware = report.model_dump(include={"cpu", "cpus", "gpu"})
    is_alike = passed and all(passed.report.get(part, "") == value for part, value in hardware.items())
    return passed.case_seconds if passed and is_alike else {}
