"""Start the parts of a run together, and time them all on the leader's clock."""

from __future__ import annotations

import dataclasses
import selectors
import time
from collections.abc import Callable, Collection, Mapping

from ..faults import Fault, Stopped
from ..job import Limits
from ..sandbox.executor import GRACE_SECONDS, Outcome, Sink
from .link import Link
from .worker import Part

CALLED_OFF = "called_off"  # The `stopped` of a part that the conductor stopped.


class Conductor:
    """Conducts one run. Every part is heard to its end, even after a fault, so links can be reused."""

    def __init__(self, *, stops_on_failure: bool = True, optional: Collection[Link] = ()) -> None:
        """The run goes on without an `optional` part that is lost or has a fault."""
        self.stops_on_failure, self.optional = stops_on_failure, optional
        self.sinks: dict[Link, Sink | None] = {}
        self.waiting: set[Link] = set()  # Ready, and not yet told to go.
        self.running: set[Link] = set()
        self.outcomes: dict[Link, Outcome] = {}
        self.ended_at: dict[Link, float] = {}
        self.faults: list[Fault] = []
        self.is_called_off = False

    def prepare(self, parts: Mapping[Link, Part | None], sink: Sink | None) -> None:
        """Have each node make its sandbox and put its input there, which is not timed.

        A node whose part is None has made its own.
        """
        if self.is_called_off:
            return
        for link, part in parts.items():
            self.sinks[link] = sink
            self.running.add(link)
            if part:
                part.send(link)
        self.require(lambda: self.waiting >= self.running.intersection(parts))

    def go(self) -> float:
        started = time.monotonic()
        while self.waiting and not self.is_called_off:
            self.waiting.pop().send("go")
        return started

    def require(self, condition: Callable[[], bool]) -> None:
        if not self.wait(condition):
            raise self._silence()

    def wait(self, condition: Callable[[], bool]) -> bool:
        """Wait for something that no entry can delay, or for the run to be called off. False if in vain."""
        return self._listen(lambda: self.is_called_off or condition(), GRACE_SECONDS)

    def finish(self, started: float, limits: Limits) -> Outcome:
        """Wait for the parts, and add up their outcomes. The lowest rank that failed gives the reason."""
        in_time = self._listen(lambda: not self.running, started + limits.seconds - time.monotonic())
        in_time = in_time or self.running.issubset(self.ended_at)  # Only reports are still on their way.
        if not in_time:
            self.call_off()
        if not self._listen(lambda: not self.running, 2 * GRACE_SECONDS):
            raise self._silence()
        if self.faults:
            raise self.faults[0]
        ordered = [self.outcomes[link] for link in self.sinks if link in self.outcomes]
        own = [one for one in ordered if one.stopped != CALLED_OFF]
        seconds = max(max(self.ended_at.values()) - started, 0)
        stopped = next((one.stopped for one in own if one.stopped), "")
        return Outcome(
            status=next((one.status for one in own if one.status), 0),
            stopped=stopped or ("time" if seconds > limits.seconds else ""),
            unstarted=max(one.unstarted for one in ordered),
            seconds=seconds,
            cpu_seconds=sum(one.cpu_seconds for one in ordered),
            wait_seconds=sum(one.wait_seconds for one in ordered),
            peak_memory=max(one.peak_memory for one in ordered),
            memory_method="cgroup" if all(one.memory_method == "cgroup" for one in ordered) else "sampling",
            page_cache=min((one.page_cache for one in ordered if one.page_cache), default=""),
            output=b"".join(one.output for one in ordered),
            errors=b"".join(one.errors for one in ordered),
            errors_cut=any(one.errors_cut for one in ordered),
            causes=[
                {**cause, "text": f"on {link.name}, {cause['text']}"}
                for link, one in self.outcomes.items()
                for cause in one.causes
            ],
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
                    if key.data not in self.running:
                        selector.unregister(key.data)
        return True

    def _hear(self, link: Link) -> None:
        now = time.monotonic()
        try:
            message = link.receive()
        except Stopped:
            raise
        except Fault as fault:
            self.running.discard(link)
            if link not in self.optional:
                self.faults.append(fault)
            if not self.optional:
                self.call_off()
            return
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
            output, errors = message.blobs
            outcome = self.outcomes[link] = Outcome(**message.fields, output=output, errors=errors)
            if self.stops_on_failure and not outcome.succeeded:
                self.call_off()

    def _silence(self) -> Stopped:
        names = sorted({link.name for link in self.running - self.waiting or self.running})
        return Stopped(f"The run's part on {', '.join(names)} doesn't answer.")


def within_output_limit(outcome: Outcome, limits: Limits) -> Outcome:
    if len(outcome.output) <= limits.output:
        return outcome
    stopped = outcome.stopped or ("" if limits.drops_output else "output")
    return dataclasses.replace(outcome, output=outcome.output[: limits.output], stopped=stopped)
