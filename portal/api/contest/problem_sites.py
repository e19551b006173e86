from typing import Annotated, Any

from django.forms import model_to_dict
from django.http import HttpRequest
from django.utils import timezone
from ninja import Router, Schema
from ninja.errors import HttpError
from pydantic import Field

from accounts.errors import Refused
from accounts.people.permissions import person_of
from portal.api.bodies import Body
from portal.api.common import ORGANISERS, Output, find_event
from portal.contest.judging import placements, pools
from portal.contest.models.placements import NodeHourQuota
from portal.contest.organising import site_choice
from portal.contest.rules import node_hours, phases
from portal.contest.rules.visibility import readable_problem

router = Router(tags=["contest"])
Hours = Annotated[float | None, Field(ge=node_hours.LEAST_HOURS, le=node_hours.MOST_HOURS)]
QUOTAS = ("node_hours", "daily_node_hours")


class SiteChoice(Body):
    """Only a pool has `nodes`, a number for each site, and quotas. A quota that is left out stays."""

    problem: str
    sites: list[str]
    nodes: list[int] | None = None
    node_hours: Hours = None
    daily_node_hours: Hours = None
    event: str | None = None


class ChosenSites(Schema):
    sites: list[str]
    nodes: list[int]
    rejudge: int | None


class PoolSite(Output):
    site: str
    nodes: int
    cpus: int | None  # That a rank gets.
    cpu: str | None
    private: bool | None


class Pool(Output):
    sites: list[PoolSite]  # Empty if the problem has no pool.
    most_sites: int  # That one entry may take.
    node_hours: float | None
    daily_node_hours: float | None
    node_hours_left: float | None  # For the caller's team, while it can send entries.
    node_hours_left_today: float | None


@router.put("/problem-sites", response=ChosenSites, auth=ORGANISERS)
def choose_problem_sites(request: HttpRequest, choice: SiteChoice, event: str | None = None) -> ChosenSites:
    """Choose a problem's sites, or its pool. With a `rejudge`, they change when it is applied."""
    person = person_of(request)
    found = find_event(choice.event or event)
    problem = found.problems.filter(name=choice.problem).first()
    if problem is None:
        raise HttpError(404, "This event has no such problem.")
    known = {site.name: site for site in found.sites.all()}
    if not known.keys() >= set(choice.sites):
        raise Refused(f"Choose among this event's sites: {', '.join(known) or 'it has none'}.")
    hours = {name: value for name, value in choice.given().items() if name in QUOTAS}
    sites = [known[name] for name in choice.sites]
    rejudge = site_choice.choose(problem, sites, person, nodes=choice.nodes, hours=hours)
    offered = placements.offered(problem)
    return ChosenSites(
        sites=[site.name for site in offered],
        nodes=list(offered.values()),
        rejudge=rejudge.pk if rejudge else None,
    )


@router.get("/problems/{name}/pool", response=Pool)
def get_pool(request: HttpRequest, name: str, event: str | None = None) -> dict[str, Any]:
    """What an entry may take, and the quotas of node-hours."""
    person = person_of(request)
    problem = readable_problem(person, find_event(event), name)
    shape, left = problem.package.manifest.shape, node_hours.Left()
    if window := phases.admission(person, problem)[0]:
        team = problem.event.registrations.get(person=person).team
        left = node_hours.left(problem, team, window, timezone.now())
    return model_to_dict(NodeHourQuota.of(problem), QUOTAS) | {
        "sites": pools.of(problem) if shape.pool else [],
        "most_sites": shape.sites,
        "node_hours_left": left.in_all,
        "node_hours_left_today": left.today,
    }
