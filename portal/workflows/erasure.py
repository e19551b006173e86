"""Erasing a person after their events, with their results kept anonymously.

Rows are found by their relations. A row that cascades from the person is theirs, and is deleted. A row that
protects the person is a record: it stays, pointing at a nameless person, with its text scrubbed.
"""

import contextlib
import time
from collections.abc import Iterator
from typing import Any

from django.conf import settings
from django.contrib.auth import SESSION_KEY
from django.contrib.sessions.models import Session
from django.db import models, transaction
from django.db.models import F, Q, QuerySet
from django.utils import timezone

from accounts.core import access, audit, compacting, mail, relations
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
from accounts.people import addresses, scrubbing, teams
from accounts.people.scrubbing import Scrub
from portal.contest.rules import locks
from portal.workflows import erased_accounts, erased_entries, erased_mentions, erased_practice
from portal.workflows.erased_names import Aliases
from testbed.models import SiteAccount

State = Registration.State
LARGEST_COUNTER_BYTES = 512


def why_cannot_erase(person: Person) -> list[str]:
    taking_part = person.registrations.filter(state__in=[State.APPROVED, State.SUSPENDED]).values("event")
    helping = Q(pk__in=person.juried_events.all()) | Q(pk__in=person.assisted_events.all())
    events = Event.objects.filter(Q(pk__in=taking_part) | helping)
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


def erase(person: Person, actor: Person) -> None:
    _require_erasable(person)
    aliases = Aliases(person)
    # These searches read every table, so they take no lock. They must run while the names are still known.
    began = time.time() - 1  # Files' times lag the clock.
    erased_mentions.forget(aliases.logins)
    scrubbing.forget_mail(person.email, aliases.scrub_mail)
    _erase(person, actor, aliases, began)
    forget_account_names()


def _require_erasable(person: Person) -> None:
    person.refresh_from_db()
    if reasons := ["This person has been erased already."] if person.erased_at else why_cannot_erase(person):
        raise Refused(" ".join(reasons))


@transaction.atomic
def _erase(person: Person, actor: Person, aliases: Aliases, began: float) -> None:
    for event in Event.objects.order_by("pk"):
        locks.lock_all(event.locked())  # First, or a change to entries could deadlock with this.
    Installation.locked()
    _require_erasable(person)
    me, address = Person.objects.filter(pk=person.pk), person.email

    _delete_invitations(person)
    addresses.revoke_credentials(person)
    person.administered_sites.clear()
    person.registrations.update(affiliation="", student_id="", cluster_user="", reason="")
    person.registrations.filter(state=State.PENDING).update(state=State.REFUSED)
    me.update(
        name=f"Erased person {person.pk}",
        email=f"{person.pk}@{mail.ERASED_DOMAIN}",
        is_active=False,
        last_login=None,
        erased_at=timezone.now(),
    )
    erased_practice.erase(person)
    _erase_from_teams(person, aliases)
    _erase_questions(person, aliases)
    for relation, rows in relations.pointing_at(me):
        if relation.on_delete is models.CASCADE and not rows.model._meta.auto_created:
            with contextlib.suppress(models.ProtectedError, models.RestrictedError):
                rows.delete()
        _scrub_text(rows, aliases.scrub)
    _end_sessions(person)
    erased_accounts.ask_sites_to_delete(person, actor)
    audit.record(actor, "person.erased", person=person)
    access.changed()
    scrubbing.forget_mail(address, aliases.scrub_mail, saved_since=began)
    compacting.request()
    transaction.on_commit(_drop_cached_archives)
    person.refresh_from_db()


def forget_account_names() -> None:
    for person in Person.objects.filter(erased_at__isnull=False, former_names__isnull=False).distinct():
        _finish(person)
    if people := list(
        Person.objects.filter(erased_at__isnull=False, site_accounts=None).exclude(account_stem="")
    ):
        erased_accounts.forget_names(people)
    compacting.compact_if_requested()


def _finish(person: Person) -> None:
    """Complete an erasure by an earlier release. The upgrade recorded the names that it left behind."""
    aliases = Aliases(person)
    scrubbing.forget_mail("", aliases.scrub_mail)
    with transaction.atomic():
        _erase_from_teams(person, aliases)
        person.former_names.all().delete()
        compacting.request()
    _drop_cached_archives()


def _drop_cached_archives() -> None:
    """Cached archives name teams. The cache's small files count wrong passwords, and have to stay."""
    for path in (settings.DATA_DIR / "cache").glob("*.djcache"):
        with contextlib.suppress(FileNotFoundError):
            if path.stat().st_size > LARGEST_COUNTER_BYTES:
                path.unlink()


def _delete_invitations(person: Person) -> None:
    invitations = Invitation.objects.filter(email=person.email)
    to_teams = TeamInvitation.objects.filter(email=person.email)
    if not addresses.is_verified(person):  # Open invitations belong to the address's real owner.
        now = timezone.now()
        spent = Q(role=Role.PARTICIPANT) | ~Q(pk__in=Invitation.objects.open())
        invitations = invitations.filter(spent, event__ends_at__lte=now)
        to_teams = to_teams.filter(team__event__ends_at__lte=now)
    invitations.delete()
    to_teams.delete()


def _erase_questions(person: Person, aliases: Aliases) -> None:
    """An answer to everyone is part of the rules, so it stays, with the question as others read it."""
    person.questions.filter(public_text="").delete()
    person.questions.update(text=F("public_text"))
    _scrub_text(person.questions.all(), aliases.scrub_reply)


def _erase_from_teams(person: Person, aliases: Aliases) -> None:
    # A team that they left empty stays if it holds something, such as an extension.
    empty = Team.objects.filter(event__in=person.registrations.values("event"), registrations=None)
    left = [team for team in empty.filter(is_sample=False) if aliases.scrub(team.name) != team.name]
    for team in [*Team.objects.filter(pk__in=person.registrations.values("team")), *left]:
        is_last = not team.registrations.filter(person__erased_at=None).exists()
        if aliases.takes_name_of(team):
            rostered = team.event.invitations.filter(team_name=team.name)
            team.name = teams.free_name(team.event, f"Team {team.pk}", team)
            team.save(update_fields=["name"])
            rostered.update(team_name=team.name)
        owned = list(_rows_under(Team.objects.filter(pk=team.pk)))
        erased_entries.forget_file_names(owned)
        erased_entries.forget_job_logs(team)
        if is_last:
            team.invitations.all().delete()
            erased_entries.erase_content(owned)
        for rows in owned:
            _scrub_text(rows, aliases.scrub)


def _rows_under(rows: QuerySet[Any], above: tuple[type, ...] = ()) -> Iterator[QuerySet[Any]]:
    """The rows that point at `rows`, then the rows that point at those, and so on."""
    for _, below in relations.pointing_at(rows):
        if below.model not in above and below.exists():
            yield below
            yield from _rows_under(below, (*above, below.model))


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
    """A session contains the address that was typed at login."""
    theirs = [
        row.pk for row in Session.objects.iterator() if row.get_decoded().get(SESSION_KEY) == str(person.pk)
    ]
    Session.objects.filter(pk__in=theirs).delete()
