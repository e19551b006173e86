"""One node's part in a run on several: how node 0 orders it, and how the node carries it out."""

from __future__ import annotations

import dataclasses
import platform
import select
import socket
import tempfile
import threading
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from . import clock, disturbance, files
from .crew import Gone, Link, Message
from .execution import GRACE_SECONDS, Executor, Outcome
from .faults import ClockLost, Fault, SiteFault, Stopped
from .job import Limits

FOLDER_VARIABLE = "GRIDCHALLENGE_FOLDER"


@dataclass(frozen=True)
class Order:
    argv: list[str]
    limits: Limits
    tree: Sequence[files.Member]
    inputs: Mapping[str, bytes]
    environment: Mapping[str, str]
    shared: Mapping[str, Path]
    network: bool
    is_live: bool
    copies: Sequence[Mapping[str, str]] = ({},)
    keeps_input_open: bool = False

    def send(self, link: Link) -> None:
        link.send(
            "order",
            [*(content for _, _, content in self.tree), *self.inputs.values()],
            argv=self.argv,
            limits=dataclasses.asdict(self.limits),
            tree=[[name, mode] for name, mode, _ in self.tree],
            inputs=list(self.inputs),
            environment=dict(self.environment),
            shared={variable: str(path) for variable, path in self.shared.items()},
            network=self.network,
            is_live=self.is_live,
            copies=[dict(copy) for copy in self.copies],
            keeps_input_open=self.keeps_input_open,
        )

    @classmethod
    def read(cls, message: Message) -> Order:
        fields, blobs = dict(message.fields), iter(message.blobs)
        fields["limits"] = Limits(**fields["limits"])
        fields["tree"] = [(name, mode, next(blobs)) for name, mode in fields["tree"]]
        fields["inputs"] = {name: next(blobs) for name in fields["inputs"]}
        fields["shared"] = {variable: Path(path) for variable, path in fields["shared"].items()}
        return cls(**fields)


def outcome_of(message: Message) -> Outcome:
    output, errors = message.blobs
    return Outcome(**message.fields, output=output, errors=errors)


def fault_of(message: Message, link: Link) -> Fault:
    kind = ClockLost if message.fields["kind"] == ClockLost.kind else SiteFault
    return kind(f"On {link.name}: {message.fields['message']}")


def follow(link: Link, workplace: AbstractContextManager[Executor]) -> None:
    """Carry out node 0's orders until it has finished."""
    try:
        with workplace as executor:
            link.send("set_up")
            _serve(link, executor)
    except Gone:
        return
    except (Fault, OSError) as error:
        with suppress(Gone):
            _send_fault(link, error)
        raise


def await_setup(links: Sequence[Link]) -> None:
    for link in links:
        if not select.select([link], [], [], 2 * GRACE_SECONDS)[0]:
            raise Stopped(f"The runner on {link.name} doesn't answer.")
        message = link.receive()
        if message.kind == "fault":
            raise fault_of(message, link)


@contextmanager
def local(executor: Executor) -> Iterator[Link]:
    """A link to this node itself, so that node 0 does its part as the others do."""
    near, far = (Link(end, platform.node()) for end in socket.socketpair())

    def serve() -> None:
        with closing(far), suppress(Gone):
            _serve(far, executor)

    thread = threading.Thread(target=serve, daemon=True)
    thread.start()
    try:
        yield near
    finally:
        near.close()
        thread.join(GRACE_SECONDS)


def _serve(link: Link, executor: Executor) -> None:
    while True:
        message = link.receive()
        if message.kind != "order":  # Word to stop a run that has already ended here.
            continue
        try:
            outcome = _carry_out(Order.read(message), link, executor)
        except Stopped:
            raise
        except (Fault, OSError) as error:
            _send_fault(link, error)
        else:
            fields = dataclasses.asdict(outcome)
            link.send("outcome", [fields.pop("output"), fields.pop("errors")], **fields)


def _send_fault(link: Link, error: Exception) -> None:
    link.send("fault", kind=error.kind if isinstance(error, Fault) else "site", message=str(error))


def _carry_out(order: Order, link: Link, executor: Executor) -> Outcome:
    folder = Path(tempfile.mkdtemp(dir=executor.work))
    ours, clocks = socket.socketpair()

    def run() -> Outcome:
        with clocks:
            files.write_tree(folder / "program", order.tree)
            watch = disturbance.Watch()
            outcome = executor.run(
                order.argv,
                folder / "program",
                order.limits,
                inputs=order.inputs,
                stdin=None if order.keeps_input_open else b"",
                environment={**order.environment, FOLDER_VARIABLE: f"{executor.isolation.root}/tmp/work"},
                network=order.network,
                live=(lambda chunk: link.send("printed", [chunk])) if order.is_live else None,
                shared=order.shared,
                copies=order.copies,
                control=clocks.fileno(),
            )
            return dataclasses.replace(outcome, causes=watch.causes())

    try:
        # However this is left, closing the socket stops the clock before the thread is waited for.
        with ThreadPoolExecutor(1) as pool, ours:
            running = pool.submit(run)
            _relay(link, ours)
        return running.result()
    finally:
        files.remove(folder)


def _relay(link: Link, control: socket.socket) -> None:
    """Pass words between node 0 and the clock, until the clock has gone."""
    while True:
        if control.fileno() in select.select([link.fileno(), control.fileno()], [], [])[0]:
            said = b""
            with suppress(ConnectionError):
                said = control.recv(1)
            if not said:
                return
            link.send("ready" if said == clock.READY else "ended")
        else:
            word = clock.GO if link.receive().kind == "go" else clock.STOP
            with suppress(ConnectionError):
                control.send(word)
