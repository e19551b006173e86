"""Validates a problem's package: a job with no entries, in which the reference has to pass every input."""

from typing import Any

from accounts import work
from portal.contest import ranking, runs
from portal.contest.models import ProblemVersion, Validation
from testbed.models import Site

RECHECK_SECONDS = 2
SHORTEST_ADVISED_SECONDS = 0.05
LONGEST_ADVISED_SHARE = 0.5  # Of the time limit.


def start(version: ProblemVersion, site: Site) -> Validation:
    """One that has failed starts again. One that runs or has passed is left alone."""
    validation, _ = version.validations.get_or_create(site=site)
    rows = Validation.objects.filter(pk=validation.pk, has_passed=False)
    rows.filter(held=True).update(held=False, faults=0, fault="")
    work.request(rows)
    validation.refresh_from_db()
    return validation


def advance(lease: work.Lease[Validation]) -> None:
    validation = lease.row
    if not validation.is_running:
        return
    wanted = Validation.objects.filter(pk=validation.pk)
    if validation.job is None:
        runs.start(wanted, validation.site, validation.version.package, [], rounds=ranking.LIVE_ROUNDS)
    job = validation.job
    if job is None or not job.is_finished:
        lease.again_in(RECHECK_SECONDS)
    elif runs.collect(lease) is not None:
        try:
            wanted.update(has_passed=True, report=_report(job.result or {}), fault="")
        except (LookupError, TypeError, ValueError) as error:
            wanted.update(
                held=True, job=None, fault=f"The site's result is incomplete or damaged: {error!r}."
            )


def note(validation: Validation) -> str:
    """What it is doing, why it failed, or the advice on a package that has passed."""
    if validation.is_running:
        return runs.progress(validation)
    return advice(validation) if validation.has_passed else validation.cause


def advice(validation: Validation) -> str:
    """What the reference's time says about a package that has passed."""
    seconds, limit = validation.reference_seconds, validation.version.package.manifest["limits"]["seconds"]
    if seconds < SHORTEST_ADVISED_SECONDS:
        return "The reference is so quick that noise could decide ranks. Consider larger ranked inputs."
    if seconds > LONGEST_ADVISED_SHARE * limit:
        return f"The reference uses over half of the {limit} s limit, so few entries will finish in time."
    return ""


def _report(result: dict[str, Any]) -> dict[str, Any]:
    rounds = [{"seconds": float(one["seconds"])} for one in result["reference"]["rounds"]]
    if len(rounds) != ranking.LIVE_ROUNDS:
        raise ValueError("the reference lacks a time for some round")
    context = {name: result[name] for name in ("node", "cpu", "cpus", "isolation")}
    return context | {"gates": result["reference"]["gates"], "rounds": rounds}
