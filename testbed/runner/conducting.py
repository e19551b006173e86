"""Start the parts of a run together, and time them all on node 0's clock."""

from __future__ import annotations

import dataclasses
import selectors
import time
from collections.abc import Callable

from . import parts
from .crew import Link
from .execution import GRACE_SECONDS, Outcome, Sink
from .faults import Fault, Stopped
from .job import Limits
from .parts import Order

CALLED_OFF = "called_off"  # Why a part stopped, when the reason lies with another.


class Conductor:
    """One run. Every part is heard to its end, even after a fault, so the links can carry another."""

    def __init__(self) -> None:
        self.sinks: dict[Link, Sink | None] = {}
        self.waiting: set[Link] = set()  # Ready, and not yet told to go.
        self.running: set[Link] = set()
        self.outcomes: dict[Link, Outcome] = {}
        self.ended_at: dict[Link, float] = {}
        self.faults: list[Fault] = []
        self.is_called_off = False

    def prepare(self, orders: dict[Link, Order], sink: Sink | None) -> None:
        """Have each part's sandbox made and its input put there, which is outside the time."""
        if self.is_called_off:
            return
        for link, order in orders.items():
            self.sinks[link] = sink
            self.running.add(link)
            order.send(link)
        self.require(lambda: self.waiting.issuperset(orders))

    def go(self) -> float:
        started = time.monotonic()
        while self.waiting and not self.is_called_off:
            self.waiting.pop().send("go")
        return started

    def require(self, condition: Callable[[], bool]) -> None:
        """Wait for something that no entry can delay, or for the run to be called off."""
        if not self._listen(lambda: self.is_called_off or condition(), GRACE_SECONDS):
            raise self._silence()

    def finish(self, started: float, limits: Limits) -> Outcome:
        """The run as a whole. The first part to fail gives the reason, and output is in the parts' order."""
        in_time = self._listen(lambda: not self.running, started + limits.seconds - time.monotonic())
        in_time = in_time or self.running.issubset(self.ended_at)  # Only reports are still on their way.
        if not in_time:
            self.call_off()
        if not self._listen(lambda: not self.running, 2 * GRACE_SECONDS):
            raise self._silence()
        if self.faults:
            raise self.faults[0]
        ordered = [self.outcomes[link] for link in self.sinks]
        own = [one for one in ordered if one.stopped != CALLED_OFF]
        seconds = max(max(self.ended_at.values()) - started, 0)
        stopped = next((one.stopped for one in own if one.stopped), "")
        return Outcome(
            status=next((one.status for one in own if one.status), 0),
            stopped=stopped or ("time" if seconds > limits.seconds else ""),
            unstarted=max(one.unstarted for one in ordered),
            seconds=seconds,
            cpu_seconds=sum(one.cpu_seconds for one in ordered),
            peak_memory=max(one.peak_memory for one in ordered),
            memory_method="cgroup" if all(one.memory_method == "cgroup" for one in ordered) else "sampling",
            output=b"".join(one.output for one in ordered),
            errors=b"".join(one.errors for one in ordered),
            errors_cut=any(one.errors_cut for one in ordered),
            causes=[f"on {link.name}, {why}" for link, one in self.outcomes.items() for why in one.causes],
        )

    def call_off(self) -> None:
        if not self.is_called_off:
            self.is_called_off = True
            for link in self.running:
                link.send("stop")

    def _listen(self, condition: Callable[[], bool], seconds: float) -> bool:
        deadline = time.monotonic() + seconds
        with selectors.DefaultSelector() as selector:
            for link in self.running:
                selector.register(link, selectors.EVENT_READ, link)
            while not condition():
                if time.monotonic() > deadline:
                    return False
                for key, _ in selector.select(deadline - time.monotonic()):
                    self._hear(key.data)
        return True

    def _hear(self, link: Link) -> None:
        now, message = time.monotonic(), link.receive()
        if message.kind == "ready":
            self.waiting.add(link)
        elif message.kind == "ended":
            self.ended_at[link] = now
        elif message.kind == "printed":
            if sink := self.sinks[link]:
                sink(message.blobs[0])
        else:
            self.ended_at.setdefault(link, now)
            self.running.discard(link)
            if message.kind == "fault":
                self.faults.append(parts.fault_of(message, link))
                self.call_off()
                return
            outcome = self.outcomes[link] = parts.outcome_of(message)
            if not outcome.succeeded:
                self.call_off()

    def _silence(self) -> Stopped:
        names = sorted({link.name for link in self.running - self.waiting or self.running})
        return Stopped(f"The run's part on {', '.join(names)} doesn't answer.")


def within_output_limit(outcome: Outcome, limits: Limits) -> Outcome:
    if len(outcome.output) <= limits.output:
        return outcome
    stopped = outcome.stopped or ("" if limits.drops_output else "output")
    return dataclasses.replace(outcome, output=outcome.output[: limits.output], stopped=stopped)
