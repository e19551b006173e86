"""Finds the other sites whose times may go on a board, and stops using one when it no longer agrees.

Once entries have to wait, each of the event's other sites runs the reference on inputs that the board's site
has already timed it on. No entry runs on them again, and the board's site loses no time.
"""

import dataclasses
from collections.abc import Sequence
from datetime import timedelta
from typing import Any

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from accounts.core import audit, work
from portal.contest.formats import agreement, platforms, ranking, scoring
from portal.contest.formats.problems.manifests import Manifest
from portal.contest.judging import measuring
from portal.contest.models import Agreement, Judging, Problem, RunoffPiece
from portal.contest.rules import locks
from testbed.formats.job_results import Report, Verdict
from testbed.jobs import deferrals, runs, sharing, support
from testbed.models import Job, Run, Site

BACKLOG = timedelta(seconds=15)  # An entry that has waited so long starts the tests.
LASTS, RETRY, RETRY_LAPSED = timedelta(hours=6), timedelta(hours=1), timedelta(minutes=10)
RECENT_ENTRIES = 300  # Enough for eight jobs, however many entries shared each.


def can_compare(manifest: Manifest) -> bool:
    """Every job has to time the reference in every case, on inputs that any site can make."""
    has_own_inputs = manifest.inputs.fragments or any(case.data for case in manifest.cases)
    return not (manifest.shape.has_peers or has_own_inputs)


def of(problem: Problem) -> list[Site]:
    """The sites that may judge the problem's entries now, besides the board's."""
    rows = problem.agreements.filter(state=Agreement.State.AGREES, expires_at__gt=timezone.now())
    return [row.site for row in rows.select_related("site") if _stands(row, problem)]


def shown(problem: Problem) -> list[tuple[Agreement, bool]]:
    """What is known of each other site, and whether it is in use."""
    used, rows = of(problem), problem.agreements.filter(basis=_basis(problem)).select_related("site")
    return [(row, row.site in used) for row in rows]


def possible(problem: Problem) -> list[Site]:
    """The sites that a backlog would have compared with the board's, if they are open then."""
    if not can_compare(problem.package.manifest):
        return []
    return [
        site
        for site in problem.event.sites.contactable().exclude(pk=problem.site_id or 0)
        if _has_like_rules(problem, site) and support.can_run(site, problem.package.job_shape)
    ]


def notice_backlogs() -> None:
    late = Judging.objects.filter(run__state=Run.State.WAITING, run__queued_at__lt=timezone.now() - BACKLOG)
    for problem in Problem.objects.filter(pk__in=late.values("submission__problem")).exclude(platform={}):
        for site in possible(problem):
            if not deferrals.why_closed(site, is_test=False):
                _begin(problem, site)


def notice_lapses() -> None:
    """Keep waiting entries from a site that has left the event, changed its rules, or is due a new test."""
    placed = sharing.portable().values("run")
    keys = {
        *Judging.objects.filter(run__in=placed).values_list("submission__problem", flat=True),
        *RunoffPiece.objects.filter(run__in=placed).values_list("runoff__problem", flat=True),
    }
    for problem in Problem.objects.filter(pk__in=keys):
        _confine(problem)


def advance(lease: work.Lease[Agreement]) -> None:
    row, problem = lease.row, lease.row.problem
    if row.state != Agreement.State.TESTING or row.basis != _basis(problem):
        return
    if row.run and (report := measuring.await_report(lease)):
        _add_pair(row, report)
    elif row.held:
        _decide(row, f"The reference could not be timed there. {row.fault_message}", RETRY)
    if row.state == Agreement.State.TESTING and row.run is None and lease.next_due is None:
        _replay(row)  # If there is nothing to replay yet, the backlog wakes it again.
        if Agreement.objects.filter(pk=row.pk).exclude(run=None).exists():
            lease.again_in(measuring.RECHECK_SECONDS)


def admits(problem: Problem, job: Job, reports: Sequence[dict[str, Any]]) -> bool:
    """Whether a job's results may count, given where it ran. Call this under the problem's lock.

    Any job's reference can show that two sites have drifted apart, also one on the board's own site.
    """
    is_own, report = job.place == job.site, reports[0]
    rows = problem.agreements.filter(state=Agreement.State.AGREES).select_related("site")
    current, agrees = Problem.objects.get(pk=problem.pk), False
    for row in rows if is_own else rows.filter(site=job.place):
        if not _stands(row, current):
            continue
        if not is_own and (changes := platforms.differences(current.platform, report["platform"])):
            _decide(row, f"Its platform is no longer the board's. {'; '.join(changes)}.", RETRY)
        elif off := agreement.stray(row.pairs, _times(report["reference"])):
            why = f"On {job.place}, the reference's time has since been off by {off:+.1f}%."
            _decide(row, why, RETRY_LAPSED)
        else:
            agrees = True
    # Only the board's own site can say what a new compiler is to be, or that an entry doesn't build.
    is_known = report["platform"].keys() <= current.platform.keys()
    return is_own or (agrees and is_known and all(one["verdict"] != Verdict.BUILD_FAILED for one in reports))


