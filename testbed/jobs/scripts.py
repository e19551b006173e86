"""What is submitted for a job."""

import shlex
import statistics

from testbed.bookings import admission
from testbed.connection import client
from testbed.models import Job, Site
from testbed.models.blocks import Block
from testbed.onsite.frontend import TOOLCHAIN_FILE
from testbed.schedulers import registry
from testbed.schedulers.adapter import JobDescription
from testbed.schedulers.shapes import Shape

BUILD_MEMORY_MB = 2048  # The least that the runner gives a build.
SPARE_MEMORY_MB = 1024  # For the runner, and the inputs and scratch files that it keeps in memory.
# A job may inherit the note that a module is loaded, and then meet a profile that resets PATH. Loading the
# module again would do nothing, so what it gave on the front end is put back.
LOG_IN = ("shopt -q login_shell || source /etc/profile >/dev/null 2>&1", f'source "$run/{TOOLCHAIN_FILE}"')


def memory_mb(job: Job) -> int:
    """What the job asks for on each of its nodes."""
    return max(job.memory_mb or 0, BUILD_MEMORY_MB) + SPARE_MEMORY_MB


def describe(job: Job) -> JobDescription:
    reservation = admission.Bookings(job.site).reservation(admission.Need.of(job))
    return _describe(job, memory_mb(job), job.shape, reservation)


def describe_block(block: Block) -> JobDescription:
    nodes = block.node_count
    shape = Shape("multiple", nodes, nodes) if nodes > 1 else Shape()
    return _describe(block, block.memory_mb, shape, block.reservation)


def render(site: Site, job: JobDescription) -> registry.JobScript:
    """A script that runs the folder's `runner.pyz` on each node. In a block's folder, that is the pilot."""
    setup = [*LOG_IN, client.environment(site)] if site.preamble.strip() else []
    command = f'{shlex.quote(site.python)} -I "$run/runner.pyz" run "$run"'
    return registry.render(site.scheduler, job, command, setup)


def _describe(row: Job | Block, memory: int, shape: Shape, reservation: str) -> JobDescription:
    site = row.site
    return JobDescription(
        name=row.name,
        wall_seconds=row.wall_seconds,
        memory_mb=memory,
        queue=site.queue,
        project=site.project,
        qos=site.qos,
        shape=shape,
        node_cpus=_node_cpus(site, shape.gpus),
        reservation=reservation,
        exclusive=isinstance(row, Block) or row.exclusive,
        directives=tuple(line.strip() for line in site.directives.splitlines() if line.strip()),
    )


def _node_cpus(site: Site, gpus: int) -> int:
    """The node size to ask for: the one in the site's record, or else the commonest with those GPUs."""
    sizes = sorted(node["cpus"] for node in site.health.nodes if node["cpus"] and node.get("gpus", 0) >= gpus)
    if site.cpus_per_node in sizes or not sizes:
        return site.cpus_per_node or 0
    return int(statistics.mode(sizes))
