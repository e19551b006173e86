"""What is submitted for a job."""

import shlex

from testbed.frontend import client
from testbed.jobs.adapter import JobDescription
from testbed.jobs.schedulers import ADAPTERS
from testbed.models import Job

BUILD_MEMORY_MB = 2048  # The least that the runner gives a build.
SPARE_MEMORY_MB = 1024  # For the runner, and the inputs and scratch files that it keeps in memory.


def describe(job: Job) -> JobDescription:
    site = job.site
    return JobDescription(
        name=job.name,
        wall_seconds=job.wall_seconds,
        memory_mb=max(job.memory_mb or 0, BUILD_MEMORY_MB) + SPARE_MEMORY_MB,
        queue=site.queue,
        project=site.project,
        qos=site.qos,
        shape=job.shape,
        reservation=job.reservation,
        directives=tuple(line.strip() for line in site.directives.splitlines() if line.strip()),
    )


def script(job: Job) -> str:
    site = job.site
    lines = [
        "#!/bin/bash -l",
        *ADAPTERS[site.scheduler].directives(describe(job)),
        "umask 077",
        "mkdir started 2>/dev/null || exit 0  # Submitted or queued twice, it still runs once.",
        'run="$PWD"',
        *(["source /etc/profile >/dev/null 2>&1", client.environment(site)] if site.preamble.strip() else []),
        f'{shlex.quote(site.python)} -I "$run/runner.pyz" run "$run"',
        "exit $?",  # Keeps bash, by which a fork job is found, from replacing itself with the runner.
    ]
    return "\n".join(lines) + "\n"