def _basis(problem: Problem) -> str:
    return f"{problem.package_file} {problem.site_id}"


def _confine(problem: Problem) -> None:
    judgings = Judging.objects.filter(submission__problem=problem, submission__verdict="")
    pieces = RunoffPiece.objects.filter(runoff__problem=problem)
    jobs = sharing.portable().filter(Q(run__in=judgings.values("run")) | Q(run__in=pieces.values("run")))
    sharing.confine(jobs, of(problem))


def _has_like_rules(problem: Problem, site: Site) -> bool:
    """Otherwise the board would have to be labelled for a choice that the organiser never made."""
    own = problem.site
    return own is not None and all(
        getattr(own, name) == getattr(site, name) for name in ("trusts_entries", "tolerates_load")
    )


def _stands(row: Agreement, problem: Problem) -> bool:
    return (
        row.basis == _basis(problem)
        and not platforms.differences(problem.platform, row.platform)
        and _has_like_rules(problem, row.site)
        and row.site.events.filter(pk=problem.event_id).exists()
    )


@transaction.atomic
def _begin(problem: Problem, site: Site) -> None:
    row, _ = problem.agreements.get_or_create(site=site, defaults={"basis": _basis(problem)})
    rows, is_testing = Agreement.objects.filter(pk=row.pk), row.state == Agreement.State.TESTING
    if row.basis != _basis(problem) or (not is_testing and row.expires_at <= timezone.now()):
        measuring.cancel_runs(rows)
        rows.update(state=Agreement.State.TESTING, basis=_basis(problem), pairs=[], finding="")
        rows.update(run=None, fault_kind="", **measuring.FRESH_TRIES)
    work.schedule_now(rows.filter(state=Agreement.State.TESTING, due_at=None))


def _replay(row: Agreement) -> None:
    """Time the reference on the inputs of the board's latest job that has no pair yet, if there is one."""
    problem, used = row.problem, {pair["seeds"][0] for pair in row.pairs}
    latest = problem.submissions.exclude(seconds=None).order_by("-judged_at")[:RECENT_ENTRIES]
    for site, digest, rounds in latest.values_list(
        "report__site", "report__problem_hash", "report__reference"
    ):
        seeds = list(dict.fromkeys(str(one.get("seed")) for one in rounds or ()))[: ranking.LIVE_ROUNDS]
        if (site, digest) == (str(problem.site), problem.package.digest) and seeds and seeds[0] not in used:
            break
    else:
        return

    def adapt(request: runs.Request) -> runs.Request:
        return dataclasses.replace(request, spec=request.spec.model_copy(update={"seeds": seeds}))

    wanted = Agreement.objects.filter(pk=row.pk, state=Agreement.State.TESTING, basis=row.basis)
    own = {case: times[: len(seeds)] for case, times in _times(rounds).items()}
    wanted.update(replayed={"seeds": seeds, "own": own})
    measuring.start(wanted, row.site, problem.package, [], rounds=len(seeds), adapt=adapt)


@transaction.atomic
def _add_pair(row: Agreement, report: Report) -> None:
    locks.lock(row.problem)
    if not Agreement.objects.filter(pk=row.pk, run=row.run).update(run=None):
        return  # The test has begun again meanwhile.
    other = _times([one.stored() for one in report.reference.rounds])
    row.run, row.platform, row.pairs = (
        None,
        platforms.of(report),
        [*row.pairs, row.replayed | {"other": other}],
    )
    row.save(update_fields=["platform", "pairs"])
    if changes := platforms.differences(row.problem.platform, row.platform):
        _decide(row, f"Its platform is not the board's. {'; '.join(changes)}.", RETRY)
    elif decision := agreement.decide(row.pairs):
        agrees, worst = decision
        verdict = "within" if agrees else "not shown to be within"
        finding = (
            f"{worst} Over {len(row.pairs)} pairs of jobs, that is {verdict} {agreement.MARGIN_PERCENT}%."
        )
        _decide(row, finding, LASTS if agrees else RETRY, agrees=agrees)


@transaction.atomic
def _decide(row: Agreement, finding: str, lasts: timedelta, *, agrees: bool = False) -> None:
    problem, now = row.problem, timezone.now()
    row.state = Agreement.State.AGREES if agrees else Agreement.State.DIFFERS
    row.finding, row.decided_at, row.expires_at = finding, now, now + lasts
    row.save(update_fields=["state", "finding", "decided_at", "expires_at"])
    detail = f"{problem.name} on {row.site}: {finding}"
    audit.record(None, f"judging.site_{row.state}", detail, event=problem.event)
    if agrees:
        waiting = Judging.objects.filter(submission__problem=problem, submission__verdict="")
        sharing.allow(Job.objects.filter(run__in=waiting.values("run")), of(problem))
    else:
        _confine(problem)


def _times(rounds: list[dict[str, Any]]) -> dict[str, list[float]]:
    return {case: [one["seconds"] for one in own] for case, own in scoring.by_case(rounds).items()}
