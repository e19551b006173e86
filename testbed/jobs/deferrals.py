"""Why a queued job is deferred, and what its site has room for. Participants may read these reasons."""

import math

from testbed.bookings import admission
from testbed.jobs import site_scheduler
from testbed.models import Job, JobQueue, Site
from testbed.models.blocks import Block
from testbed.models.health import State


def why_waiting(job: Job) -> str:
    """Why a job hasn't started, in the portal's queue or the site's. Empty if it has, or is about to."""
    if job.state == Job.State.QUEUED:
        return why_deferred(job)
    if job.state == Job.State.SUBMITTED and job.message:
        return f"Waiting in the batch queue of {job.site}."
    return ""


def why_deferred(job: Job) -> str:
    site, need = job.site, admission.Need.of(job)
    if why := why_closed(site, is_test=job.is_test) or admission.Bookings(site).why_deferred(need):
        return why
    if job.state == Job.State.QUEUED and (why := why_too_few_nodes(job)):
        return f"{why} Smaller jobs go first."
    if job.staged:
        has_block = site.blocks.filter(state=Block.State.RUNNING).exists()
        return "" if has_block else f"Waiting in the batch queue of {site}."
    if free_slots(site) <= 0:
        most = most_jobs(site)
        return f"{site} allows the portal {most} job{'' if most == 1 else 's'} at a time."
    return why_too_few_hours(job)


def why_too_few_nodes(job: Job) -> str:
    """Such a job would keep a slot in the scheduler's queue until a repair, while others could run."""
    up = nodes_up(job.site)
    if up and job.gpus and (able := nodes_up(job.site, job.gpus)) < job.node_count:
        nodes = f"{job.node_count} node{'' if job.node_count == 1 else 's'}"
        gpus = f"{job.gpus} GPU{'' if job.gpus == 1 else 's'}"
        return f"It needs {nodes} with {gpus}, and {job.site} has {able} up."
    return f"It needs {job.node_count} nodes, and {job.site} has {up} up." if 0 < up < job.node_count else ""


def why_too_few_hours(job: Job) -> str:
    if job.wall_seconds * job.node_count <= seconds_left(job.site):
        return ""
    hours = cap(job.site, "max_node_hours")
    return f"This job could take the portal past the {hours:g} node-hours that {job.site} allows."


def nodes_up(site: Site, gpus: int = 0) -> int:
    nodes = site.health.nodes
    return sum(node["state"] not in ("down", "drained") and node.get("gpus", 0) >= gpus for node in nodes)


def why_closed(site: Site, *, is_test: bool) -> str:
    """Why nothing starts there, not even in a block that is running."""
    if not (site.enabled and site.host_key):
        return f"{site} is not in use at the moment."
    if site_scheduler.why_unusable(site):
        return f"The portal can't run jobs on the batch system of {site}."
    if is_paused(site):
        return f"The administrator of {site} has paused the portal."
    if site.health.maintenance_until:
        return f"{site} is closed for maintenance."
    if site.health.state == State.UNKNOWN:
        return f"Waiting for the first check of {site}."
    if site.is_provisional and not is_test:
        return f"Waiting for an organiser to confirm the settings of {site}."
    if not (site.health.takes_test_jobs if is_test else site.health.takes_runs):
        return f"Waiting for {site} to recover. Nothing is lost."
    return ""


def free_slots(site: Site) -> int:
    own_jobs = site.jobs.filter(state__in=Job.ON_SITE, block=None)
    return most_jobs(site) - own_jobs.count() - site.blocks.filter(state__in=Block.LIVE).count()


def seconds_left(site: Site) -> float:
    """Node-seconds left under the site's cap, if every job that is there uses all of its wall time."""
    hours = cap(site, "max_node_hours")
    if hours is None:
        return math.inf
    there = (site.jobs.filter(state__in=Job.ON_SITE, block=None), site.blocks.filter(state__in=Block.LIVE))
    promised = sum(
        wall * nodes for rows in there for wall, nodes in rows.values_list("wall_seconds", "node_count")
    )
    return hours * 3600 - promised - JobQueue.objects.get(site=site).node_seconds


def is_paused(site: Site) -> bool:
    # A manual site's policy is only as fresh as the last reply that somebody uploaded.
    return site.health.paused or (bool(site.provisioning.policy.get("paused")) and not site.is_manual)


def most_jobs(site: Site) -> int:
    allowed = cap(site, "max_jobs")
    return site.slots if allowed is None else min(site.slots, int(allowed))


def cap(site: Site, name: str) -> float | None:
    value = site.provisioning.policy.get(name)
    return value if isinstance(value, int | float) and 0 <= value < 1e12 else None
