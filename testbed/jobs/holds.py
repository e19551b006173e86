"""Why a job that the portal holds isn't sent to its site yet. Participants may read these reasons."""

import math

from testbed.jobs import schedulers
from testbed.models import Job, JobQueue, Site
from testbed.models.blocks import Block
from testbed.models.health import State
from testbed.reservations import admission


def reason(job: Job) -> str:
    site, nodes, seconds = job.site, job.node_count, job.wall_seconds
    if held := closure(site, is_test=job.is_test) or booking(site, nodes, seconds, job.party):
        return held
    if job.state == Job.State.QUEUED and (held := too_few_nodes(site, nodes)):
        return f"{held} Smaller jobs go first."
    if job.staged:
        has_block = site.blocks.filter(state=Block.State.RUNNING).exists()
        return "" if has_block else f"Waiting in the batch queue of {site}."
    if free_slots(site) <= 0:
        most = most_jobs(site)
        return f"{site} allows the portal {most} job{'' if most == 1 else 's'} at a time."
    return too_few_hours(site, nodes, seconds)


def too_few_nodes(site: Site, nodes: int) -> str:
    return f"It needs {nodes} nodes, and {site} has {nodes_up(site)} up." if lacks_nodes(site, nodes) else ""


def too_few_hours(site: Site, nodes: int, wall_seconds: int) -> str:
    if wall_seconds * nodes <= seconds_left(site):
        return ""
    hours = cap(site, "max_node_hours")
    return f"This job could take the portal past the {hours:g} node-hours that {site} allows."


def booking(site: Site, nodes: int, wall_seconds: int, party: str) -> str:
    return admission.why_held(site, nodes=nodes, wall_seconds=wall_seconds, party=party)


def nodes_up(site: Site) -> int:
    return sum(node["state"] not in ("down", "drained") for node in site.health.nodes)


def lacks_nodes(site: Site, nodes: int) -> bool:
    """Such a job would keep a slot in the scheduler's queue until a repair, while others could run."""
    return 0 < nodes_up(site) < nodes


def closure(site: Site, *, is_test: bool) -> str:
    """Why nothing starts there, not even in a block that is running."""
    if not (site.enabled and site.host_key):
        return f"{site} is not in use at the moment."
    if schedulers.why_unusable(site):
        return f"The portal can't run jobs on the batch system of {site}."
    if is_paused(site):
        return f"The administrator of {site} has paused the portal."
    if site.maintenance_windows.current().exists():
        return f"{site} is closed for maintenance."
    if site.health.state == State.UNKNOWN:
        return f"Waiting for the first check of {site}."
    if not (site.health.takes_test_jobs if is_test else site.health.takes_runs):
        return f"Waiting for {site} to recover. Nothing is lost."
    return ""


def free_slots(site: Site) -> int:
    own_jobs = site.jobs.filter(state__in=Job.ON_SITE, block=None)
    return most_jobs(site) - own_jobs.count() - site.blocks.filter(state__in=Block.LIVE).count()


def seconds_left(site: Site) -> float:
    """Of the site's node-hours. Jobs there may use all of their wall time, so the cap is never passed."""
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
