"""Has a run's data sets on its site before it starts. An uploaded one is sent there once, in pieces."""

import json
import time
from collections.abc import Sequence
from datetime import timedelta

from django.utils import timezone

from accounts.core import work
from portal.contest.formats.problems.manifests import DataSet
from portal.contest.formats.problems.packages import Package
from portal.contest.models import (
    Attempts,
    DataCopy,
    DataFile,
    Judging,
    Problem,
    RejudgedEntry,
    RunoffPiece,
    Validation,
)
from testbed import ssh
from testbed.connection import client, site_ssh, untrusted
from testbed.jobs import deferrals
from testbed.models import Job, Run, Site
from testbed.onsite.frontend import Answer
from testbed.onsite.runner.faults import DATA_MISSING
from testbed.onsite.runner.job import MB

PIECE_BYTES = 32 * MB
CALL_SECONDS = 600
TURN_SECONDS = 10  # After this long, sending looks again at whether it should go on.
RECHECK_SECONDS, RETRY_SECONDS = 5, 60
# A copy that keeps vanishing within a day is not being purged for its age. That is a site's fault.
MOST_LOSSES, SHORT_LIFE = 3, timedelta(days=1)


def of_cases(package: Package) -> list[DataSet]:
    return list(dict.fromkeys(case.data for case in package.manifest.cases if case.data))


def is_available(data: DataSet) -> bool:
    return not data.is_uploaded or DataFile(sha256=data.sha256).is_stored


def prepare(site: Site, data_sets: Sequence[DataSet]) -> bool:
    """Whether a run on these data sets can start. If not, what the site lacks is sent once it can be."""
    is_ready = True
    for data in data_sets:
        copy, _ = DataCopy.objects.get_or_create(site=site, sha256=data.sha256)
        copy.store(wanted_at=timezone.now(), is_unwanted=False)
        if data.is_uploaded and not copy.placed_at:
            is_ready = False
            if is_available(data):
                work.schedule_now(DataCopy.objects.filter(pk=copy.pk, due_at=None))
    return is_ready


def send_again(run: Run) -> bool:
    """Whether the run found an uploaded data set gone, and may be repeated at no cost once it is back."""
    job = run.leader
    if job.fault.code != DATA_MISSING:
        return False
    uploaded = DataCopy.objects.filter(site=job.site, sha256__in=DataFile.objects.values("sha256"))
    copies = [copy for copy in uploaded if is_used_by(copy, job)]
    for copy in copies:
        if (
            copy.placed_at and copy.placed_at <= run.queued_at
        ):  # Otherwise another run has reported this loss.
            is_early = timezone.now() - copy.placed_at < SHORT_LIFE
            copy.store(placed_at=None, sent=0, losses=copy.losses + 1 if is_early else 1)
    return bool(copies) and all(copy.losses <= MOST_LOSSES for copy in copies)


def is_used_by(copy: DataCopy, job: Job) -> bool:
    return copy.sha256 in json.dumps(job.spec)  # Each kind of job names its data sets in its own place.


def why_waiting(site: Site, data_sets: Sequence[DataSet]) -> str:
    """Why `prepare` says no, in words for anyone."""
    for data in data_sets:
        if not data.is_uploaded:
            continue
        copy = DataCopy.objects.filter(site=site, sha256=data.sha256).first()
        if copy and copy.placed_at:
            continue
        if not is_available(data):
            return f"Waiting for the data set {data.name}, which is not uploaded yet."
        size, sent = DataFile(sha256=data.sha256).received, copy.sent if copy else 0
        said = f"Sending the data set {data.name} to {site}: {share(sent, size)}."
        delay = why_paused(site) or ("That failed, and will be tried again." if copy and copy.error else "")
        return f"{said} {delay}".strip()
    return ""


def why_row_waits(row: Attempts) -> str:
    site: Site | None
    if isinstance(row, Validation):
        package, site = row.version.package, row.site
    elif isinstance(row, RunoffPiece):
        package, site = row.runoff.problem.package, row.runoff.site
    elif isinstance(row, RejudgedEntry):
        package = Problem(package_file=row.rejudge.package_file).package
        site = (row.rejudge.site or row.rejudge.problem.site) if of_cases(package) else None
    else:
        assert isinstance(row, Judging)
        package = row.submission.problem.package
        site = row.submission.problem.site if of_cases(package) else None
    return why_waiting(site, of_cases(package)) if site else ""


def on_node(run: Run) -> str:
    """How far the runner is with generating or verifying a data set, if that is what it is doing."""
    job = run.leader
    if job.stage.stage != "placing" or run.is_finished:
        return ""
    return f"Placing a data set on {job.site}: {job.stage.done:,} of {job.stage.total:,} MB."


def why_paused(site: Site) -> str:
    if why := deferrals.why_closed(site, is_test=False):
        return why
    # Without a batch system, the front end is the node.
    if site.is_fork and site.jobs.filter(state__in=Job.ON_SITE, timed=True, is_test=False).exists():
        return f"It waits while {site} is timing a run."
    return ""


def share(done: int, size: int) -> str:
    return f"{done // MB:,} of {-(-size // MB):,} MB"


def advance(lease: work.Lease[DataCopy]) -> None:
    copy = lease.row
    try:
        if copy.is_unwanted:
            _remove(lease)
        elif not copy.placed_at:
            _send(lease)
    except ssh.SshError as error:
        copy.store(error=str(error))
        is_refused = isinstance(error, ssh.LoginRefused)
        lease.again_in(site_ssh.LOGIN_REFUSED_RETRY_SECONDS if is_refused else RETRY_SECONDS)


def _send(lease: work.Lease[DataCopy]) -> None:
    copy, source = lease.row, DataFile(sha256=lease.row.sha256)
    if not source.is_stored:
        return
    if why_paused(copy.site):
        lease.again_in(RECHECK_SECONDS)
        return
    end, size = time.monotonic() + TURN_SECONDS, source.received

    def append(offset: int, piece: bytes) -> int:
        answer = _ask(copy, "append_data", offset=offset, total=size, data=piece)
        held = untrusted.number(answer, "held")
        if not isinstance(held, int) or held > size or (piece and held == offset):
            raise client.FrontEndError("The front end did not keep a piece of the data set.")
        copy.store(sent=held, error="")
        return held

    held = append(0, b"")  # Only the site knows how much it has.
    with source.path.open("rb") as file:
        while held < size:
            file.seek(held)
            held = append(held, file.read(PIECE_BYTES))
            if held < size and (time.monotonic() > end or why_paused(copy.site)):
                lease.again_in(0)
                return
    DataCopy.objects.filter(pk=copy.pk, is_unwanted=False).update(placed_at=timezone.now())
    work.schedule_now(Validation.objects.filter(site=copy.site, run=None, held=False, has_passed=False))


def _remove(lease: work.Lease[DataCopy]) -> None:
    copy = lease.row
    if not Site.objects.contactable().filter(pk=copy.site_id).exists() or deferrals.is_paused(copy.site):
        lease.again_in(RETRY_SECONDS)
        return
    _ask(copy, "remove_data")
    DataCopy.objects.filter(pk=copy.pk, is_unwanted=True).delete()


def _ask(copy: DataCopy, step: str, **arguments: object) -> Answer:
    (answer,) = client.call(
        copy.site, [{"do": step, "sha256": copy.sha256, **arguments}], seconds=CALL_SECONDS
    )
    if "error" in answer:
        raise client.FrontEndError(untrusted.text(answer, "error"))
    return answer
