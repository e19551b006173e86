"""A problem's pool as its teams see it. Nothing here comes from entries, so it is safe in a freeze."""

import dataclasses

from portal.contest.judging import placements
from portal.contest.models import Problem
from testbed.health import inventory, resources
from testbed.jobs import support
from testbed.models import Site


@dataclasses.dataclass(frozen=True)
class Offer:
    site: str
    nodes: int
    cpus: int | None  # That a rank gets.
    cpu: str | None  # The model, as the site's last test job found it.
    private: bool | None  # Whether its nodes have private addresses.


def of(problem: Problem) -> list[Offer]:
    cpus = problem.package.manifest.shape.cpus
    return [
        Offer(site.name, nodes, cpus or support.of(site).cpus or None, _model(site), _is_private(site))
        for site, nodes in placements.offered(problem).items()
    ]


def _model(site: Site) -> str | None:
    job = inventory.latest_job(site)
    return report.cpu[:100] if job and (report := job.report) else None


def _is_private(site: Site) -> bool | None:
    found = resources.contribution(site).addresses
    return site.private_nodes or (None if found == resources.UNKNOWN else found != "public")
