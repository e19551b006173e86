"""Finds out which job types work on a site: on one node with its test job, then in a job on two."""

from datetime import datetime, timedelta

from django.utils import timezone

from testbed.connection import untrusted
from testbed.formats.job_specs import ProbeSpec, ShapeSpec
from testbed.jobs import runs, support
from testbed.models import Health, Job, Site
from testbed.onsite.runner.job import CONFINED_MPI
from testbed.schedulers.shapes import TYPES, Shape

INTERVAL = timedelta(days=1)
RETRY = timedelta(minutes=50)  # So a type that failed is tried by the next hourly test job.
TWO_NODES = Shape("multiple", 2, 2)
WALL_SECONDS = 300
ENDED = (Job.State.DONE, Job.State.LOST, Job.State.REJECTED)


def forget(site: Site) -> None:
    """Drop the findings, which no longer apply once the site's settings have changed."""
    now = timezone.now()
    Health.objects.filter(site=site).update(
        types_on_one_node={}, types_across_nodes={}, one_node_tested_at=now, across_nodes_tested_at=now
    )


def request(site: Site) -> None:
    """Have the next test job try the types again. Until then, what was found stands."""
    Health.objects.filter(site=site).exclude(types_on_one_node={}).update(one_node_tested_at=None)


def to_try(site: Site) -> list[str]:
    """The types that the next test job on one node is to try."""
    health, found = site.health, support.of(site).one_node
    age = timezone.now() - health.one_node_tested_at if health.one_node_tested_at else INTERVAL
    possible = [name for name in TYPES if found[name].state != support.IMPOSSIBLE]
    if age >= INTERVAL or not health.types_on_one_node:
        return possible
    return possible if age >= RETRY and _has_failure(health.types_on_one_node) else []


def record(site: Site) -> None:
    """Keep what the latest test jobs have found. The jobs themselves are soon pruned."""
    row, health = Health.objects.filter(site=site), site.health
    kept = ["types_on_one_node", "types_across_nodes", "one_node_tested_at", "across_nodes_tested_at"]
    health.refresh_from_db(fields=kept)
    ended = site.jobs.filter(is_test=True, state__in=ENDED, spec__has_key="types")
    job = ended.filter(node_count=1).last()
    if job and _is_unrecorded(job, health.one_node_tested_at) and (found := _findings(job)):
        row.update(types_on_one_node=found, one_node_tested_at=job.queued_at)
    job = ended.filter(node_count__gt=1).last()
    if job and _is_unrecorded(job, health.across_nodes_tested_at):
        failure = untrusted.one_line(job.message, 500) or "The test job gave no result."
        found = _findings(job) or dict.fromkeys(ProbeSpec.model_validate(job.spec).types, failure)
        row.update(types_across_nodes=found, across_nodes_tested_at=job.queued_at)
    health.refresh_from_db(fields=kept)


def request_across_nodes(site: Site, after: Job) -> runs.Request | None:
    """The test job on two nodes, if one is due. At most one follows each test job on one node."""
    health, able = site.health, support.of(site)
    types = [name for name in able.types if able.across_nodes[name].state != support.IMPOSSIBLE]
    usable = sum(node["state"] in ("idle", "busy", "asleep") for node in health.nodes)
    if not (health.types_on_one_node and types and usable >= TWO_NODES.nodes):
        return None
    tested_at = health.across_nodes_tested_at
    is_settled = health.types_across_nodes and not _has_failure(health.types_across_nodes)
    if is_settled and tested_at and tested_at > (health.one_node_tested_at or after.queued_at):
        return None
    if site.jobs.filter(is_test=True, pk__gt=after.pk).exists():
        return None
    spec = ProbeSpec(types=types, shape=ShapeSpec.of(TWO_NODES))
    return runs.Request(spec, WALL_SECONDS, TWO_NODES, is_test=True)


def _has_failure(found: dict[str, str]) -> bool:
    return any(map(found.get, TYPES))


def _is_unrecorded(job: Job, tested_at: datetime | None) -> bool:
    return tested_at is None or job.queued_at > tested_at


def _findings(job: Job) -> dict[str, str]:
    found = report.probe.types if (report := job.report) else {}
    return {name: untrusted.one_line(found[name], 700) for name in (*TYPES, CONFINED_MPI) if name in found}
