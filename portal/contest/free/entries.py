"""The free routine's deadlines, and receiving its entries."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from django.core.files.uploadedfile import UploadedFile
from django.db import transaction
from django.utils import timezone

from accounts.core import audit
from accounts.errors import Refused
from accounts.models import Event, Person, Team
from accounts.people.permissions import registration_of
from portal.contest.free.images import image_type
from portal.contest.models import FreeEntry, FreeFile, FreeRoutine, storage
from portal.contest.rules import allowances, entrants
from portal.contest.rules.phases import format_time

MB = 1024 * 1024
MAX_FILE_MB = 50
MAX_FIGURE_MB = 10
MAX_FIGURES = 12
MAX_REWRITES = 1000  # Every earlier title and abstract is kept, so their number has a limit.


def lock_unpublished(event: Event) -> FreeRoutine:
    """Lock the free routine's row until the transaction ends, and refuse if its results are published."""
    routine, _ = FreeRoutine.objects.select_for_update(no_key=True).get_or_create(event=event)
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
        raise Refused(f"A deadline has to be after the event's start, {format_time(event.starts_at, event)}.")
    if proposal_deadline and proposal_deadline > routine.closes_at:
        raise Refused(
            f"Proposals can't be due after entries, which close on {format_time(routine.closes_at, event)}."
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


def as_seen_by(person: Person | None, event: Event) -> FreeRoutine:
    """The free routine, with any extension of `person`'s team applied to its deadlines."""
    registration = registration_of(person, event)
    return FreeRoutine.of(event).for_team(registration.team if registration else None)


def why_cannot_submit(person: Person | None, event: Event) -> str:
    """Why `person` can't enter just now, or nothing."""
    try:
        require_open(entrants.approved_team(person, event), FreeRoutine.of(event), timezone.now())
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
    received_at: datetime | None = None,
) -> FreeEntry:
    """Create or update the team's entry. An omitted file stays, and a figure replaces its namesake."""
    received_at, team = received_at or timezone.now(), entrants.approved_team(person, event)
    require_open(team, FreeRoutine.of(event), received_at, with_proposal=bool(proposal))
    documents = {FreeFile.Kind.PROPOSAL: proposal, FreeFile.Kind.REPORT: report, FreeFile.Kind.CODE: code}
    uploads = [(kind, upload) for kind, upload in documents.items() if upload]
    uploads += [(FreeFile.Kind.FIGURE, upload) for upload in figures]
    contents = [storage.Incoming.of(upload) for _, upload in uploads]
    files = [
        new_file(kind, upload.name or "", content, received_at)
        for (kind, upload), content in zip(uploads, contents, strict=True)
    ]
    _require_room(team, title, abstract, files, contents)  # Before the files take any disk.
    for content in contents:
        content.store()
    with transaction.atomic():
        require_open(team, lock_unpublished(event), received_at, with_proposal=bool(proposal))
        entrants.freeze_members(team, person)
        _require_room(team, title, abstract, files, contents)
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
        entry.has_report = entry.has_report or bool(report)
        entry.save()
    return entry


@transaction.atomic
def take_out(person: Person, figure: FreeFile, received_at: datetime) -> None:
    event = figure.team.event
    team = entrants.approved_team(person, event)
    if figure.team != team or figure.kind != FreeFile.Kind.FIGURE:
        raise Refused("Only your own team's figures can be taken out.")
    require_open(team, lock_unpublished(event), received_at)
    if FreeFile.objects.filter(pk=figure.pk, is_current=True).update(is_current=False):
        FreeEntry.objects.filter(team=team).update(changed_at=received_at)


def require_open(team: Team, routine: FreeRoutine, at: datetime, *, with_proposal: bool = False) -> None:
    event, routine = routine.event, routine.for_team(team)
    if routine.published_at:
        raise Refused("The free routine is published, so it takes no more entries.")
    if at < event.starts_at:
        raise Refused(f"{event} hasn't started yet.")
    if at >= routine.closes_at:
        raise Refused(f"The free routine closed on {format_time(routine.closes_at, event)}.")
    if routine.proposal_deadline and not takes_proposals(routine, at):
        closed = f"Proposals closed on {format_time(routine.proposal_deadline, event)}"
        if not FreeEntry.objects.filter(team=team).exists():
            raise Refused(f"{closed}, and your team had sent none.")
        if with_proposal:
            raise Refused(f"{closed}. Nothing was saved: send the rest again without the proposal.")


def new_file(kind: FreeFile.Kind, name: str, content: storage.Incoming, received_at: datetime) -> FreeFile:
    name, is_figure = storage.display_name(name), kind == FreeFile.Kind.FIGURE
    limit = MAX_FIGURE_MB if is_figure else MAX_FILE_MB
    if content.size > limit * MB:
        raise Refused(f"{name} is larger than the limit of {limit} MB.")
    return FreeFile(
        kind=kind,
        name=name,
        sha256=content.sha256,
        size=content.size,
        image_type=image_type(content.file) if is_figure else "",
        received_at=received_at,
    )


def _require_room(
    team: Team, title: str, abstract: str, files: Sequence[FreeFile], contents: Sequence[storage.Incoming]
) -> None:
    shown = FreeFile.objects.filter(entry__team=team, kind=FreeFile.Kind.FIGURE, is_current=True)
    if len({file.name for file in [*shown, *files] if file.kind == FreeFile.Kind.FIGURE}) > MAX_FIGURES:
        raise Refused(f"An entry can have {MAX_FIGURES} figures. Take some out first.")
    rewritten = FreeEntry.objects.filter(team=team).exclude(title=title, abstract=abstract).first()
    if rewritten and rewritten.earlier_abstracts.count() >= MAX_REWRITES:
        raise Refused(
            f"The title and abstract have been rewritten {MAX_REWRITES:,} times, which is the limit."
        )
    allowances.require_for_free_routine(team, *contents)


def _attach(entry: FreeEntry, file: FreeFile) -> None:
    replaced = entry.files.filter(kind=file.kind, is_current=True)
    if file.kind == FreeFile.Kind.FIGURE:
        replaced = replaced.filter(name=file.name)
    if not replaced.filter(sha256=file.sha256, name=file.name).exists():
        replaced.update(is_current=False)
        file.entry, entry.changed_at = entry, file.received_at
        file.save()
