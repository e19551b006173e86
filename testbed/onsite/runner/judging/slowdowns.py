"""Notice that a node was slow in a round, although no process on it explains that, as under a hypervisor.

The witness is the reference. No reference can solve an input in fragments, so there it is the generator.
"""

from __future__ import annotations

import statistics
from collections.abc import Callable

from ..job import Case
from ..sandbox.disturbance import slow_reference
from ..sandbox.executor import Cause
from .inputs import Input
from .measurements import ACCEPTED, Measurement
from .measurer import Entry, Measurer, Slot

LIKE_SPEED = 0.03  # As between two sites that share a board.
USUAL_ROUND = 0.1  # How far an entry's round may be from its others before the reference has to vouch for it.


class Slowdowns:
    def __init__(self, measurer: Measurer, input_of: Callable[[Slot], Input]) -> None:
        self.programs, self.leader, self.input_of = measurer.programs, measurer.leader, input_of
        self.rounds = measurer.reference.rounds
        self.earlier: dict[Slot, Measurement] = {}  # The reference's, when the input was made ready.
        self.paces: dict[Slot | None, list[float]] = {}  # Of each node: before the rounds, and after each.

    def may_borrow(self, slot: Slot, earlier: Measurement) -> bool:
        """Whether the earlier time may stand, since this job's own times agree with those of that job."""
        self.earlier[slot] = earlier
        both = [one for one in self._timed_here(slot[1]) if one in self.earlier]
        ratios = [self.rounds[one][-1].seconds / self.earlier[one].seconds for one in both]
        return bool(ratios) and slot not in self.rounds and abs(statistics.median(ratios) - 1) <= LIKE_SPEED

    def lacks_witness(self, slot: Slot, entry: Entry) -> bool:
        """Whether the entry's round was unusual, and the reference has not run in it."""
        if not self._is_borrowed(slot):
            return False
        made = entry.rounds[slot][-1]
        if made.verdict != ACCEPTED:
            return made.verdict == "time_limit"
        others = (tries[-1] for one, tries in entry.rounds.items() if one[1] == slot[1] and one != slot)
        usual = statistics.median(one.outcome.seconds for one in others)
        return abs(made.outcome.seconds / usual - 1) > USUAL_ROUND

    def note_paces(self, slot: Slot | None) -> None:
        dealer = self.programs.dealer
        self.paces[slot] = self.leader.paces(dealer) if self.leader else [dealer.pace()]

    def witnessed(self, case: Case) -> list[Slot]:
        return self._timed_here(case) or [slot for slot in self.paces if slot and slot[1] == case]

    def usual(self, case: Case) -> Slot | None:
        """The reference's median round, if there are enough to tell."""
        slots = sorted(self._timed_here(case), key=self._seconds)
        return slots[(len(slots) - 1) // 2] if len(slots) >= 3 else None

    def causes(self, slot: Slot, usual: Slot | None) -> list[Cause]:
        """Why a round was slow, unless its input is just harder than that of the `usual` round."""
        if slot in self.paces:
            return self._slow_nodes(slot)
        seconds, earlier = self._seconds(slot), self.earlier.get(slot)
        if earlier and (causes := slow_reference(seconds, earlier.outcome.seconds)):
            return causes
        if not (usual and (causes := slow_reference(seconds, self._seconds(usual)))):
            return []
        was_slow = slow_reference(seconds, self._again(slot))
        return causes if was_slow or slow_reference(self._again(usual), self._seconds(usual)) else []

    def _slow_nodes(self, slot: Slot) -> list[Cause]:
        causes = []
        for rank, paces in enumerate(zip(*self.paces.values())):
            usual = statistics.median_low(paces)
            causes += slow_reference(self.paces[slot][rank], usual, f"the generator on rank {rank}")
        return causes

    def _is_borrowed(self, slot: Slot) -> bool:
        return slot in self.earlier and self.rounds[slot][-1] is self.earlier[slot]

    def _timed_here(self, case: Case) -> list[Slot]:
        return [slot for slot in self.rounds if slot[1] == case and not self._is_borrowed(slot)]

    def _seconds(self, slot: Slot) -> float:
        return self.rounds[slot][-1].outcome.seconds

    def _again(self, slot: Slot) -> float:
        return self.programs.solve(self.programs.reference, slot[1], self.input_of(slot)).outcome.seconds
