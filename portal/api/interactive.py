from django.http import HttpRequest
from ninja import Router, Schema
from ninja.errors import HttpError

from accounts.permissions import person_of
from portal.api.bodies import Body
from portal.api.common import find_event
from portal.contest.audiences import Audience
from testbed import downloads, logins
from testbed.interactive import policy
from testbed.models import Site
from testbed.reservations import admission
from testbed.views.access import managed_site

router = Router(tags=["sites"])


class Terms(Schema):
    place: str
    minutes: int
    process_cap: int | None = None


class NewTerms(Body):
    place: str
    minutes: int = 60
    process_cap: int | None = None


class Workplace(Schema):
    """All that `shell`, `build` and `debug` need."""

    name: str
    terms: Terms
    ssh_config: str
    known_hosts: str
    account: str
    nodes: list[str]
    scheduler: str
    queue: str
    project: str
    qos: str
    reservation: str
    reservation_minutes: int | None = None  # What is left of the team's booking, if the reservation is that.
    python: str
    preamble: str
    flags: dict[str, list[str]]
    mpi: bool


@router.get("me/sites/{name}/interactive", response=Workplace)
def workplace(
    request: HttpRequest, name: str, event: str | None = None, problem: str | None = None
) -> Workplace:
    person, found = person_of(request), find_event(event)
    sites = {site.name: site for site in logins.sites_of(found)}
    if name not in sites:
        raise HttpError(404, f"The event has no site called {name}. It has: {', '.join(sites) or 'none'}.")
    site = sites[name]
    login = logins.on_site(site, [person.pk], found)[person.pk]
    if not login.can_log_in:
        raise HttpError(403, f"You have no open account on {site}. {login.message}".strip())
    problems = sorted(Audience.of(person, found).problems(), key=lambda one: not one.is_open)
    manifest = next((one.package.manifest for one in problems if problem in (None, one.name)), None)
    if problem and manifest is None:
        raise HttpError(404, f"The event has no problem called {problem}.")
    team = found.registrations.filter(person=person).values_list("team", flat=True).first()
    party = f"team:{team}" if team else ""
    is_ours = not site.is_judge_only  # Elsewhere, people have projects of their own.
    reservation = admission.reservation_for(site, party, nodes=1, wall_seconds=60)
    is_booked = reservation != admission.reservation_for(site, "")
    return Workplace(
        name=site.name,
        terms=terms_of(site),
        ssh_config=downloads.ssh_config([login], None),
        known_hosts=downloads.known_hosts([login]),
        account=login.account,
        nodes=site.node_names,
        scheduler=site.scheduler,
        queue=site.queue,
        project=site.project if is_ours else "",
        qos=site.qos if is_ours else "",
        reservation=reservation,
        reservation_minutes=int(admission.seconds_booked(site, party, nodes=1) // 60) if is_booked else None,
        python=site.python,
        preamble=site.preamble,
        flags=manifest["build"] if manifest else {},
        mpi=bool(manifest and manifest["shape"]["type"] == "mpi"),
    )


@router.get("sites/{name}/interactive", response=Terms)
def interactive_policy(request: HttpRequest, name: str) -> Terms:
    return terms_of(managed_site(request, name))


@router.put("sites/{name}/interactive", response=Terms)
def set_interactive_policy(request: HttpRequest, name: str, terms: NewTerms) -> Terms:
    """Replace the policy. `place` is anywhere, front_end or scheduler."""
    site = managed_site(request, name)
    policy.change(site, person_of(request), place=terms.place, minutes=terms.minutes, cap=terms.process_cap)
    return terms_of(site)


def terms_of(site: Site) -> Terms:
    return Terms.from_orm(policy.of(site))
