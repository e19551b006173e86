"""Run a built program in a shape: as one process or several, on one node, several nodes or several sites."""

from __future__ import annotations

import dataclasses
import platform
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..building.builder import Builder, Program
from ..faults import SiteFault
from ..host import files
from ..host.contents import Content
from ..job import Harness, Limits, Shape
from ..sandbox import disturbance
from ..sandbox.executor import Executor, Outcome, Sink, describe
from . import fabric, launchers, ports, shared_folder, worker
from .conductor import Conductor, within_output_limit
from .link import Link
from .multi_site import MultiSiteRun
from .worker import Part

NO_LOOPBACK = (
    "MPI needs the network here, even on one node: this node has no network namespaces, and can't give a"
    " run a loopback of its own in their place. The problem can allow it with shape.network = true."
)


@dataclass(frozen=True)
class Launcher:
    executor: Executor
    shape: Shape
    others: Sequence[Link] = ()  # To this site's nodes 1 and up.
    sites: MultiSiteRun | None = None
    mpi_launcher: str = ""  # The site's setting.
    as_if_several_nodes: bool = False  # For a test job on one node, to try the launcher for several.
    check_mpi: Callable[[Shape], object] | None = None  # Raises SiteFault unless MPI works in that shape.
    agreement: ports.Agreement = dataclasses.field(default_factory=ports.Agreement)

    @property
    def is_distributed(self) -> bool:
        return self.shape.nodes > 1 or self.sites is not None or self.as_if_several_nodes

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
        argv, is_mpi = [*program.argv, *arguments], shape.type == "mpi"
        part = Part(argv, limits, [], inputs or {}, variables, shared or {}, shape.network, bool(live))
        part = dataclasses.replace(part, stdin=stdin, cpus=shape.cpus, gpus=shape.gpus)
        if is_mpi:
            part = self._with_room_for_mpi(part)
        if self.is_distributed:
            part = dataclasses.replace(part, tree=files.read_tree(program.folder))
            if self.sites:
                return self.sites.run(part, self.executor, live)
            outcome = within_output_limit(self._across_nodes(part, live), limits)
        else:
            outcome = self._on_one_node(part, program.folder, live)
        if is_mpi and self.check_mpi and not outcome.succeeded and outcome.stopped in ("", "time"):
            self.check_mpi(shape)  # A launcher or a fabric that has broken looks like a crash or a hang.
        return outcome

    def _with_room_for_mpi(self, part: Part) -> Part:
        """MPI's own processes, threads and files come on top of the limits. Its memory does not."""
        mpi, ranks = launchers.mpiexec_for(self.mpi_launcher), len(self.shape.ranks(0))
        limits = dataclasses.replace(
            part.limits,
            processes=part.limits.processes + fabric.own_tasks(ranks),
            scratch=part.limits.scratch + mpi.shared_bytes(ranks),
        )
        variables = fabric.variables(
            network=part.network,
            has_tcp=self.is_distributed,
            is_oversubscribed=ranks > len(self.executor.cpus),
        )
        environment = {**variables, **mpi.variables(), **part.environment}
        return dataclasses.replace(part, limits=limits, environment=environment, peers=self.shape.count)

    def _on_one_node(self, part: Part, folder: Path, live: Sink | None) -> Outcome:
        executor, argv, is_mpi = self.executor, part.argv, self.shape.type == "mpi"
        if is_mpi:
            if not (part.network or executor.isolation.has_loopback):
                raise SiteFault(NO_LOOPBACK)
            argv = launchers.mpiexec_for(self.mpi_launcher).on_one_node(argv, self.shape.count)
        page_cache = executor.page_cache.prepare(part.inputs.values(), part.limits.memory)
        watch = disturbance.Watch(gpus=executor.gpus)
        outcome = executor.run(
            argv,
            folder,
            part.limits,
            inputs=part.inputs,
            stdin=None if is_mpi else part.stdin or b"",
            environment=part.environment,
            network=part.network,
            gpus=executor.gpus,
            live=live,
            shared=part.shared,
            copies=[{}] if is_mpi else self._copies(0),
            **fabric.access(part.peers, network=part.network),
        )
        if is_mpi and outcome.unstarted:
            raise SiteFault(f"mpiexec {describe(outcome, part.limits)}.")
        causes = watch.causes(outcome, len(executor.cpus))
        return dataclasses.replace(outcome, causes=causes, page_cache=page_cache)

    def _copies(self, index: int) -> list[dict[str, str]]:
        return [{"GRIDCHALLENGE_RANK": str(rank)} for rank in self.shape.ranks(index)]

    def _across_nodes(self, part: Part, live: Sink | None) -> Outcome:
        with worker.local(self.executor, platform.node()) as here:
            here.slurm_name = shared_folder.slurm_name()
            links = [here, *self.others[: self.shape.nodes - 1]]
            if self.shape.type == "mpi":
                names = {link.name: None for link in links}
                if len(names) < len(links):
                    raise SiteFault(f"The job's nodes are not all different machines: {', '.join(names)}.")
                ranks = {link: self.shape.ranks(index) for index, link in enumerate(links)}
                mpi = launchers.for_several_nodes(self.mpi_launcher)
                if self.executor.sandbox and not part.network:
                    part = dataclasses.replace(part, mesh=self.agreement.mesh(links[1:], len(ranks[here])))
                return mpi.across_nodes(part, ranks, self.executor, live)
            conductor = Conductor()
            parts = {
                link: dataclasses.replace(part, copies=self._copies(index))
                for index, link in enumerate(links)
            }
            conductor.prepare(parts, live)
            return conductor.finish(conductor.go(), part.limits)
