"""Creating and changing an event touches people, sites and problems."""

from datetime import datetime

from django.db import transaction

from accounts.core import access, audit
from accounts.credentials import certificate_policy
from accounts.errors import Refused
from accounts.models import Event, Person
from accounts.models.credentials import CertificateSettings
from portal.contest.formats.problems import packages
from portal.contest.free import rubrics
from portal.contest.models import FreeRoutine
from portal.contest.models.practice import PracticeRules
from portal.contest.organising import problems, site_choice
from portal.contest.rules import locks, points, schedule
from testbed.models import Site
from testbed.models.bookings import BookingRules

FIRST_PROBLEM = "objects"
# An event's fields that a clone takes over, unchanged or moved in time. A test fails on any field that
# it doesn't know, so that no secret is copied by accident.
CLONED_FIELDS = (
    "description",
    "use_policy",
    "time_zone",
    "uses_certificates",
    "max_participants",
    "max_team_size",
)
MOVED_FIELDS = ("starts_at", "ends_at", "registration_opens_at", "registration_closes_at")
ARCHIVED_FIELDS = {"name", "slug", "time_zone"}  # The results archive holds them.


@transaction.atomic
def create(event: Event, actor: Person | None) -> Event:
    """Save a new event, with every enabled site and the object-counting problem."""
    event.save()
    audit.record(actor, "event.created", event=event)
    event.sites.set(Site.objects.filter(enabled=True))
    rubrics.set_default(event)
    problems.add(event, packages.bundled()[FIRST_PROBLEM], actor)
    return event


@transaction.atomic
def change(event: Event, actor: Person) -> None:
    # Compared here and not by the form, to which the same clock time in a new zone is no change.
    before = Event.objects.get(pk=event.pk)
    names = [field.attname for field in Event._meta.concrete_fields]
    changed = [name for name in names if getattr(event, name) != getattr(before, name)]
    if ARCHIVED_FIELDS.intersection(changed):
        locks.require_unpublished(event)
    if {"starts_at", "ends_at"}.intersection(changed):
        locks.lock_all(event)
        schedule.require_inside(event, before)
    event.save()
    audit.record(actor, "event.changed", ", ".join(changed), event=event)
    access.changed()


@transaction.atomic
def clone(source: Event, actor: Person, *, name: str, slug: str, starts_at: datetime) -> Event:
    """A new event with the settings, sites, problems, points, rubrics and dates of `source`, but nobody."""
    # Within one zone, Python's arithmetic is on the wall clock: 09:00 stays 09:00 across summer time.
    shift = starts_at.astimezone(source.zone) - source.starts_at.astimezone(source.zone)

    def moved(when: datetime) -> datetime:
        return when.astimezone(source.zone) + shift

    event = Event(name=name, slug=slug, **{field: getattr(source, field) for field in CLONED_FIELDS})
    routine = FreeRoutine.of(source)
    try:
        for field in MOVED_FIELDS:
            setattr(event, field, (when := getattr(source, field)) and moved(when))
        event.save()
        schedule.copy(source, event, moved)
        FreeRoutine.objects.create(
            event=event,
            proposal_deadline=routine.proposal_deadline and moved(routine.proposal_deadline),
            entry_deadline=routine.entry_deadline and moved(routine.entry_deadline),
        )
    except OverflowError as error:
        raise Refused("That start is too far away. Check its year.") from error
    audit.record(actor, "event.created", f"as a clone of {source.slug}", event=event)
    event.sites.set(source.sites.all())
    for problem in source.problems.all():
        copied = problems.copy(problem, event, actor, moved)
        points.copy(problem, copied)
        site_choice.copy(problem, copied)
    rubrics.copy(source, event)
    limits: list[PracticeRules | BookingRules] = [
        *PracticeRules.objects.filter(event=source),
        *BookingRules.objects.filter(event=source),
    ]
    for rules in limits:
        rules.pk, rules.event = None, event
        rules.save(force_insert=True)
    _copy_certificate_policy(source, event, actor)
    return event


def _copy_certificate_policy(source: Event, event: Event, actor: Person) -> None:
    """An event that issues certificates gets a CA of its own."""
    for authority in source.trusted_authorities.all():
        authority.pk, authority.event = None, event
        authority.save(force_insert=True)
    policy = CertificateSettings.of(source)
    certificate_policy.configure(
        event, actor, requires_proof=policy.requires_proof, issues_certificates=policy.issues_certificates
    )
