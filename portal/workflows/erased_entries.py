"""The contest's side of erasure: a team's files and words go with its last member, and its results stay."""

import contextlib
import mimetypes
from collections.abc import Sequence
from datetime import timedelta
from pathlib import PurePosixPath
from typing import Any

from django.apps import apps
from django.db import models, transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from accounts.models import Event, Person, Team
from portal.contest.formats.entries import reader, single_source, sources
from portal.contest.models import BoardRules, Submission, storage
from portal.contest.models.remeasuring import Rejudge, Runoff
from testbed.bookings import admission
from testbed.models import Job, Run

ERASED_TEXT = {"title": "Erased entry", "abstract": "Erased at its authors' request."}
KEPT_FEEDBACK = ("verdict", "failure")  # These have nothing that a program printed.
WAIT_FOR_RESULTS = timedelta(days=30)  # Bounded, since an organiser may never publish them.


def upload_fields(model: type[models.Model]) -> list[tuple[str, str]]:
    """The fields that hold an upload's name and its digest, in pairs."""
    names = {field.name for field in model._meta.concrete_fields}
    prefixes = (name.removesuffix("sha256") for name in sorted(names) if name.endswith("sha256"))
    return [
        (name, f"{prefix}sha256")
        for prefix in prefixes
        for name in (f"{prefix}name", f"{prefix}file_name")
        if name in names
    ]


def are_being_measured(teams: QuerySet[Team]) -> bool:
    """A job that is under way would bring the build log back, and a queued job would find no entry."""
    busy = (
        Q(verdict="", judging__held=False)
        | Q(runoff_entries__runoff__state=Runoff.State.RUNNING)
        | Q(rejudged__rejudge__state=Rejudge.State.OPEN)
    )
    return Submission.objects.filter(busy, team__in=teams).exists()


def awaiting_results(person: Person) -> list[Event]:
    """The events whose final may yet need an entry that would go with this person."""
    now = timezone.now()
    teams = Team.objects.filter(
        registrations__person=person, event__ends_at__range=(now - WAIT_FOR_RESULTS, now)
    )
    return [
        team.event
        for team in teams
        if not team.registrations.filter(person__erased_at=None).exclude(person=person).exists()
        and team.submissions.exclude(seconds=None).exists()
        and not BoardRules.of(team.event).published_at
    ]


def forget_job_logs(team: Team) -> None:
    """By their party, since no row leads to the job of an entry that was then measured again."""
    _blank_logs(Job.objects.filter(party=admission.party(team.pk)))


def forget_file_names(owned: Sequence[QuerySet[Any]]) -> None:
    """Done at each member's erasure. `owned` is every row that leads to the team.

    No rule knows all the ways in which people name a file after themselves, so every name goes.
    """
    for rows in owned:
        for name, digest in upload_fields(rows.model):
            for key, old, content in rows.exclude(**{digest: ""}).values_list("pk", name, digest):
                rows.model._base_manager.filter(pk=key).update(**{name: _plain_name(key, old, content)})
        _blank_logs(rows)
        for field in rows.model._meta.concrete_fields:
            if field.related_model is Run:
                _blank_logs(Job.objects.filter(run__in=rows.values(field.name)))
        if rows.model is Submission:  # Each team keeps its own copy of its log.
            _blank_logs(_runoff_jobs(rows))


def _runoff_jobs(entries: QuerySet[Submission]) -> QuerySet[Job]:
    """By what each was asked to build, since a disqualified team's entry is taken out of its runoff."""
    labels = {str(key) for key in entries.values_list("pk", flat=True)}
    parties = [runoff.party for runoff in Runoff.objects.filter(problem__in=entries.values("problem"))]
    asked = Job.objects.filter(party__in=parties).values_list("pk", "spec__entries")
    keys = [key for key, built in asked if any(one["label"] in labels for one in built or ())]
    return Job.objects.filter(pk__in=keys)


def _plain_name(key: int, old: str, digest: str) -> str:
    """A name under which the same program is built. For Java, that may be a class's name."""
    stem, kind = f"upload{key}", _kind_of(old)
    if ".java" in kind.lower():
        with (
            contextlib.suppress(FileNotFoundError, reader.ArchiveError),
            storage.path(digest).open("rb") as file,
        ):
            stem = single_source.java_stem_in_place_of(old, file, stem)
    return stem + kind


def _kind_of(file_name: str) -> str:
    """The suffixes that say how the file is built or opened, such as .tar.gz, and not .smith."""
    inner, last = ["", "", *PurePosixPath(f"x{file_name.strip()}").suffixes][-2:]
    if not (sources.is_code(f"x{last}") or any(mimetypes.guess_type(f"x{last}"))):
        return ""
    return inner + last if inner.lower() == ".tar" or sources.is_code(f"x{inner}") else last


def erase_content(owned: Sequence[QuerySet[Any]]) -> None:
    """Done when a team's last member is erased."""
    digests: set[str] = set()
    for rows in owned:
        fields = rows.model._meta.concrete_fields
        digests |= _replace_uploads(rows)
        rows.update(**{f.name: ERASED_TEXT[f.name] for f in fields if f.name in ERASED_TEXT})
    transaction.on_commit(lambda: delete_unused(digests))


def _replace_uploads(rows: QuerySet[Any]) -> set[str]:
    """A note takes each file's place, so that every page and export still finds one."""
    replaced = set()
    for name, digest in upload_fields(rows.model):
        for key, old in rows.exclude(**{digest: ""}).values_list("pk", digest):
            file_name, note = "erased.txt", f"Upload {key} was erased at its authors' request."
            if rows.model is Submission:  # An unreadable entry would hold up a whole final or rejudge.
                file_name, note = "erased.c", f'#error "{note}"'
            rows.model._base_manager.filter(pk=key).update(
                **{name: file_name, digest: storage.store(f"{note}\n".encode())}
            )
            replaced.add(old)
    return replaced


def _blank_logs(rows: QuerySet[Any]) -> None:
    """A compiler's messages quote the source, and its command names the file. So may feedback."""
    for field in rows.model._meta.concrete_fields:
        if field.name == "build_log":
            rows.update(build_log="")
        elif isinstance(field, models.JSONField):
            for key, value in rows.values_list("pk", field.name):
                if (blanked := _without_logs(value)) != value:
                    rows.model._base_manager.filter(pk=key).update(**{field.name: blanked})


def _without_logs(value: Any) -> Any:
    if isinstance(value, dict):
        blanked = ("log", "command") if isinstance(value.get("log"), str) else ()  # A case may be called log.
        if isinstance(feedback := value.get("feedback"), dict):
            value = value | {"feedback": {key: feedback[key] for key in KEPT_FEEDBACK if key in feedback}}
        return {key: "" if key in blanked else _without_logs(one) for key, one in value.items()}
    return [_without_logs(one) for one in value] if isinstance(value, list) else value


def delete_unused(digests: set[str]) -> None:
    """Files are stored by content, so another team or a problem may have the same one."""
    for model in apps.get_app_config("contest").get_models():
        for field in model._meta.concrete_fields:
            if field.name.endswith(("sha256", "package_file")):
                used = model._base_manager.filter(**{f"{field.name}__in": digests})
                digests = digests - set(used.values_list(field.name, flat=True))
    for digest in digests:
        storage.path(digest).unlink(missing_ok=True)
