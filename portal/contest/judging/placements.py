"""Where a problem that spans sites is timed."""

import dataclasses
from collections.abc import Sequence

from django.db.models import Q

from portal.contest.formats.problems.packages import Package
from portal.contest.models import Problem, Rejudge, Submission
from testbed.formats.job_specs import EntrySpec
from testbed.models import Site
from testbed.schedulers.shapes import Shape


@dataclasses.dataclass(frozen=True)
class Layout:
    """Where one run of some entries goes."""

    sites: list[Site]
    shape: Shape
    entries: list[EntrySpec]


def layout(
    package: Package, entries: Sequence[Submission], leader: Site, rejudge: Rejudge | None = None
) -> Layout | None:
    """None until the organiser has chosen the sites."""
    count, specs = package.manifest.shape.sites, [EntrySpec(label=str(entry.pk)) for entry in entries]
    if count == 1:
        return Layout([leader], package.job_shape, specs)
    if not entries:  # Validation needs only one node of one site.
        return Layout([leader], Shape(gpus=package.job_shape.gpus), specs)
    chosen = sites(entries[0].problem, leader, count, rejudge)
    return Layout(chosen, package.job_shape, specs) if chosen else None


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
