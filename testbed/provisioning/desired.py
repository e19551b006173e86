"""The accounts that a site should have, as the agent wants to hear it."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Collection
from datetime import datetime
from typing import Any

from django.db.models import QuerySet
from django.utils import timezone

from accounts import keyring
from accounts.models import Person, Registration, SshKey
from testbed.models import Site

Wish = dict[str, Any]  # An account in the agent's request, less its name.
CLOSED: Wish = {"state": "suspended", "keys": [], "subjects": []}


def entitled(site: Site) -> QuerySet[Person]:
    """Those with an approved registration for one of the site's events, while its access window is open."""
    now = timezone.now()
    registrations = Registration.objects.filter(
        state=Registration.State.APPROVED,
        event__sites=site,
        event__starts_at__lte=now,
        event__ends_at__gt=now,
    )
    return Person.objects.filter(is_active=True, pk__in=registrations.values("person"))


def wishes(site: Site, people: QuerySet[Person]) -> dict[int, Wish]:
    """An active account for each of these people, by their id."""
    keys, subjects = defaultdict(list), defaultdict(list)
    for person, line in SshKey.objects.filter(person__in=people).values_list("person", "line"):
        keys[person].append(line)
    rows = keyring.mappable_subjects(people, site.events.all()).values_list("person", "dn", "dn_openssl1")
    for person, dn, dn_openssl1 in rows:
        subjects[person].append({"dn": dn, "dn_openssl1": dn_openssl1})
    return {
        person: {"state": "active", "keys": keys[person], "subjects": subjects[person]}
        for person in people.values_list("pk", flat=True)
    }


def next_change(site: Site) -> datetime | None:
    """When an access window next opens or closes."""
    now = timezone.now()
    edges = [edge for window in site.events.values_list("starts_at", "ends_at") for edge in window]
    return min((edge for edge in edges if edge > now), default=None)


def digest(wanted: Wish | Collection[Wish]) -> str:
    return hashlib.sha256(json.dumps(wanted).encode()).hexdigest()
