"""Why a job that the portal holds isn't sent to its site yet. Participants may read these reasons."""

from testbed.jobs import schedulers
from testbed.models import Job, Site
from testbed.models.health import State


def reason(job: Job) -> str:
    site = job.site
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
    if not (site.health.takes_test_jobs if job.is_test else site.health.takes_runs):
        return f"Waiting for {site} to recover. Nothing is lost."
    walls = list(site.jobs.filter(state__in=Job.ON_SITE).values_list("wall_seconds", flat=True))
    hours = cap(site, "max_node_hours")
    # Every job may use all of its wall time, so the cap is never passed.
    if hours is not None and site.job_queue.node_seconds + sum(walls) + job.wall_seconds > hours * 3600:
        return f"This job could take the portal past the {hours:g} node-hours that {site} allows."
    if len(walls) >= (most := most_jobs(site)):
        return f"{site} allows the portal {most} job{'' if most == 1 else 's'} at a time."
    return ""


def is_paused(site: Site) -> bool:
    return bool(site.provisioning.policy.get("paused")) or site.health.paused


def most_jobs(site: Site) -> int:
    allowed = cap(site, "max_jobs")
    return site.slots if allowed is None else min(site.slots, int(allowed))


def cap(site: Site, name: str) -> float | None:
    value = site.provisioning.policy.get(name)
    return value if isinstance(value, int | float) and 0 <= value < 1e12 else None
