"""Everything that the portal holds about one person, as a zip file."""

import dataclasses
import json
import tempfile
import zipfile
from typing import IO, Any

from django.core.serializers.json import DjangoJSONEncoder
from django.db import models
from django.db.models import QuerySet
from django.http import FileResponse
from django.utils.cache import add_never_cache_headers

from accounts.core import relations
from accounts.models import Event, Invitation, Person, Team, TeamInvitation
from accounts.people import addresses
from portal.contest.free import reports
from portal.contest.models import FreeEntry, FreeFile, JuryScore, Submission, storage
from portal.contest.models.reports import Report
from portal.workflows import erased_practice
from portal.workflows.erased_entries import upload_fields
from testbed.models.bookings import Booking, Reservation

FORMAT = 1
SECRETS = {"password", "secret_hash", "nonce", "fault"}  # A site's fault can name a hidden data set's path.
# Other JSON can hold a second factor's secret or a hidden input's seed.
SHOWN_JSON = {
    "extra_data",
    "lms_ids",
    "times",
    "selftest_steps",
    "processes",
    "arguments",
    "environment",
    "measured",
    "other_sites",
    "site_nodes",
    "deal",
    "asked_shape",
    "profile",
}
ABOUT_OTHERS = {"invited_by"}


def download(person: Person) -> FileResponse:
    file = tempfile.TemporaryFile()  # noqa: SIM115  The response closes it.
    write(person, file)
    file.seek(0)
    response = FileResponse(file, as_attachment=True, filename="my-gridchallenge-data.zip")
    add_never_cache_headers(response)
    return response


def write(person: Person, file: IO[bytes]) -> None:
    me, teams = Person.objects.filter(pk=person.pk), Team.objects.filter(registrations__person=person)
    free_entries = FreeEntry.objects.filter(team__in=teams)
    practice_runs, entries = erased_practice.runs_of(person), Submission.objects.filter(team__in=teams)
    handed_in = Report.objects.filter(team__in=teams)
    of_teams = [
        practice_runs,
        entries,
        Booking.objects.filter(team__in=teams),
        Reservation.objects.filter(booking__team__in=teams),
        free_entries,
        *(rows for _, rows in relations.pointing_at(free_entries) if rows.model is not JuryScore),
        handed_in,
        FreeFile.objects.filter(report__in=handed_in),
    ]
    own = [rows for relation, rows in relations.pointing_at(me) if relation.field.name not in ABOUT_OTHERS]
    found = [me, *own, teams, *of_teams]
    if addresses.is_verified(person):
        found += [model.objects.filter(email=person.email) for model in (Invitation, TeamInvitation)]
    tables: dict[str, dict[int, dict[str, Any]]] = {}
    for rows in found:
        for row in _values(rows):
            tables.setdefault(rows.model._meta.label_lower, {})[row["id"]] = row
    data = {
        "format": FORMAT,
        "events": dict(Event.objects.values_list("pk", "name")),
        "tables": {name: list(rows.values()) for name, rows in sorted(tables.items())},
    }
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("data.json", _json(data))
        for rows in of_teams:
            for fields in upload_fields(rows.model):
                for key, name, digest in rows.values_list("pk", *fields):
                    path = f"files/{rows.model._meta.model_name}-{key}-{storage.display_name(name)}"
                    archive.write(storage.path(digest), path)
        for field, name in (("output_sha256", "output.txt"), ("tasks_sha256", "tasks.jsonl")):
            for key, digest in practice_runs.exclude(**{field: ""}).values_list("pk", field):
                archive.write(storage.path(digest), f"files/practicerun-{key}/{name}")
        for entry in entries.only("report").iterator(20):
            if entry.feedback:
                archive.writestr(f"files/submission-{entry.pk}/feedback.txt", entry.feedback.text)
        for report in handed_in:
            if result := reports.result(report):
                archive.writestr(f"files/report-{report.pk}/marks.json", _json(dataclasses.asdict(result)))


def _json(data: dict[str, Any]) -> str:
    return json.dumps(data, cls=DjangoJSONEncoder, ensure_ascii=False, indent=1)


def _values(rows: QuerySet[Any]) -> QuerySet[Any, dict[str, Any]]:
    names = [
        field.attname
        for field in rows.model._meta.concrete_fields
        if field.name not in SECRETS and (field.name in SHOWN_JSON or not isinstance(field, models.JSONField))
    ]
    return rows.values(*names)
