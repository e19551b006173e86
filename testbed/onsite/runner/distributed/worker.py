"""One node's part of a run on several nodes. The worker runs it when the leader's conductor says so."""

from __future__ import annotations

import dataclasses
import os
import select
import socket
import tempfile
import threading
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..clock import clock
from ..faults import Fault, Stopped
from ..host import files, machine
from ..host.contents import Content, OnDisk
from ..host.gpus import describe_gpus
from ..job import Limits
from ..sandbox import disturbance
from ..sandbox.executor import GRACE_SECONDS, Executor, Outcome, Sink
from ..sandbox.isolation import Mesh
from . import fabric, pmix_filter, ports
from .link import Link, Lost, Message

FOLDER_VARIABLE = "GRIDCHALLENGE_FOLDER"


@dataclass(frozen=True)
class Part:
    """What one node runs. Most fields are the arguments of `Executor.run`."""

    argv: list[str]
    limits: Limits
    tree: Sequence[files.Member]  # The built program.
    inputs: Mapping[str, Content]  # Those on disk must be where every node finds them.
    environment: Mapping[str, str]
    shared: Mapping[str, Path]
    network: bool
    is_live: bool
    copies: Sequence[Mapping[str, str]] = ({},)
    stdin: str | None = ""  # The name of an input, or None to keep it open and silent.
    cpus: int = 0
    gpus: int = 0
    neighbours: Sequence[int] = ()  # The uids that run other parts on the same machine.
    peers: int = 0  # In an MPI run, how many ranks or daemons one process may have to deal with.
    uses_slurms_pmix: bool = False  # Each of `copies` is then a rank, with the variables that srun gave it.
    gate: Sequence[int] = ()  # Across sites. It has a descriptor, so the part can't leave this process.
    mesh: Mesh | None = None  # For MPI on several nodes, if it doesn't have the network.

    def send(self, link: Link) -> None:
        fields = vars(self) | {
            "limits": vars(self.limits),
            "tree": [[name, mode] for name, mode, _ in self.tree],
            "inputs": {
                name: str(one.path) if isinstance(one, OnDisk) else None for name, one in self.inputs.items()
            },
            "shared": {variable: str(path) for variable, path in self.shared.items()},
        }
        in_memory = [content for content in self.inputs.values() if isinstance(content, bytes)]
        link.send("part", [*(content for _, _, content in self.tree), *in_memory], **fields)

    @classmethod
    def read(cls, message: Message) -> Part:
        fields, blobs = dict(message.fields), iter(message.blobs)
        fields["limits"] = Limits(**fields["limits"])
        fields["mesh"] = fields["mesh"] and Mesh(*fields["mesh"])
        fields["tree"] = [(name, mode, next(blobs)) for name, mode in fields["tree"]]
        fields["inputs"] = {
            name: OnDisk(Path(path)) if path else next(blobs) for name, path in fields["inputs"].items()
        }
        fields["shared"] = {variable: Path(path) for variable, path in fields["shared"].items()}
        return cls(**fields)


def figures(outcome: Outcome) -> dict[str, Any]:
    """The fields of an outcome, without anything that the program printed or wrote."""
    return {name: value for name, value in vars(outcome).items() if name not in ("output", "errors", "files")}


def next_request(link: Link) -> Message:
    """The leader's next message, skipping signals for a part that has already ended."""
    while (message := link.receive()).kind in ("go", "stop"):
        pass
    return message


def follow(link: Link, workspace: AbstractContextManager[Executor]) -> None:
    """Run the parts that node 0 of this site sends, until it closes the link."""
    try:
        with workspace as executor:
            link.send("set_up", cpus=machine.describe(len(executor.cpus)), gpu=describe_gpus(executor.gpus))
            _serve(link, executor)
    except (Fault, OSError) as error:
        link.send_fault(error)
        raise


