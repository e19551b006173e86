"""Run a built program in a shape: as one process or several, on one node, several nodes or several sites."""

from __future__ import annotations

import dataclasses
import platform
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..building.builder import Builder, Program
from ..faults import SiteFault
from ..host import files
from ..host.contents import Content
from ..job import MB, Harness, Limits, Shape
from ..sandbox import disturbance
from ..sandbox.executor import GRACE_SECONDS, Executor, Outcome, Sink, describe
from . import finalize_fix, hydra, worker
from .conductor import Conductor, within_output_limit
from .link import Link
from .multi_site import MultiSiteRun
from .worker import Part

MPI_ADVICE = "MPI jobs need the mpiexec of MPICH, or of an MPI that is built on it."


@dataclass(frozen=True)
class Launcher:
    executor: Executor
    shape: Shape
    others: Sequence[Link] = ()  # To this site's nodes 1 and up.
    sites: MultiSiteRun | None = None

    @property
    def is_distributed(self) -> bool:
        return self.shape.nodes > 1 or self.sites is not None

    def in_shape(self, shape: Shape) -> Launcher:
        """A launcher for a shape that fits in this one's, on the first of its nodes."""
        return dataclasses.replace(
            self, executor=self.executor.restricted(shape.cpus, shape.gpus), shape=shape
        )

    def alone(self) -> Launcher:
        """A launcher for one plain process on this node, with the same CPUs and GPUs."""
        return Launcher(self.executor, Shape(cpus=self.shape.cpus, gpus=self.shape.gpus))

    def builder(
        self, flags: dict[str, list[str]], seconds: float, memory: int, harness: Harness | None = None
    ) -> Builder:
        return Builder(self.executor, flags, seconds, memory, self.shape, harness)

    def input_path(self, name: str) -> str:
        """Where every process finds an input. With no sandbox, only a relative path suits every node."""
        if self.shape.nodes > 1 and not self.executor.sandbox:
            return f"../../input/{name}"
        return self.executor.input_path(name)

    def run(
        self,
        program: Program,
        limits: Limits,
        *,
        arguments: Sequence[str] = (),
        inputs: Mapping[str, Content] | None = None,
        stdin: str = "",
        environment: Mapping[str, str] | None = None,
        live: Sink | None = None,
        shared: Mapping[str, Path] | None = None,
    ) -> Outcome:
        """As `Executor.run`. Time and output are limited for the whole run, and the rest on each node.

        The outcome also says what disturbed the run, and how warm its inputs on disk were.
        """
        shape = self.shape
        threads = max(len(self.executor.cpus) // len(shape.ranks(0)), 1)
        variables = {"OMP_NUM_THREADS": str(threads), **(environment or {})}
        variables["GRIDCHALLENGE_SIZE"] = str(shape.count)
        if shape.type == "mpi":
            variables.setdefault("UCX_LOG_FILE", "stderr")  # Its warnings would go into the answer.
            limits = dataclasses.replace(limits, processes=limits.processes + hydra.OWN_PROCESSES)
        argv = [*program.argv, *arguments]
        if self.is_distributed:
            tree = files.read_tree(program.folder)
            part = Part(argv, limits, tree, inputs or {}, variables, shared or {}, shape.network, bool(live))
            part = dataclasses.replace(part, stdin=stdin, cpus=shape.cpus, gpus=shape.gpus)
            if self.sites:
                return self.sites.run(part, self.executor, live)
            return within_output_limit(self._across_nodes(part, live), limits)
        is_mpi = shape.type == "mpi"
        page_cache = self.executor.page_cache.prepare((inputs or {}).values(), limits.memory)
        watch = disturbance.Watch(gpus=self.executor.gpus)
        outcome = self.executor.run(
            hydra.on_one_node(argv, shape.count) if is_mpi else argv,
            program.folder,
            limits,
            inputs=inputs,
            stdin=None if is_mpi else stdin or b"",
            environment=variables,
            network=shape.network,
            gpus=self.executor.gpus,
            live=live,
            shared=shared,
            copies=[{}] if is_mpi else self._copies(0),
        )
        if is_mpi and outcome.unstarted:
            raise SiteFault(f"{hydra.MPIEXEC} {describe(outcome, limits)}. {MPI_ADVICE}")
        causes = watch.causes(outcome, len(self.executor.cpus))
        return dataclasses.replace(outcome, causes=causes, page_cache=page_cache)

    def _copies(self, index: int) -> list[dict[str, str]]:
        return [{"GRIDCHALLENGE_RANK": str(rank)} for rank in self.shape.ranks(index)]

    def _across_nodes(self, part: Part, live: Sink | None) -> Outcome:
        with worker.local(self.executor, platform.node()) as here:
            links = [here, *self.others[: self.shape.nodes - 1]]
            if self.shape.type == "mpi":
                return self._mpi(part, links, live)
            conductor = Conductor()
            parts = {
                link: dataclasses.replace(part, copies=self._copies(index))
                for index, link in enumerate(links)
            }
            conductor.prepare(parts, live)
            return conductor.finish(conductor.go(), part.limits)

    def _mpi(self, part: Part, links: list[Link], live: Sink | None) -> Outcome:
        """mpiexec has a sandbox of its own, without the entry's files, and is started before the time."""
        ranks = [(link.name, len(self.shape.ranks(index))) for index, link in enumerate(links)]
        if len(dict(ranks)) < len(ranks):
            raise SiteFault(f"The job's nodes are not all different machines: {', '.join(dict(ranks))}.")
        room = part.limits.output + hydra.LAUNCH_BYTES_PER_NODE * len(links)
        limits = Limits(
            part.limits.seconds + 2 * GRACE_SECONDS, 512 * MB, room, MB, 16, part.limits.drops_output
        )
        argv = hydra.across_nodes(part.argv, ranks)
        mpiexec = Part(argv, limits, [], {}, {}, {}, part.network, is_live=True, stdin=None)
        inputs = {**part.inputs, finalize_fix.INPUT_NAME: finalize_fix.library(self.executor)}
        part = dataclasses.replace(part, inputs=inputs)
        conductor, launch = Conductor(), hydra.LaunchOutput(live)
        work = Path(tempfile.mkdtemp(dir=self.executor.work))
        with worker.local(self.executor.another(work), platform.node()) as launcher:
            conductor.prepare({launcher: mpiexec}, launch)
            conductor.go()
            conductor.require(lambda: launch.is_complete or not conductor.running)
            commands = launch.commands
            is_started = launch.is_complete and len(commands) == len(links)
            if is_started:
                proxies = {
                    link: dataclasses.replace(part, argv=commands[at]) for at, link in enumerate(links)
                }
                conductor.prepare(proxies, live)
            else:
                conductor.call_off()
            outcome = conductor.finish(conductor.go(), part.limits)
        files.remove(work)
        if not is_started or outcome.unstarted:
            said = " ".join(outcome.errors.decode(errors="replace").split())[:300]
            raise SiteFault(
                f"{hydra.MPIEXEC} on {platform.node()} started no ranks. {MPI_ADVICE} {said}".strip()
            )
        return dataclasses.replace(outcome, output=outcome.output.partition(hydra.LAUNCH_END)[2])
