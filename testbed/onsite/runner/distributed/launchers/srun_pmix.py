"""Slurm's `srun --mpi=pmix`.

Its tasks start outside any sandbox, so they are only stand-ins. Each prints the variables by which its rank
finds Slurm's PMIx server, and waits. The real ranks start with those variables in each node's sandbox, and
reach the server through `pmix_filter`. Every run has a new step, as a server keeps what ranks have told it.
"""

from __future__ import annotations

import dataclasses
import os
import re
import select
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import IO

from ...faults import SiteFault
from ...sandbox import seccomp
from ...sandbox.executor import GRACE_SECONDS, Executor, Outcome, Sink
from ..conductor import Conductor
from ..link import Link
from ..worker import Part
from .interface import gist, rank_command

READY = "READY"
STAND_IN = f"env | grep -E '^(PMIX_|SLURM)'; echo {READY}=1; exec cat >/dev/null"
# What a rank gets of them. Open MPI 4 knows by Slurm's variables that it has no mpiexec.
FOR_RANKS = re.compile(
    r"PMIX_(NAMESPACE|RANK|HOSTNAME|VERSION|SECURITY_MODE|BFROP_BUFFER_TYPE|SERVER_URI\d*)"
    r"|SLURM_(JOB_?ID|STEP_?ID|NODELIST)"
)
# The other variables describe the step that the runner is in, and srun would take them for options.
FOR_SRUN = re.compile(r"(?!SLURM|SRUN_|PMIX?_)|SLURM_(JOB_ID|CONF|CONF_SERVER|CLUSTER_NAME|PMIX_\w+)$")
# The server's shared memory and its folders for sessions are outside the sandbox.
IN_THE_SANDBOX = (
    "export PMIX_MCA_gds=hash PMIX_GDS_MODULE=hash PMIX_MCA_psec=native",
    'export OMPI_MCA_orte_tmpdir_base="$TMPDIR" OMPI_MCA_orte_top_session_dir="$TMPDIR/ompi"',
    'export OMPI_MCA_orte_jobfam_session_dir="$TMPDIR/ompi/job"',
)


class SrunPmix:
    def across_nodes(
        self, part: Part, ranks: Mapping[Link, range], executor: Executor, live: Sink | None
    ) -> Outcome:
        if why := why_unable(is_sandboxed=executor.sandbox):
            raise SiteFault(f"The MPI launcher srun-pmix can't be used: {why}.")
        hosts = [link.slurm_name or link.name for link, own in ranks.items() for _ in own]
        argv = rank_command(part.argv, "PMIX_RANK", *IN_THE_SANDBOX)
        part = dataclasses.replace(part, argv=argv, uses_slurms_pmix=True)
        with _step(hosts, part.limits.seconds, executor) as step:
            variables = step.variables(len(hosts))
            conductor = Conductor()
            conductor.prepare(
                {
                    link: dataclasses.replace(part, copies=[variables[rank] for rank in own])
                    for link, own in ranks.items()
                },
                live,
            )
            outcome = conductor.finish(conductor.go(), part.limits)
            # The filter keeps a rank's abort or crash from Slurm, so the ranks didn't end the step.
            if not outcome.succeeded and step.has_ended():
                raise step.fault("ended during a run")
        return outcome


def why_unable(*, is_sandboxed: bool = True) -> str:
    if not (os.environ.get("SLURM_JOB_ID") and shutil.which("srun")):
        return "this is not a Slurm job with srun on its PATH"
    if is_sandboxed and not seccomp.can_supervise():
        return (
            "ranks could have Slurm's PMIx server delete the judge's files. Closing its port needs Linux 5.9"
            " and kernel.yama.ptrace_scope below 2. Choose the MPI's own launcher in the site's settings"
        )
    return ""


def is_offered() -> bool:
    """Whether this Slurm has its PMIx plugin, and ranks can safely use it."""
    if why_unable():
        return False
    with suppress(OSError, subprocess.TimeoutExpired):
        listed = subprocess.run(
            ["srun", "--mpi=list"], capture_output=True, timeout=GRACE_SECONDS, check=False
        )
        return b"pmix" in listed.stdout + listed.stderr
    return False


class _Step:
    def __init__(self, srun: subprocess.Popen[bytes], errors: IO[bytes]) -> None:
        self.srun, self.errors = srun, errors

    def variables(self, count: int) -> list[dict[str, str]]:
        """Wait for all the stand-ins, and return each rank's variables."""
        assert self.srun.stdout
        printed, deadline = b"", time.monotonic() + GRACE_SECONDS
        while printed.count(f": {READY}=1\n".encode()) < count:
            if not select.select([self.srun.stdout], [], [], max(deadline - time.monotonic(), 0))[0]:
                raise self.fault(f"started no ranks within {GRACE_SECONDS} s")
            if not (chunk := os.read(self.srun.stdout.fileno(), 1 << 16)):
                raise self.fault("started no ranks")
            printed += chunk
        found: list[dict[str, str]] = [{} for _ in range(count)]
        for rank, name, value in re.findall(r"(?m)^ *(\d+): (\w+)=(.*)$", os.fsdecode(printed)):
            if FOR_RANKS.fullmatch(name):
                found[int(rank)][name] = value
        if not all("PMIX_RANK" in own for own in found):
            raise self.fault("gave its tasks no PMIx server")
        return found

    def has_ended(self) -> bool:
        """The ranks may hear of a step's end a moment before srun does."""
        with suppress(subprocess.TimeoutExpired):
            self.srun.wait(0.5)
        return self.srun.returncode is not None

    def fault(self, what: str) -> SiteFault:
        self.has_ended()
        return SiteFault(f"srun --mpi=pmix {what}. {gist(os.pread(self.errors.fileno(), 4096, 0))}".strip())


@contextmanager
def _step(hosts: list[str], seconds: float, executor: Executor) -> Iterator[_Step]:
    """A step with a stand-in on each of `hosts`. They end when srun's input does, even if we are killed."""
    environment = {name: value for name, value in os.environ.items() if FOR_SRUN.match(name)}
    # A rank may wait for another as long as the run lasts.
    environment["SLURM_PMIX_TIMEOUT"] = str(int(seconds) + 3 * GRACE_SECONDS)
    with tempfile.TemporaryFile(dir=executor.work) as errors, tempfile.NamedTemporaryFile("w") as listed:
        print(*hosts, sep="\n", file=listed, flush=True)
        command = [
            *("srun", "--mpi=pmix", f"--ntasks={len(hosts)}", f"--nodes={len(set(hosts))}"),
            *("--distribution=arbitrary", "--job-name=ranks", "--label", "--export=ALL", "--chdir=/"),
            # The runners' own step holds all that the job was given.
            *("--overlap", "--overcommit", "--mem=0", "--gres=none", "--cpu-bind=none"),
            *("/bin/sh", "-c", STAND_IN),
        ]
        with subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=errors,
            env={**environment, "SLURM_HOSTFILE": listed.name},
        ) as srun:
            step = _Step(srun, errors)
            try:
                yield step
                srun.communicate(timeout=GRACE_SECONDS)  # The next run must not find this step's server.
            except subprocess.TimeoutExpired as error:
                raise step.fault("did not end") from error
            finally:
                srun.kill()
