"""The accounts that a site should have, as the agent wants to hear it."""

import dataclasses
import hashlib
import json
from datetime import datetime
from typing import Any

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from accounts import keyring
from accounts.models import Person, Registration, SshKey
from testbed.interactive import policy as interactive
from testbed.models import Provisioning, Site, SiteSuspension

Wish = dict[str, Any]  # An account in the agent's request, less its name.
CLOSED: Wish = {"state": "suspended", "keys": [], "subjects": []}


@dataclasses.dataclass(frozen=True)
class Desired:
    accounts: list[Wish]  # With their names.
    digests: dict[str, str]  # Of each wish, by account name.
    closures: list[int]  # Those that this carries out.
    process_cap: int | None = None

    @property
    def fields(self) -> dict[str, Any]:
        """For `plan` and `apply`. An agent that can't set a cap would refuse the field."""
        return {"accounts": self.accounts} | ({"process_cap": self.process_cap} if self.process_cap else {})

    @property
    def digest(self) -> str:
        whole = [self.digests, self.process_cap] if self.process_cap else self.digests
        return hashlib.sha256(json.dumps(whole).encode()).hexdigest()


def entitled(site: Site) -> QuerySet[Person]:
    """Those approved for one of the site's events, while its access window is open, and not kept off it."""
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


def wishes(site: Site, people: QuerySet[Person]) -> dict[int, Wish]:
    """An active account for each of these people, by their id."""
    found: dict[int, Wish] = {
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


def state(status: Provisioning) -> Desired:
    """For every account that has a name."""
    site = status.site
    closures = list(site.closures.filter(reopened_at=None).values_list("pk", flat=True))
    active = {} if closures else wishes(site, entitled(site))
    wanted = dict.fromkeys(status.disowned, CLOSED)
    for name, person in site.accounts.order_by("pk").values_list("name", "person"):
        wanted[name] = active.get(person, CLOSED)
    return Desired(
        [{"name": name, **wish} for name, wish in wanted.items()],
        {name: digest(wish) for name, wish in wanted.items()},
        closures,
        interactive.process_cap(site) if status.policy.get("max_process_cap") else None,
    )


def lacks_process_cap(status: Provisioning) -> bool:
    """Whether a cap is wanted that the agent, when last asked, couldn't or wouldn't set."""
    return not status.policy.get("max_process_cap") and bool(interactive.process_cap(status.site))


def next_change(site: Site) -> datetime | None:
    """When an access window next opens or closes."""
    now = timezone.now()
    edges = [edge for window in site.events.values_list("starts_at", "ends_at") for edge in window]
    return min((edge for edge in edges if edge > now), default=None)


def digest(wish: Wish) -> str:
    # Keys and subjects are single lines. This is several times faster than JSON, which shows at 3,000 people.
    lines = [wish["state"], *wish["keys"], *(subject["dn"] for subject in wish["subjects"])]
    return hashlib.sha256("\n".join(lines).encode()).hexdigest()
