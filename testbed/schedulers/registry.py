"""Every adapter, and the script that it submits for a job."""

import dataclasses
from collections.abc import Sequence

from testbed.schedulers.adapter import Adapter, JobDescription, SubmitError
from testbed.schedulers.condor import Condor
from testbed.schedulers.fork import Fork
from testbed.schedulers.grid_engine import GridEngine
from testbed.schedulers.pbs import Pbs
from testbed.schedulers.shapes import TYPES
from testbed.schedulers.slurm import Slurm

FORK = "fork"
# Detection takes the first that answers. Slurm comes before PBS, since it can imitate PBS's commands.
ADAPTERS: dict[str, Adapter] = {
    FORK: Fork(),
    "slurm": Slurm(),
    "pbs": Pbs(),
    "sge": GridEngine(),
    "condor": Condor(),
}
RUNNER = 'python3 -I "$run/runner.pyz" run "$run"'


@dataclasses.dataclass(frozen=True)
class JobScript:
    script: str  # Saved as job.sh.
    command: list[str]  # Run in the same folder.


def render(
    scheduler: str, job: JobDescription, command: str = RUNNER, setup: Sequence[str] = ()
) -> JobScript:
    """The job that runs the lines of `setup`, then the shell `command` on each node. Raises SubmitError."""
    if not (adapter := ADAPTERS.get(scheduler)):
        raise SubmitError(f"There is no adapter for {scheduler}: use {', '.join(ADAPTERS)}.", permanent=True)
    if job.shape.type not in TYPES:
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
    return JobScript("\n".join(lines) + "\n", adapter.submit_command(job))
