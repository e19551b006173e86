"""The accounts that a site should have, in the format of the agent's requests."""

import dataclasses
import hashlib
import json
from datetime import datetime
from typing import Any

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from accounts.credentials import keyring
from accounts.models import Person, Registration, SshKey
from testbed.models import Provisioning, Site, SiteSuspension
from testbed.provisioning import interactive_policy

DesiredAccount = dict[str, Any]  # An account in the agent's request, without its name.
CLOSED: DesiredAccount = {"state": "suspended", "keys": [], "subjects": []}


@dataclasses.dataclass(frozen=True)
class DesiredState:
    accounts: list[DesiredAccount]  # These include their names.
    digests: dict[str, str]  # Of each desired account, by its name.
    closures: list[int]  # The ids of the site closures that this state carries out.
    process_cap: int | None = None

    @property
    def fields(self) -> dict[str, Any]:
        """The fields of a `plan` or `apply` request."""
        return {"accounts": self.accounts, "process_cap": self.process_cap}

    @property
    def digest(self) -> str:
        return hashlib.sha256(json.dumps([self.digests, self.process_cap]).encode()).hexdigest()


def entitled(site: Site) -> QuerySet[Person]:
    """The people who are approved for one of the site's running events, and aren't suspended on the site."""
    registrations = _current_registrations().filter(event__sites=site)
    people = Person.objects.filter(pk__in=registrations.values("person"))
    return people.exclude(pk__in=site.suspensions.values("person"))


def holder_is_entitled() -> Q:
    """`entitled` as a condition on accounts, for asking about many sites at once."""
    person, site = OuterRef("person"), OuterRef("site")
    return Q(
        Exists(_current_registrations().filter(person=person, event__sites=site)),
        ~Exists(SiteSuspension.objects.filter(person=person, site=site)),
    )


def _current_registrations() -> QuerySet[Registration]:
    now = timezone.now()
    return Registration.objects.filter(
        state=Registration.State.APPROVED,
        person__is_active=True,
        event__starts_at__lte=now,
        event__ends_at__gt=now,
    )


def active_accounts(site: Site, people: QuerySet[Person]) -> dict[int, DesiredAccount]:
    """An active account for each of these people, by their id."""
    found: dict[int, DesiredAccount] = {
        person: {"state": "active", "keys": [], "subjects": []}
        for person in people.values_list("pk", flat=True)
    }
    for person, line in SshKey.objects.filter(person__in=people).order_by("pk").values_list("person", "line"):
        if person in found:
            found[person]["keys"].append(line)
    subjects = keyring.mappable_subjects(people, site.events.all()).order_by("pk")
    for person, dn, dn_openssl1 in subjects.values_list("person", "dn", "dn_openssl1"):
        if person in found:
            spelling = {} if dn_openssl1 == dn else {"dn_openssl1": dn_openssl1}
            found[person]["subjects"].append({"dn": dn, **spelling})
    return found


def state(status: Provisioning) -> DesiredState:
    """The desired state of every account that has been given a name."""
    site = status.site
    closures = list(site.closures.filter(reopened_at=None).values_list("pk", flat=True))
    active = {} if closures else active_accounts(site, entitled(site))
    wanted = dict.fromkeys(status.disowned, CLOSED)
    for name, person in site.accounts.order_by("pk").values_list("name", "person"):
        wanted[name] = active.get(person, CLOSED)
    return DesiredState(
        [{"name": name, **account} for name, account in wanted.items()],
        {name: digest(account) for name, account in wanted.items()},
        closures,
        interactive_policy.process_cap_of(site) if status.policy.get("max_process_cap") else None,
    )


def next_change(site: Site) -> datetime | None:
    """When an access window next opens or closes."""
    now = timezone.now()
    edges = [edge for window in site.events.values_list("starts_at", "ends_at") for edge in window]
    return min((edge for edge in edges if edge > now), default=None)


def digest(account: DesiredAccount) -> str:
    # Keys and subjects are single lines. This is several times faster than JSON, which shows at 3,000 people.
    lines = [account["state"], *account["keys"], *(subject["dn"] for subject in account["subjects"])]
    return hashlib.sha256("\n".join(lines).encode()).hexdigest()
