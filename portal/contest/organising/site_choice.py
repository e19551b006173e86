"""The organiser's choice of the sites across which a problem is timed."""

from collections.abc import Sequence

from django.db import transaction

from accounts.core import audit, work
from accounts.errors import Refused
from accounts.models import Person
from portal.contest.judging import placements, rejudging
from portal.contest.models import Judging, Problem, Rejudge
from portal.contest.organising import problems
from portal.contest.rules import locks
from testbed.jobs import support
from testbed.models import Site


@transaction.atomic
def choose(problem: Problem, sites: Sequence[Site], actor: Person) -> Rejudge | None:
    """The first site leads. If entries were timed elsewhere, return the rejudge that applies the choice."""
    locks.lock(problem)
    count, before = placements.to_choose(problem), placements.current(problem)
    if count == 1:
        raise Refused(f"“{problem}” is timed on one site.")
    if len(sites) != count or len(set(sites)) != count:
        raise Refused(f"“{problem}” needs {count} different sites.")
    usable = set(problem.event.sites.contactable())
    if unusable := [site.name for site in sites if site not in usable]:
        raise Refused(f"{unusable[0]} is not one of this event's connected sites.")
    for site in sites:
        support.require(site, problem.package.job_shape, among=usable)
    if rejudge := placements.stranded_rejudge(problem):
        rejudge.site = sites[0]
        rejudge.save(update_fields=["site"])
    elif list(sites) == before:
        return None
    elif before and problem.submissions.exists():
        rejudge = rejudging.begin(problem, actor, site=sites[0])
    else:
        problem.site = sites[0]
        problem.save(update_fields=["site"])
        work.schedule_now(Judging.objects.filter(submission__problem=problem))
    placement = problem.placements.create(rejudge=rejudge)
    for site in sites:
        placement.places.create(site=site)
    version = problem.versions.get(package_file=problem.package_file)
    if version.needs_validation:
        problems.validate(version, sites[0], actor)
    names = ", ".join(site.name for site in sites)
    audit.record(actor, "problem.sites_chosen", f"{problem.name}: {names}", event=problem.event)
    return rejudge
