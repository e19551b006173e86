from django.http import HttpRequest
from ninja import Router, Schema
from ninja.errors import HttpError

from accounts.errors import Refused
from accounts.people.permissions import person_of
from portal.api.bodies import Body
from portal.api.common import ORGANISERS, find_event
from portal.contest.judging import placements
from portal.contest.organising import site_choice

router = Router(tags=["contest"])


class SiteChoice(Body):
    problem: str
    sites: list[str]
    event: str | None = None


class ChosenSites(Schema):
    sites: list[str]
    rejudge: int | None


@router.put("/problem-sites", response=ChosenSites, auth=ORGANISERS)
def choose_problem_sites(request: HttpRequest, choice: SiteChoice, event: str | None = None) -> ChosenSites:
    """Choose the sites across which a problem is timed. With a `rejudge`, they change when it is applied."""
    person = person_of(request)
    found = find_event(choice.event or event)
    problem = found.problems.filter(name=choice.problem).first()
    if problem is None:
        raise HttpError(404, "This event has no such problem.")
    known = {site.name: site for site in found.sites.all()}
    if not known.keys() >= set(choice.sites):
        raise Refused(f"Choose among this event's sites: {', '.join(known) or 'it has none'}.")
    rejudge = site_choice.choose(problem, [known[name] for name in choice.sites], person)
    names = [site.name for site in placements.current(problem)]
    return ChosenSites(sites=names, rejudge=rejudge.pk if rejudge else None)
