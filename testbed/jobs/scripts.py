"""What is submitted for a job."""

import shlex

from testbed.frontend import client
from testbed.jobs import submission
from testbed.jobs.adapter import JobDescription
from testbed.jobs.shapes import Shape
from testbed.models import Job, Site
from testbed.models.blocks import Block
from testbed.reservations import admission

BUILD_MEMORY_MB = 2048  # The least that the runner gives a build.
SPARE_MEMORY_MB = 1024  # For the runner, and the inputs and scratch files that it keeps in memory.


def memory_mb(job: Job) -> int:
    """On each of its nodes."""
    return max(job.memory_mb or 0, BUILD_MEMORY_MB) + SPARE_MEMORY_MB


def describe(job: Job) -> JobDescription:
    reservation = job.reservation or admission.reservation_for(
        job.site, job.party, nodes=job.node_count, wall_seconds=job.wall_seconds
    )
    return _on(job.site, job.name, job.wall_seconds, memory_mb(job), job.shape, reservation)


def describe_block(block: Block) -> JobDescription:
    nodes = block.node_count
    shape = Shape("multiple", nodes, nodes) if nodes > 1 else Shape()
    return _on(block.site, block.name, block.wall_seconds, block.memory_mb, shape, block.reservation)


def render(site: Site, job: JobDescription) -> str:
    """Runs the folder's `runner.pyz`, which in a block's is the pilot, on each node."""
    setup = ["source /etc/profile >/dev/null 2>&1", client.environment(site)] if site.preamble.strip() else []
    command = f'{shlex.quote(site.python)} -I "$run/runner.pyz" run "$run"'
    return submission.render(site.scheduler, job, command, setup).script


def _on(
    site: Site, name: str, wall_seconds: int, memory: int, shape: Shape, reservation: str
) -> JobDescription:
    return JobDescription(
        name=name,
        wall_seconds=wall_seconds,
        memory_mb=memory,
        queue=site.queue,
        project=site.project,
        qos=site.qos,
        shape=shape,
        reservation=reservation,
        directives=tuple(line.strip() for line in site.directives.splitlines() if line.strip()),
    )
