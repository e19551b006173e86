"""A problem's data sets: receiving them in pieces, saying where each is, and removing unneeded ones."""

import dataclasses
import fcntl
import os
import shutil
from datetime import timedelta
from typing import IO

from django.core.exceptions import PermissionDenied
from django.db.models import Exists, F, OuterRef, Q, QuerySet
from django.http import Http404
from django.utils import timezone

from accounts.core import audit, disk, work
from accounts.errors import Refused
from accounts.models import Person
from portal.contest.formats.problems.manifests import DataSet
from portal.contest.judging import data_copies
from portal.contest.models import DataCopy, DataFile, Problem, ProblemVersion, Rejudge, Validation, storage
from portal.contest.rules.visibility import Audience
from testbed.models import Job, Site
from testbed.onsite.runner.host import checksums
from testbed.onsite.runner.job import MB

SPARE_FOR = timedelta(days=7)  # What may be wanted again is kept this long.
STARTING = timedelta(minutes=1)  # Far longer than from asking for a copy to queueing the job.


@dataclasses.dataclass(frozen=True)
class OnSite:
    site: str
    state: str  # waiting, sending, placed or removing.
    sent_bytes: int
    note: str


@dataclasses.dataclass(frozen=True)
class Status:
    data: DataSet
    state: str = "ready"  # An uploaded one is first missing, partial, verifying or failed.
    size_bytes: int | None = None
    received_bytes: int | None = None
    note: str = ""
    sites: list[OnSite] = dataclasses.field(default_factory=list)

    @property
    def source(self) -> str:
        return "upload" if self.data.is_uploaded else "path" if self.data.path else "generator"

    @property
    def is_downloadable(self) -> bool:
        return self.data.is_uploaded and self.state == "ready"

    @property
    def is_changing(self) -> bool:
        return self.state in ("partial", "verifying") or any(one.state == "sending" for one in self.sites)


def of(problem: Problem) -> list[DataSet]:
    """The data sets of the problem's current versions, the newest version's first."""
    found: dict[tuple[str, str], DataSet] = {}
    for version in _current_versions().filter(problem=problem):
        for data in version.package.manifest.data:
            found.setdefault((data.name, data.sha256), data)
    return list(found.values())


def find(among: list[DataSet], name: str, sha256: str = "") -> DataSet:
    for data in among:
        if data.name == name and sha256 in ("", data.sha256):
            return data
    raise Http404(f"The problem has no such data set as {name}.")


def statuses(problem: Problem) -> list[Status]:
    """For organisers."""
    return [_status(data) for data in of(problem)]


def public(problem: Problem) -> list[Status]:
    """What anyone who may read the statement may know."""
    return [
        Status(data, "ready" if data_copies.is_available(data) else "missing")
        for data in problem.package.manifest.data
        if data.public
    ]


def to_download(person: Person, problem: Problem, name: str, sha256: str = "") -> DataFile:
    """Members get the public data sets of the version in use. Organisers get any."""
    if not Audience.of(person, problem.event).is_member:
        raise PermissionDenied("Data sets are for this event's participants.")
    allowed = [data for data in problem.package.manifest.data if data.public]
    data = find(allowed + (of(problem) if person.is_organiser else []), name, sha256)
    if not data.is_uploaded:
        raise Http404(f"The data set {name} is only on the site.")
    if not data_copies.is_available(data):
        raise Http404(f"The data set {name} is not uploaded yet.")
    return DataFile(sha256=data.sha256)


def receive_whole(problem: Problem, file: IO[bytes], actor: Person) -> DataSet:
    """Receive a file that came in one request. Its checksum tells which data set it is."""
    incoming = storage.Incoming.of(file)
    for data in of(problem):
        if data.is_uploaded and data.sha256 == incoming.sha256:
            receive(problem, data, file, actor)
            return data
    raise Refused(f"This file has the checksum {incoming.sha256}. No data set to upload has that sha256.")


def receive(
    problem: Problem,
    data: DataSet,
    piece: IO[bytes],
    actor: Person,
    *,
    offset: int = 0,
    size: int | None = None,
) -> Status:
    """Put a piece at `offset` of a file of `size` bytes. It replaces the rest, so it can be sent twice."""
    length = piece.seek(0, os.SEEK_END)
    size = length if size is None else size
    if not data.is_uploaded:
        raise Refused(f"{data.name} is not uploaded: problem.toml gives it a path or a generator.")
    if size > data.size_mb * MB:
        raise Refused(f"The file has {-(-size // MB)} MB, but the size_mb of {data.name} is {data.size_mb}.")
    if not length or not 0 <= offset <= size - length:
        raise Refused(f"A piece must have at least one byte, and lie within the file's {size} bytes.")
    row, _ = DataFile.objects.get_or_create(sha256=data.sha256)
    if not row.is_stored and _write(row, piece, offset, length, size) and offset + length == size:
        audit.record(
            actor, "data.uploaded", f"{problem.name}: {data.name} {data.sha256}", event=problem.event
        )
    return _status(data)


def verify(lease: work.Lease[DataFile]) -> None:
    row = lease.row
    try:
        draft = row.draft.open("r+b")
    except FileNotFoundError:
        return
    with draft:
        fcntl.flock(draft, fcntl.LOCK_EX)  # The last piece may still be being written.
        row.refresh_from_db(fields=["size"])
        if row.is_stored or row.received != row.size:
            return
        if (found := checksums.checksum(checksums.listing(row.draft))) != row.sha256:
            row.store(error=f"The uploaded file had the checksum {found}, not the one in problem.toml.")
            row.draft.unlink()
            return
        row.draft.rename(row.path)
    work.schedule_now(DataCopy.objects.filter(sha256=row.sha256))


