"""Where a problem's entries run: across the sites that the organiser chose, or in their shapes of a pool."""

import dataclasses
from collections.abc import Sequence

from django.db.models import Q

from portal.contest.formats import entry_shapes
from portal.contest.formats.entry_shapes import EntryShape, Share
from portal.contest.formats.problems.manifests import Manifest
from portal.contest.formats.problems.packages import Package
from portal.contest.models import Problem, Rejudge, Submission
from portal.contest.models.placements import Placement
from testbed.formats.job_specs import EntrySpec, JudgeSpec
from testbed.models import Run, Site
from testbed.schedulers.shapes import Shape

Offers = dict[Site, int]  # The nodes at each site, in the order of the sites.


@dataclasses.dataclass(frozen=True)
class Layout:
    """Where one run of some entries goes."""

    sites: list[Site]
    shape: Shape
    entries: list[EntrySpec]
    nodes: Sequence[int] = ()  # As a run's request has them.


def layout(
    package: Package, entries: Sequence[Submission], leader: Site, rejudge: Rejudge | None = None
) -> Layout | None:
    """None until the organiser has chosen the sites. The entries have one shape."""
    manifest, specs = package.manifest, [EntrySpec(label=str(entry.pk)) for entry in entries]
    if not manifest.shape.has_peers:
        return Layout([leader], package.job_shape, specs)
    if not entries:  # Validation needs only one node of one site.
        return Layout([leader], Shape(gpus=package.job_shape.gpus), specs)
    offered = offers(entries[0].problem, manifest, leader, rejudge)
    if not manifest.shape.pool:
        return Layout(list(offered), package.job_shape, specs) if offered else None
    shapes = [entry_shapes.fitted(entry.asked, shares(offered), manifest) for entry in entries]
    (taken,), sites = {shape.shares for shape in shapes}, {site.pk: site for site in offered}
    return Layout(
        [sites[share.key] for share in taken],
        package.job_shape,
        [EntrySpec(label=spec.label, deal=shape.deal) for spec, shape in zip(specs, shapes, strict=True)],
        [share.nodes for share in taken],
    )


def shapes_in(run: Run, spec: JudgeSpec) -> dict[str, EntryShape]:
    """The shape that each entry had in a run of a problem with a pool, by its label."""
    jobs = run.jobs.values_list("site", "site__name", "node_count")
    taken = tuple(Share(*job) for job in jobs)
    return {entry.label: EntryShape(taken, entry.deal) for entry in spec.entries}


def in_effect(problem: Problem, rejudge: Rejudge | None = None) -> Placement | None:
    counts = Q(rejudge=None) | Q(rejudge__state=Rejudge.State.APPLIED) | Q(rejudge=rejudge)
    return problem.placements.filter(counts).first()


def offers(
    problem: Problem, manifest: Manifest, leader: Site | None, rejudge: Rejudge | None = None
) -> Offers:
    """A board that moves to another `leader` keeps its other sites.

    Until the organiser has chosen, a pool is one node of the leader, and any other problem has no sites.
    """
    if leader is None or not manifest.shape.has_peers:
        return {}
    placement = in_effect(problem, rejudge)
    places = placement.places.select_related("site__health") if placement else []
    chosen = {place.site: place.nodes for place in places}
    if not manifest.shape.pool:
        count, others = manifest.shape.sites, [site for site in chosen if site != leader]
        sites = [leader, *others[1 - count :]] if len(others) >= count - 1 else []
        return dict.fromkeys(sites, manifest.shape.nodes)
    first = chosen.pop(leader if leader in chosen else next(iter(chosen), leader), 1)
    return {site: min(nodes, manifest.shape.nodes) for site, nodes in ({leader: first} | chosen).items()}


def offered(problem: Problem) -> Offers:
    return offers(problem, problem.package.manifest, problem.site)


def current(problem: Problem) -> list[Site]:
    return list(offered(problem))


def shares(offered: Offers) -> list[Share]:
    return [Share(site.pk, site.name, nodes) for site, nodes in offered.items()]


def stranded_rejudge(problem: Problem) -> Rejudge | None:
    """An open rejudge to a package that needs more sites than have been chosen."""
    for rejudge in problem.rejudges.filter(state=Rejudge.State.OPEN, placement=None):
        manifest = Problem(package_file=rejudge.package_file).package.manifest
        is_fixed = manifest.shape.has_peers and not manifest.shape.pool
        if (
            rejudge.changes_package
            and is_fixed
            and not offers(problem, manifest, rejudge.site or problem.site)
        ):
            return rejudge
    return None


def to_choose(problem: Problem) -> Manifest:
    """The manifest that a choice of sites is for."""
    return Problem(package_file=(stranded_rejudge(problem) or problem).package_file).package.manifest
