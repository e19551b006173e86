"""Validates a problem's package: a run with no entries, which shows that it can tell right from wrong."""

from accounts.core import work
from portal.contest.formats import advice, ranking
from portal.contest.judging import measuring
from portal.contest.models import ProblemVersion, Validation
from testbed.models import Site

KEPT = {"case", "seconds", "process_seconds", "page_cache"}  # Of each round.


def start(version: ProblemVersion, site: Site) -> Validation:
    """A failed validation starts again. A validation that is running or has passed is left alone."""
    validation, _ = version.validations.get_or_create(site=site)
    rows = Validation.objects.filter(pk=validation.pk, has_passed=False)
    rows.filter(held=True).update(**measuring.FRESH_TRIES, fault_message="", fault_log="")
    work.schedule_now(rows)
    validation.refresh_from_db()
    return validation


def advance(lease: work.Lease[Validation]) -> None:
    validation = lease.row
    if not validation.is_running:
        return
    wanted = Validation.objects.filter(pk=validation.pk)
    if validation.run is None:
        measuring.start(wanted, validation.site, validation.version.package, [], rounds=ranking.LIVE_ROUNDS)
    if report := measuring.await_report(lease):
        kept = report.model_dump(include={"node", "cpu", "cpus", "gpu", "isolation"}) | {
            "has_one_answer": report.reference.has_one_answer,
            "gates": [gate.stored() for gate in report.reference.gates],
            "rounds": [
                one.model_dump(include=KEPT, exclude_defaults=True) for one in report.reference.rounds
            ],
        }
        wanted.update(has_passed=True, report=kept, fault_message="", fault_log="")


def note(validation: Validation) -> str:
    """What the validation is doing, why it failed, or the advice on a package that has passed."""
    if validation.is_running:
        return measuring.progress(validation)
    if not validation.has_passed:
        return validation.fault_message
    report = validation.report
    return advice.on(
        validation.version.package.manifest, bool(report.get("has_one_answer")), report["rounds"]
    )
