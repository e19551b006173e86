"""Interactive use of a site: its terms, and what the commands need in order to work there."""

from django.http import HttpRequest
from ninja import Router
from ninja.errors import HttpError

from accounts.people.permissions import person_of
from portal.api.bodies import Body, fields_of, filled
from portal.api.common import Output, find_event
from portal.contest.rules.visibility import Audience
from testbed.bookings import admission
from testbed.models import Site
from testbed.provisioning import interactive_policy
from testbed.sites import downloads, readiness
from testbed.sites.permissions import managed_site
from testbed.sites.settings_forms import InteractivePolicyForm

router = Router(tags=["sites"])


@fields_of(InteractivePolicyForm)
class Terms(Output):
    pass


@fields_of(InteractivePolicyForm)
class NewTerms(Body):
    place: str


class Workplace(Output):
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
    sites = {site.name: site for site in readiness.sites_of(found)}
    if name not in sites:
        raise HttpError(404, f"The event has no site called {name}. It has: {', '.join(sites) or 'none'}.")
    site = sites[name]
    login = readiness.on_site(site, [person.pk], found)[person.pk]
    if not login.can_log_in:
        raise HttpError(403, f"You have no open account on {site}. {login.message}".strip())
    problems = sorted(Audience.of(person, found).problems(), key=lambda one: not one.is_open)
    manifest = next((one.package.manifest for one in problems if problem in (None, one.name)), None)
    if problem and manifest is None:
        raise HttpError(404, f"The event has no problem called {problem}.")
    team = found.registrations.filter(person=person).values_list("team", flat=True).first()
    party = admission.party(team) if team else ""
    is_ours = not site.is_judge_only  # Elsewhere, people have projects of their own.
    booked = admission.Bookings(site)
    reservation = booked.reservation(admission.Need(1, 60, party))
    is_booked = reservation != booked.reservation(admission.NOBODY)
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
        reservation_minutes=int(booked.seconds_booked(party, 1) // 60) if is_booked else None,
        python=site.python,
        preamble=site.preamble,
        flags=manifest.build.model_dump() if manifest else {},
        mpi=bool(manifest and manifest.shape.type == "mpi"),
    )


@router.get(
    "sites/{name}/interactive", response=Terms, operation_id="portal_api_interactive_interactive_policy"
)
def get_interactive_policy(request: HttpRequest, name: str) -> Terms:
    return terms_of(managed_site(request, name))


@router.put("sites/{name}/interactive", response=Terms)
def set_interactive_policy(request: HttpRequest, name: str, terms: NewTerms) -> Terms:
    """Replace the policy. `place` is anywhere, front_end or scheduler."""
    site = managed_site(request, name)
    given = filled(InteractivePolicyForm(), terms).cleaned_data
    interactive_policy.change(site, person_of(request), **given)
    return terms_of(site)


def terms_of(site: Site) -> Terms:
    return Terms.from_orm(interactive_policy.of(site))
