"""A problem's data sets: listing, uploading in pieces, and downloading."""

from typing import Any, Literal

from django.http import HttpRequest, HttpResponseBase
from ninja import File, Router, UploadedFile

from accounts.core.downloads import LongDownload
from accounts.people.permissions import person_of, visitor
from portal.api.common import ANYONE, FILE, ORGANISERS, Output, at, find_event
from portal.contest.organising import data_sets
from portal.contest.rules.visibility import readable_problem

router = Router(tags=["problems"])


class DataOnSite(Output):
    site: str
    state: Literal["waiting", "sending", "placed", "removing"]
    sent_bytes: int
    note: str


class DataSetStatus(Output):
    """Only organisers get the last four fields filled in. An upload goes on from `received_bytes`."""

    name: str = at("data.name")
    sha256: str = at("data.sha256")
    size_mb: int = at("data.size_mb")
    public: bool = at("data.public")
    source: Literal["upload", "generator", "path"]
    state: Literal["missing", "partial", "verifying", "failed", "ready"]
    size_bytes: int | None
    received_bytes: int | None
    note: str
    sites: list[DataOnSite]


class DataSetList(Output):
    data_sets: list[DataSetStatus]


@router.get("problems/{name}/data", response=DataSetList, auth=ANYONE)
def list_data_sets(request: HttpRequest, name: str, event: str | None = None) -> dict[str, Any]:
    """The public data sets. Organisers get all of them, also those of a version that is not in use yet."""
    person = visitor(request)
    problem = readable_problem(person, find_event(event), name)
    is_organiser = person and person.is_organiser
    return {"data_sets": data_sets.statuses(problem) if is_organiser else data_sets.public(problem)}


@router.get("problems/{name}/data/{data_set}", openapi_extra=FILE)
def download_data_set(
    request: HttpRequest, name: str, data_set: str, sha256: str = "", event: str | None = None
) -> HttpResponseBase:
    """`Range: bytes=N-` resumes a download. `sha256` chooses among versions' data sets of one name."""
    person = person_of(request)
    file = data_sets.to_download(person, readable_problem(person, find_event(event), name), data_set, sha256)
    return LongDownload(request, file.path, data_set, file.sha256)


@router.post("problems/{name}/data/{data_set}", response=DataSetStatus, auth=ORGANISERS)
def upload_data_set(
    request: HttpRequest,
    name: str,
    data_set: str,
    file: File[UploadedFile],
    offset: int = 0,
    size: int | None = None,
    sha256: str = "",
    event: str | None = None,
) -> data_sets.Status:
    """Send the whole file, or the piece at `offset` of a file of `size` bytes. It is verified once whole."""
    person = person_of(request)
    problem = readable_problem(person, find_event(event), name)
    data = data_sets.find(data_sets.of(problem), data_set, sha256)
    return data_sets.receive(problem, data, file, person, offset=offset, size=size)
