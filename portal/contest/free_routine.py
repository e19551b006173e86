"""The free routine: entries, the jury's scores and the board."""

from typing import Any

from django.core.files.uploadedfile import UploadedFile
from django.db import transaction
from django.db.models import Avg, Count
from django.utils import timezone

from accounts import audit
from accounts.errors import Refused
from accounts.models import Event, Person
from portal.contest import entrants, storage
from portal.contest.models import FreeEntry


def submit(
    person: Person, event: Event, title: str, abstract: str, **files: "UploadedFile[Any] | None"
) -> FreeEntry:
    """Create or update the team's entry. `files` are `report` and `code`; one left out stays as it was."""
    team = entrants.team_of(person, event)
    fields: dict[str, Any] = {"title": title, "abstract": abstract, "received_at": timezone.now()}
    for kind, upload in files.items():
        if upload:
            fields[f"{kind}_sha256"] = storage.store(upload.read())
            fields[f"{kind}_name"] = storage.display_name(upload.name or "")
    return FreeEntry.objects.update_or_create(team=team, defaults=fields)[0]


@transaction.atomic
def score(juror: Person, entry: FreeEntry, points: int, feedback: str) -> None:
    if entry.team.registrations.filter(person=juror).exists():
        raise Refused("You can't score your own team.")
    entry.scores.update_or_create(juror=juror, defaults={"points": points, "feedback": feedback})
    audit.record(juror, "jury.scored", f"Free entry {entry.pk}", event=entry.team.event)


def board(event: Event) -> list[tuple[int, Any]]:
    """Scored entries with their ranks, by the jurors' mean."""
    entries = FreeEntry.objects.filter(team__event=event).select_related("team")
    scored = entries.annotate(mean=Avg("scores__points"), jurors=Count("scores")).filter(jurors__gt=0)
    ordered = list(scored.order_by("-mean", "pk"))
    means = [entry.mean for entry in ordered]
    return [(means.index(entry.mean) + 1, entry) for entry in ordered]
