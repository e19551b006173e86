"""Where a problem that spans sites is timed."""

from django.db.models import Q

from portal.contest.models import Problem, Rejudge
from testbed.models import Site


def sites(problem: Problem, leader: Site | None, count: int, rejudge: Rejudge | None = None) -> list[Site]:
    """`count` sites in the order of their ranks, or none until the organiser has chosen that many.

    A board that moves to another `leader` keeps its other sites.
    """
    in_effect = Q(rejudge=None) | Q(rejudge__state=Rejudge.State.APPLIED) | Q(rejudge=rejudge)
    placement = problem.placements.filter(in_effect).first()
    if placement is None or leader is None:
        return []
    others = [place.site for place in placement.places.select_related("site") if place.site != leader]
    return [leader, *others[1 - count :]] if len(others) >= count - 1 else []


def current(problem: Problem) -> list[Site]:
    count = problem.package.manifest.shape.sites
    return sites(problem, problem.site, count) if count > 1 else []


def stranded_rejudge(problem: Problem) -> Rejudge | None:
    """An open rejudge to a package that needs more sites than have been chosen."""
    for rejudge in problem.rejudges.filter(state=Rejudge.State.OPEN, placement=None):
        count = Problem(package_file=rejudge.package_file).package.manifest.shape.sites
        if rejudge.changes_package and count > 1 and not sites(problem, rejudge.site or problem.site, count):
            return rejudge
    return None


def to_choose(problem: Problem) -> int:
    rejudge = stranded_rejudge(problem)
    return Problem(package_file=(rejudge or problem).package_file).package.manifest.shape.sites
