"""Erasing a person after their events, with their results kept anonymously.

Rows are found by their relations. One that cascades from the person is theirs, and is deleted. One that
protects the person is a record: it stays, pointing at a nameless person, with its text scrubbed.
"""

import contextlib
import itertools
from collections.abc import Iterator
from typing import Any

from celery import shared_task
from django.contrib.auth import SESSION_KEY
from django.contrib.sessions.models import Session
from django.db import models, transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from accounts import access, addresses, audit, mail, relations, scrubbing, teams
from accounts.errors import Refused
from accounts.models import (
    AuditEntry,
    Event,
    Installation,
    Invitation,
    Person,
    Registration,
    Role,
    Team,
    TeamInvitation,
)
from accounts.scrubbing import Scrub
from portal.workflows import erased_accounts, erased_entries, erased_practice
from testbed.models import SiteAccount

State = Registration.State


def obstacles(person: Person) -> list[str]:
    taking_part = person.registrations.filter(state__in=[State.APPROVED, State.SUSPENDED]).values("event")
    events = Event.objects.filter(Q(pk__in=taking_part) | Q(pk__in=person.juried_events.values("pk")))
    found = [f"{event} has to end first." for event in events.filter(ends_at__gt=timezone.now())]
    for event in erased_entries.awaiting_results(person):
        last_day = (event.ends_at + erased_entries.WAIT_FOR_RESULTS).astimezone(event.zone)
        found.append(
            f"The final of {event} may still need an entry that would be erased too. "
            f"Try again when its results are published, or after {last_day:%-d %b %Y}."
        )
    if person.is_organiser:
        found.append("An organiser can't be erased. Remove the role first, on the Roles page.")
    if erased_entries.are_being_measured(Team.objects.filter(registrations__person=person)):
        found.append("An entry is still being judged or measured. Try again when that has finished.")
    if erased_practice.runs_of(person).filter(finished_at=None).exists():
        found.append("A practice run has not ended. Cancel it, or try again when it has.")
    return found


@transaction.atomic
def erase(person: Person, actor: Person) -> None:
    for event in Event.objects.order_by("pk"):
        event.locked()
    Installation.locked()
    person.refresh_from_db()
    if reasons := ["This person has been erased already."] if person.erased_at else obstacles(person):
        raise Refused(" ".join(reasons))
    me, address = Person.objects.filter(pk=person.pk), person.email
    numbers = person.registrations.values_list("student_id", "cluster_user")
    scrub = scrubbing.scrubber([person.name, address, person.account_stem, *itertools.chain(*numbers)])

    _delete_invitations(person)
    addresses.shut_out(person)
    person.administered_sites.clear()
    person.registrations.update(affiliation="", student_id="", cluster_user="", reason="")
    person.registrations.filter(state=State.PENDING).update(state=State.REFUSED)
    me.update(
        name=f"Erased person {person.pk}",
        email=f"{person.pk}@{mail.NOWHERE}",
        is_active=False,
        last_login=None,
        erased_at=timezone.now(),
    )
    erased_practice.erase(person)
    _erase_from_teams(person, scrub)
    for relation, rows in relations.pointing_at(me):
        if relation.on_delete is models.CASCADE and not rows.model._meta.auto_created:
            with contextlib.suppress(models.ProtectedError, models.RestrictedError):
                rows.delete()
        _scrub_text(rows, scrub)
    _end_sessions(person)
    erased_accounts.ask_sites_to_delete(person, actor)
    audit.record(actor, "person.erased", person=person)
    access.changed()
    scrubbing.forget_mail(address, scrub)
    person.refresh_from_db()
    forget_account_names()


@shared_task(name="portal.forget_account_names")
def forget_account_names() -> None:
    for person in Person.objects.filter(erased_at__isnull=False, site_accounts=None).exclude(account_stem=""):
        erased_accounts.forget_names(person)


def _delete_invitations(person: Person) -> None:
    invitations = Invitation.objects.filter(email=person.email)
    to_teams = TeamInvitation.objects.filter(email=person.email)
    if not addresses.is_verified(person):  # Those that can still be used are for whoever has the address.
        now = timezone.now()
        spent = Q(role=Role.PARTICIPANT) | ~Q(pk__in=Invitation.objects.open())
        invitations = invitations.filter(spent, event__ends_at__lte=now)
        to_teams = to_teams.filter(team__event__ends_at__lte=now)
    invitations.delete()
    to_teams.delete()


def _erase_from_teams(person: Person, scrub: Scrub) -> None:
    # A team that they left empty stays if it holds something, such as an extension.
    empty = Team.objects.filter(event__in=person.registrations.values("event"), registrations=None)
    left = [team for team in empty.filter(is_sample=False) if scrub(team.name) != team.name]
    for team in [*Team.objects.filter(pk__in=person.registrations.values("team")), *left]:
        is_last = not team.registrations.filter(person__erased_at=None).exists()
        if is_last or scrub(team.name) != team.name:
            team.name = teams.free_name(team.event, f"Team {team.pk}", team)
            team.save(update_fields=["name"])
        held = list(_held_by(Team.objects.filter(pk=team.pk)))
        if is_last:
            team.invitations.all().delete()
            erased_entries.erase_content(held)
        for rows in held:
            _scrub_text(rows, scrub)


def _held_by(rows: QuerySet[Any], above: tuple[type, ...] = ()) -> Iterator[QuerySet[Any]]:
    """The rows that point at these, and so on downwards."""
    for _, below in relations.pointing_at(rows):
        if below.model not in above and below.exists():
            yield below
            yield from _held_by(below, (*above, below.model))


def _scrub_text(rows: QuerySet[Any], scrub: Scrub) -> None:
    """Only free text: a person called "Java" or "Accepted" mustn't change a language or a verdict."""
    if rows.model in (AuditEntry, SiteAccount):
        return
    for field in rows.model._meta.concrete_fields:
        is_label = isinstance(field, models.CharField) and field.name.endswith(("name", "title", "reason"))
        if (is_label or isinstance(field, models.TextField)) and field.name != "accepted_policy":
            for key, text in rows.values_list("pk", field.name):
                if text and scrub(text) != text:
                    rows.model._base_manager.filter(pk=key).update(
                        **{field.name: scrub(text)[: field.max_length]}
                    )


def _end_sessions(person: Person) -> None:
    """They hold the address that was typed at login."""
    theirs = [
        row.pk for row in Session.objects.iterator() if row.get_decoded().get(SESSION_KEY) == str(person.pk)
    ]
    Session.objects.filter(pk__in=theirs).delete()
