"""The free routine's deadlines, and receiving its entries."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from django.core.files.uploadedfile import UploadedFile
from django.db import transaction
from django.db.models import F, Sum

from accounts import audit
from accounts.errors import Refused
from accounts.models import Event, Person, Team
from portal.contest import entrants, storage
from portal.contest.figures import image_type
from portal.contest.models import FreeEntry, FreeFile, FreeRoutine
from portal.contest.phases import spell
from portal.serving import arrivals

MB = 1024 * 1024
MAX_FILE_MB = 50
MAX_FIGURE_MB = 10
MAX_FIGURES = 12
MAX_KEPT_MB = 2000  # One team's uploads, the earlier ones included.


def lock_unpublished(event: Event) -> FreeRoutine:
    """Take turns with other changes to this free routine, and with its publication."""
    FreeRoutine.objects.get_or_create(event=event)
    FreeRoutine.objects.filter(event=event).update(published_at=F("published_at"))
    routine = FreeRoutine.of(event)
    if routine.published_at:
        raise Refused("The free routine is published. It can change only if the organiser withdraws it.")
    return routine


@transaction.atomic
def set_deadlines(
    event: Event, actor: Person, *, proposal_deadline: datetime | None, entry_deadline: datetime | None
) -> None:
    routine = lock_unpublished(event)
    routine.proposal_deadline, routine.entry_deadline = proposal_deadline, entry_deadline
    if min(proposal_deadline or routine.closes_at, routine.closes_at) <= event.starts_at:
        raise Refused(f"A deadline has to be after the event's start, {spell(event.starts_at, event)}.")
    if proposal_deadline and proposal_deadline > routine.closes_at:
        raise Refused(
            f"Proposals can't be due after entries, which close on {spell(routine.closes_at, event)}."
        )
    routine.save()
    proposals, entries = (
        when.isoformat() if when else "none" for when in (proposal_deadline, entry_deadline)
    )
    audit.record(
        actor, "free_routine.deadlines_set", f"proposals {proposals}, entries {entries}", event=event
    )


def entry_of(person: Person, event: Event) -> FreeEntry | None:
    return FreeEntry.objects.filter(team__event=event, team__registrations__person=person).first()


def obstacle(person: Person | None, event: Event) -> str:
    """Why `person` can't enter just now, or nothing."""
    try:
        require_open(entrants.approved_team(person, event), FreeRoutine.of(event), arrivals.moment())
    except Refused as refusal:
        return str(refusal)
    return ""


def takes_proposals(routine: FreeRoutine, at: datetime) -> bool:
    return routine.proposal_deadline is None or at < routine.proposal_deadline


def submit(
    person: Person,
    event: Event,
    title: str,
    abstract: str,
    *,
    proposal: "UploadedFile[Any] | None" = None,
    report: "UploadedFile[Any] | None" = None,
    code: "UploadedFile[Any] | None" = None,
    figures: "Sequence[UploadedFile[Any]]" = (),
) -> FreeEntry:
    """Create or update the team's entry. A file left out stays, and a figure replaces one of its name."""
    received_at, team = arrivals.moment(), entrants.approved_team(person, event)
    require_open(team, FreeRoutine.of(event), received_at, with_proposal=bool(proposal))
    documents = {FreeFile.Kind.PROPOSAL: proposal, FreeFile.Kind.REPORT: report, FreeFile.Kind.CODE: code}
    uploads = [(kind, upload) for kind, upload in documents.items() if upload]
    uploads += [(FreeFile.Kind.FIGURE, upload) for upload in figures]
    kept = FreeFile.objects.filter(entry__team=team).aggregate(size=Sum("size"))["size"] or 0
    if uploads and kept + sum(upload.size or 0 for _, upload in uploads) > MAX_KEPT_MB * MB:
        raise Refused(
            f"Your team's uploads, with the earlier ones, would pass the limit of {MAX_KEPT_MB} MB."
        )
    files = [_store(kind, upload, received_at) for kind, upload in uploads]
    with transaction.atomic():
        require_open(team, lock_unpublished(event), received_at, with_proposal=bool(proposal))
        entrants.fix(team, person)
        entry, _ = FreeEntry.objects.get_or_create(
            team=team,
            defaults={
                "title": title,
                "abstract": abstract,
                "proposed_at": received_at,
                "changed_at": received_at,
            },
        )
        if (entry.title, entry.abstract) != (title, abstract):
            entry.earlier_abstracts.create(
                title=entry.title, abstract=entry.abstract, replaced_at=received_at
            )
            entry.title, entry.abstract, entry.changed_at = title, abstract, received_at
        for file in files:
            _attach(entry, file)
        if entry.files.filter(kind=FreeFile.Kind.FIGURE, is_current=True).count() > MAX_FIGURES:
            raise Refused(f"An entry can have {MAX_FIGURES} figures. Take some out first.")
        entry.has_report = entry.has_report or bool(report)
        entry.save()
    return entry


@transaction.atomic
def take_out(person: Person, figure: FreeFile) -> None:
    now, event = arrivals.moment(), figure.entry.team.event
    team = entrants.approved_team(person, event)
    if figure.entry.team != team or figure.kind != FreeFile.Kind.FIGURE:
        raise Refused("Only your own team's figures can be taken out.")
    require_open(team, lock_unpublished(event), now)
    if FreeFile.objects.filter(pk=figure.pk, is_current=True).update(is_current=False):
        FreeEntry.objects.filter(pk=figure.entry_id).update(changed_at=now)


def require_open(team: Team, routine: FreeRoutine, at: datetime, *, with_proposal: bool = False) -> None:
    event = routine.event
    if routine.published_at:
        raise Refused("The free routine is published, so it takes no more entries.")
    if at < event.starts_at:
        raise Refused(f"{event} hasn't started yet.")
    if at >= routine.closes_at:
        raise Refused(f"The free routine closed on {spell(routine.closes_at, event)}.")
    if routine.proposal_deadline and not takes_proposals(routine, at):
        closed = f"Proposals closed on {spell(routine.proposal_deadline, event)}"
        if not FreeEntry.objects.filter(team=team).exists():
            raise Refused(f"{closed}, and your team had sent none.")
        if with_proposal:
            raise Refused(f"{closed}. Nothing was saved: send the rest again without the proposal.")


def _store(kind: FreeFile.Kind, upload: "UploadedFile[Any]", received_at: datetime) -> FreeFile:
    name, is_figure = storage.display_name(upload.name or ""), kind == FreeFile.Kind.FIGURE
    limit = MAX_FIGURE_MB if is_figure else MAX_FILE_MB
    if (upload.size or 0) > limit * MB:
        raise Refused(f"{name} is larger than the limit of {limit} MB.")
    content = upload.read()
    return FreeFile(
        kind=kind,
        name=name,
        sha256=storage.store(content),
        size=len(content),
        image_type=image_type(content) if is_figure else "",
        received_at=received_at,
    )


def _attach(entry: FreeEntry, file: FreeFile) -> None:
    replaced = entry.files.filter(kind=file.kind, is_current=True)
    if file.kind == FreeFile.Kind.FIGURE:
        replaced = replaced.filter(name=file.name)
    if not replaced.filter(sha256=file.sha256, name=file.name).exists():
        replaced.update(is_current=False)
        file.entry, entry.changed_at = entry, file.received_at
        file.save()