@contextmanager
def local(executor: Executor, name: str) -> Iterator[Link]:
    """A link to a worker in this process, so that the leader runs its own part as the others do."""
    ends, secret = socket.socketpair(), os.urandom(32).hex()
    near, far = Link(ends[0], secret, name, leads=True), Link(ends[1], secret, name, leads=False)

    def serve() -> None:
        with closing(far):
            _serve(far, executor)

    thread = threading.Thread(target=serve, daemon=True)
    thread.start()
    try:
        yield near
    finally:
        near.close()
        thread.join(GRACE_SECONDS)


def run(
    part: Part, link: Link, executor: Executor, live: Sink | None, *, outlives_leader: bool = False
) -> Outcome:
    """Set the part up, run it on the conductor's signal, and note what disturbed it."""
    folder = Path(tempfile.mkdtemp(dir=executor.work))
    executor = executor.restricted(part.cpus, part.gpus)
    control, clocks_end = socket.socketpair()

    def execute() -> Outcome:
        is_filtered = part.uses_slurms_pmix
        filtered = pmix_filter.between(part.copies) if is_filtered else nullcontext((part.copies, 0))
        with clocks_end, filtered as (copies, pmix_port):
            files.write_tree(folder / "program", part.tree)
            page_cache = executor.page_cache.prepare(part.inputs.values(), part.limits.memory)
            watch = disturbance.Watch(part.neighbours, executor.gpus)
            outcome = executor.run(
                part.argv,
                folder / "program",
                part.limits,
                inputs=part.inputs,
                stdin=b"" if part.stdin == "" else part.stdin,
                environment={**part.environment, FOLDER_VARIABLE: f"{executor.isolation.root}/tmp/work"},
                network=part.network,
                gpus=executor.gpus,
                live=live if part.is_live else None,
                shared=part.shared,
                copies=copies,
                control=clocks_end.fileno(),
                stops_on_failure=part.uses_slurms_pmix,  # There is no mpiexec to end the other ranks.
                closed_port=pmix_port if executor.sandbox else 0,
                gate=part.gate,
                mesh=part.mesh and part.mesh._replace(open_ports=pmix_filter.ports_in(copies)),
                **fabric.access(part.peers, network=part.network),
            )
            causes = watch.causes(outcome, len(executor.cpus))
            # Parts that share a machine are load to each other, so there only other accounts' work counts.
            causes = [cause for cause in causes if not (cause["is_load"] and part.neighbours)]
            return dataclasses.replace(outcome, causes=causes, page_cache=page_cache)

    try:
        # However this block is left, closing the socket stops the clock before the thread is waited for.
        with ThreadPoolExecutor(1) as pool, control:
            running = pool.submit(execute)
            _relay(link, control, outlives_leader=outlives_leader)
        return running.result()
    finally:
        files.remove(folder)


def _serve(link: Link, executor: Executor) -> None:
    with (
        suppress(Lost),
        closing(ports.Holder()) as holder,
    ):  # The leader closes the link when it has finished.
        while True:
            if (request := next_request(link)).kind == "hold":
                link.send("held", **holder.hold(**request.fields))
                continue
            try:
                outcome = run(Part.read(request), link, executor, lambda chunk: link.send("printed", [chunk]))
            except (Stopped, Lost):
                raise
            except (Fault, OSError) as error:
                link.send_fault(error)
            else:
                link.send("outcome", [outcome.output, outcome.errors], **figures(outcome))


def _relay(link: Link, control: socket.socket, *, outlives_leader: bool) -> None:
    """Pass signals between the conductor and the clock, until the clock has gone."""
    watched, has_started = select.poll(), False  # The leader of many nodes has too many files for select.
    watched.register(link, select.POLLIN)
    watched.register(control, select.POLLIN)
    while True:
        if control.fileno() in dict(watched.poll()):
            signal = b""
            with suppress(ConnectionError):
                signal = control.recv(1)
            if not signal:
                return
            link.send("ready" if signal == clock.READY else "ended")
            continue
        try:
            has_started = link.receive().kind == "go"
        except Fault as fault:
            if isinstance(fault, Stopped) or not (outlives_leader and has_started):
                raise
            watched.unregister(link)
        else:
            with suppress(ConnectionError):
                control.send(clock.GO if has_started else clock.STOP)