def remove_unneeded() -> None:
    files, copies = list(DataFile.objects.all()), list(DataCopy.objects.filter(is_unwanted=False))
    if not (files or copies):
        return
    current = list(_current_versions().select_related("problem__event"))
    needed = {checksum for version in current for checksum in version.data_checksums}
    for row in files:
        if row.sha256 not in needed:
            _retire(row)
        elif row.unneeded_since:
            row.store(unneeded_since=None)
    for copy in copies:
        if not _stays(copy, [one.problem for one in current if copy.sha256 in one.data_checksums]):
            unasked = DataCopy.objects.filter(pk=copy.pk, wanted_at=copy.wanted_at)
            if unasked.update(is_unwanted=True, placed_at=None, sent=0):
                work.schedule_now(unasked)


def _write(row: DataFile, piece: IO[bytes], offset: int, length: int, size: int) -> bool:
    row.draft.parent.mkdir(mode=0o700, exist_ok=True)
    with open(os.open(row.draft, os.O_WRONLY | os.O_CREAT, 0o600), "wb") as draft:
        try:
            fcntl.flock(draft, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise Refused("This data set is being uploaded or verified just now. Try again later.") from None
        if row.is_stored:  # It has just been verified, and the open file may be the stored one.
            row.draft.unlink(missing_ok=True)
            return False
        row.refresh_from_db(fields=["size"])
        if offset > (held := row.received if row.size == size else 0):
            raise Refused(f"The portal has {held} bytes of this file, so a piece can't start at {offset}.")
        draft.truncate(draft.seek(offset))
        _require_room(size - offset)
        row.store(size=size, error="")
        if offset + length == size:  # First, so that a crash can't leave a whole draft unverified.
            work.schedule_now(DataFile.objects.filter(pk=row.pk))
        piece.seek(0)
        shutil.copyfileobj(piece, draft)
        draft.flush()
        os.fsync(draft.fileno())
    return True


def _require_room(size: int) -> None:
    try:
        disk.require_room(size)
    except OSError:
        raise Refused(f"The portal's disk has no room for another {-(-size // MB):,} MB.") from None


def _status(data: DataSet) -> Status:
    if not data.is_uploaded:
        return Status(data, note=f"At {data.path} on the site." if data.path else "Generated on the site.")
    row = DataFile.objects.filter(sha256=data.sha256).first() or DataFile(sha256=data.sha256)
    received = row.received
    if row.is_stored:
        copies = DataCopy.objects.filter(sha256=data.sha256).select_related("site").order_by("site__name")
        return Status(data, "ready", received, received, "", [_on_site(copy, received) for copy in copies])
    if not received:
        return Status(data, "failed" if row.error else "missing", None, 0, row.error or "Not uploaded yet.")
    if received == row.size:
        return Status(data, "verifying", row.size, received, "Its checksum is being verified.")
    return Status(data, "partial", row.size, received, f"{data_copies.share(received, row.size)} uploaded.")


def _on_site(copy: DataCopy, size: int) -> OnSite:
    site: Site = copy.site
    if copy.placed_at:
        return OnSite(site.name, "placed", size, f"Placed on {site}.")
    if copy.is_unwanted:
        return OnSite(site.name, "removing", 0, f"Being removed from {site}. {copy.error}".strip())
    if not copy.due_at:
        return OnSite(site.name, "waiting", copy.sent, f"It is sent to {site} when a run needs it.")
    trouble = data_copies.why_paused(site) or copy.error
    note = f"Sending to {site}: {data_copies.share(copy.sent, size)}. {trouble}"
    return OnSite(site.name, "sending", copy.sent, note.strip())


def _current_versions() -> QuerySet[ProblemVersion]:
    """The versions with data sets that are in use, the newest, being validated or being rejudged with."""
    same_problem = {"problem": OuterRef("problem")}
    newer = ProblemVersion.objects.filter(**same_problem, number__gt=OuterRef("number"))
    rejudges = Rejudge.objects.filter(
        **same_problem, package_file=OuterRef("package_file"), state=Rejudge.State.OPEN
    )
    validations = Validation.objects.filter(version=OuterRef("pk"), held=False, has_passed=False)
    return ProblemVersion.objects.exclude(data_checksums=[]).filter(
        Q(package_file=F("problem__package_file")) | ~Exists(newer) | Exists(rejudges) | Exists(validations)
    )


def _retire(row: DataFile) -> None:
    """An earlier version's file is kept for a while, since the new version may be a mistake."""
    named = ProblemVersion.objects.exclude(data_checksums=[]).values_list("data_checksums", flat=True)
    if not row.unneeded_since:
        row.store(unneeded_since=timezone.now())
    assert row.unneeded_since
    if timezone.now() - row.unneeded_since > SPARE_FOR or not any(row.sha256 in one for one in named):
        row.draft.unlink(missing_ok=True)
        row.path.unlink(missing_ok=True)
        audit.record(None, "data.removed", row.sha256)
        row.delete()


def _stays(copy: DataCopy, problems: list[Problem]) -> bool:
    """`problems` are those that need its data set."""
    idle = timezone.now() - copy.wanted_at
    if idle < STARTING:
        return True
    here = [problem for problem in problems if problem.event.sites.filter(pk=copy.site_id).exists()]
    if any(problem.site_id == copy.site_id and not problem.event.has_ended for problem in here):
        return True
    if here and idle < SPARE_FOR and not copy.site.teardowns.filter(requested_at__gt=copy.wanted_at).exists():
        return True
    return any(data_copies.is_used_by(copy, job) for job in copy.site.jobs.filter(state__in=Job.UNFINISHED))
