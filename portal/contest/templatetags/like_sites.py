from typing import Any

from django import template

from portal.contest.judging import like_sites
from portal.contest.models import Problem
from testbed.jobs import deferrals, lanes
from testbed.models import Job

register = template.Library()


@register.inclusion_tag("contest/organising/like_sites.html")
def other_sites(problem: Problem) -> dict[str, Any]:
    site, shape = problem.site, problem.package.job_shape
    if site is None or problem.package.manifest.shape.has_peers:
        return {}
    job = Job(job_type=shape.type, node_count=shape.nodes, gpus=shape.gpus)
    used, up = lanes.of(site, job).count * shape.nodes, deferrals.nodes_up(site, shape.gpus)
    cap, rows = deferrals.cap(site, "max_jobs"), like_sites.shown(problem)
    return {
        "site": site,
        "used": used,
        "up": up,
        "leaves_nodes": not (site.is_fork or site.machine_lock) and used + shape.nodes <= up,
        "is_capped": cap is not None and cap <= site.slots,
        "is_packable": job.is_packable,
        "possible": like_sites.possible(problem),
        "rows": rows,
    }
