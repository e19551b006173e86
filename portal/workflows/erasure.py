"""Erasing a person after their events, with their results kept anonymously.

Rows are found by their relations. One that cascades from the person is theirs, and is deleted. One that
protects the person is a record: it stays, pointing at a nameless person, with its text scrubbed.
"""

import contextlib
import functools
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
    Team,
    TeamInvitation,
)
from accounts.scrubbing import Scrub
from portal.workflows import erased_entries
from testbed.models import Job, Provisioning, Site, SiteAccount
from testbed.provisioning import teardown

State = Registration.State
# These say how things are on a site now, so the portal can't work with them scrubbed.
LIVE_ON_SITES = (Job, Provisioning, SiteAccount)


def obstacles(person: Person) -> list[str]:
    taking_part = person.registrations.filter(state__in=[State.APPROVED, State.SUSPENDED]).values("event")
    events = Event.objects.filter(Q(pk__in=taking_part) | Q(pk__in=person.juried_events.values("pk")))
    found = [f"{event} has to end first." for event in events.filter(ends_at__gt=timezone.now())]
    if person.is_organiser:
        found.append("An organiser can't be erased. Remove the role first, on the Roles page.")
    if erased_entries.are_being_measured(Team.objects.filter(registrations__person=person)):
        found.append("An entry is still being judged or measured. Try again when that has finished.")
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

    if addresses.is_verified(person):  # Otherwise they are for whoever really has this address.
        for model in (Invitation, TeamInvitation):
            model.objects.filter(email=address).delete()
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
    _erase_from_teams(person, scrub)
    for relation, rows in relations.pointing_at(me):
        if relation.on_delete is models.CASCADE and not rows.model._meta.auto_created:
            with contextlib.suppress(models.ProtectedError, models.RestrictedError):
                rows.delete()
        _scrub_text(rows, scrub)
    _end_sessions(person)
    _ask_sites_to_delete(person, actor)
    audit.record(actor, "person.erased", person=person)
    access.changed()
    scrubbing.forget_mail(address, scrub)
    person.refresh_from_db()
    forget_account_names()


@shared_task(name="portal.forget_account_names")
def forget_account_names() -> None:
    """An account's name spells its owner's, but is needed until every site has deleted the account."""
    for person in Person.objects.filter(erased_at__isnull=False, site_accounts=None).exclude(account_stem=""):
        prefixes = {status.policy.get("prefix") for status in Provisioning.objects.all()}
        for name in (prefix + person.account_stem for prefix in prefixes if prefix):
            for _, rows in relations.pointing_at(Site.objects.all()):
                if rows.model not in LIVE_ON_SITES and rows.model is not Site:
                    _scrub_account_name(rows, name)
        Person.objects.filter(pk=person.pk).update(account_stem="")


def _erase_from_teams(person: Person, scrub: Scrub) -> None:
    for team in Team.objects.filter(pk__in=person.registrations.values("team")):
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


def _scrub_account_name(rows: QuerySet[Any], name: str) -> None:
    scrub = functools.partial(_scrub_value, scrubbing.scrubber([name]))
    for field in rows.model._meta.concrete_fields:
        if isinstance(field, models.CharField | models.TextField | models.JSONField):
            for key, value in rows.filter(**{f"{field.name}__icontains": name}).values_list("pk", field.name):
                rows.model._base_manager.filter(pk=key).update(**{field.name: scrub(value)})


def _scrub_value(scrub: Scrub, value: Any) -> Any:
    if isinstance(value, dict):
        return {scrub(key): _scrub_value(scrub, one) for key, one in value.items()}
    if isinstance(value, list):
        return [_scrub_value(scrub, one) for one in value]
    return scrub(value) if isinstance(value, str) else value


def _end_sessions(person: Person) -> None:
    """They hold the address that was typed at login."""
    theirs = [
        row.pk for row in Session.objects.iterator() if row.get_decoded().get(SESSION_KEY) == str(person.pk)
    ]
    Session.objects.filter(pk__in=theirs).delete()


def _ask_sites_to_delete(person: Person, actor: Person) -> None:
    person.site_accounts.filter(uid=None, state=SiteAccount.State.CONFLICT).delete()  # Never made.
    for account in person.site_accounts.select_related("site__provisioning"):
        teardown.request(account.site, [account.name], actor)
