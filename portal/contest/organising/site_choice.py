"""The organiser's choice of the sites across which a problem is timed, or which its pool offers."""

from collections.abc import Mapping, Sequence

from django.db import transaction

from accounts.core import audit, work
from accounts.errors import Refused
from accounts.models import Person
from portal.contest.formats import entry_shapes
from portal.contest.formats.entry_shapes import EntryShape
from portal.contest.formats.problems.manifests import Manifest
from portal.contest.judging import placements, rejudging
from portal.contest.models import Judging, Problem, Rejudge, Runoff
from portal.contest.models.placements import NodeHourQuota
from portal.contest.organising import problems
from portal.contest.rules import locks, node_hours
from testbed.jobs import runs, support
from testbed.models import Site


@transaction.atomic
def choose(
    problem: Problem,
    sites: Sequence[Site],
    actor: Person,
    *,
    nodes: Sequence[int] | None = None,
    hours: Mapping[str, float | None] | None = None,
) -> Rejudge | None:
    """The first site leads. If entries were timed elsewhere, return the rejudge that applies the choice.

    Only a pool has `nodes`: how many an entry may take at each site. The default is one.
    Its quotas, in `hours`, change at once.
    """
    locks.lock(problem)
    manifest, before = placements.to_choose(problem), placements.offered(problem)
    wanted = _checked(problem, manifest, sites, nodes)
    node_hours.set_quota(problem, actor, **hours or {})
    if rejudge := placements.stranded_rejudge(problem):
        rejudge.site = sites[0]
        rejudge.save(update_fields=["site"])
    elif list(wanted.items()) == list(before.items()) and placements.in_effect(problem):
        return None
    elif before and _moves_entries(problem, before, wanted):
        rejudge = rejudging.begin(problem, actor, site=sites[0])
    else:
        if manifest.shape.pool:
            _require_no_remeasuring(problem)
        problem.site = sites[0]
        problem.save(update_fields=["site"])
        work.schedule_now(Judging.objects.filter(submission__problem=problem, submission__verdict=""))
    placement = problem.placements.create(rejudge=rejudge)
    for site, count in wanted.items():
        placement.places.create(site=site, nodes=count)
    version = problem.versions.get(package_file=problem.package_file)
    if version.needs_validation:
        problems.validate(version, sites[0], actor)
    names = ", ".join(
        f"{site}:{count}" if manifest.shape.pool else site.name for site, count in wanted.items()
    )
    audit.record(actor, "problem.sites_chosen", f"{problem.name}: {names}", event=problem.event)
    return rejudge


def copy(source: Problem, problem: Problem) -> None:
    """Give a cloned problem the quotas of `source`, and those of its sites that are still connected."""
    for quota in NodeHourQuota.objects.filter(problem=source):
        quota.pk, quota.problem = None, problem
        quota.save(force_insert=True)
    if problem.site and placements.in_effect(source):
        placement, usable = problem.placements.create(), set(problem.event.sites.contactable())
        for site, count in placements.offered(source).items():
            if site in usable:
                placement.places.create(site=site, nodes=count)


def _checked(
    problem: Problem, manifest: Manifest, sites: Sequence[Site], nodes: Sequence[int] | None
) -> placements.Offers:
    shape = manifest.shape
    if not shape.has_peers:
        raise Refused(f"“{problem}” is timed on one site.")
    if shape.pool:
        if not 1 <= len(set(sites)) == len(sites) <= runs.MAX_SITES:
            raise Refused(f"A pool has 1 to {runs.MAX_SITES} different sites.")
        if nodes is not None and len(nodes) != len(sites):
            raise Refused("Give a number of nodes for each site.")
    elif not len(set(sites)) == len(sites) == shape.sites:
        raise Refused(f"“{problem}” needs {shape.sites} different sites.")
    elif nodes is not None:
        raise Refused(f"“{problem}” has no pool, so its package sets the number of nodes.")
    usable = set(problem.event.sites.contactable())
    wanted = dict(zip(sites, nodes or [1 if shape.pool else shape.nodes] * len(sites), strict=True))
    for site, count in wanted.items():
        if site not in usable:
            raise Refused(f"{site} is not one of this event's connected sites.")
        if not 1 <= count <= shape.nodes:
            raise Refused(f"The package lets an entry take 1 to {shape.nodes} nodes of {site}, not {count}.")
        support.require(site, runs.of_peers(manifest.job_shape, count), among=usable)
    return wanted


def _moves_entries(problem: Problem, before: placements.Offers, after: placements.Offers) -> bool:
    """A pool can grow, or lose what no entry takes, and every time on its board still holds."""
    manifest = problem.package.manifest
    if not manifest.shape.pool:
        return problem.submissions.exists()
    old, new = placements.shares(before), placements.shares(after)
    asked = map(EntryShape.read, problem.submissions.order_by().values_list("asked_shape", flat=True))
    return any(
        entry_shapes.fitted(one, old, manifest) != entry_shapes.fitted(one, new, manifest) for one in asked
    )


def _require_no_remeasuring(problem: Problem) -> None:
    if problem.rejudges.filter(state=Rejudge.State.OPEN).exists():
        raise Refused(f"“{problem}” has an open rejudge. Apply or discard it first.")
    if problem.runoffs.filter(state=Runoff.State.RUNNING).exists():
        raise Refused("A promotion or final is being measured. Wait for it, or cancel it.")
