"""Every adapter, and what it would submit for a job. Nothing here needs Django or a site."""

import dataclasses
from collections.abc import Sequence

from testbed.jobs.adapter import Adapter, JobDescription, SubmitError
from testbed.jobs.condor import Condor
from testbed.jobs.fork import Fork
from testbed.jobs.grid_engine import GridEngine
from testbed.jobs.pbs import Pbs
from testbed.jobs.slurm import Slurm

ADAPTERS: dict[str, Adapter] = {
    "fork": Fork(),
    "slurm": Slurm(),
    "pbs": Pbs(),
    "sge": GridEngine(),
    "condor": Condor(),
}
RUNNER = 'python3 -I "$run/runner.pyz" run "$run"'


@dataclasses.dataclass(frozen=True)
class Submission:
    script: str  # Saved as job.sh.
    command: list[str]  # Run in the same folder.


def render(
    scheduler: str, job: JobDescription, command: str = RUNNER, setup: Sequence[str] = ()
) -> Submission:
    """The job that runs the lines of `setup`, then the shell `command` on each node. Raises SubmitError."""
    if not (adapter := ADAPTERS.get(scheduler)):
        raise SubmitError(f"There is no adapter for {scheduler}: use {', '.join(ADAPTERS)}.", permanent=True)
    if job.shape.type not in adapter.types:
        raise SubmitError(f"A job of type {job.shape.type} can't run on {scheduler}.", permanent=True)
    lines = [
        "#!/bin/bash -l",
        *adapter.directives(job),
        "umask 077",
        *adapter.run_once(job),
        'run="$PWD"',
        *setup,
        *adapter.on_each_node(job, command),
    ]
    return Submission("\n".join(lines) + "\n", adapter.submit_command(job))
