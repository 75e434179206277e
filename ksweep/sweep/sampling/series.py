"""One arm's draws of one task: which have been made, and how many are sure to be used."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from ksweep.store.reading.stops import StopRule
from ksweep.store.samples import Slot

# A draw that could not be judged or repaired counts as failed: then the stop is not too early.
NEW, PENDING, FAILED, PASSED, REFUSED = range(5)

_USED_PER_SPARE_DRAW = 5

# For a task's position: how many draw numbers its vote needs at least, and whether they settle it.
Vote = Callable[[int], tuple[int, bool]]


@dataclass
class Allowance:
    """Of an arm's draws, how many are sure to be used, and how many were asked for beyond those."""

    sure: int = 0
    spare: int = 0

    @property
    def most_spare(self) -> int:
        return self.sure // _USED_PER_SPARE_DRAW


class Series:
    """The draws of one pass, task and arm."""

    def __init__(self, first: Slot, draws: int, allowance: Allowance) -> None:
        self.first, self.allowance = first, allowance
        self.states = bytearray(draws)  # By draw number.
        self.sure = 0  # The draws below this number will be used, however the pending ones end.
        self.stop: Stop | None = None
        self.is_closed = False
        self._next = 0

    def left(self, surely: bool = False) -> int:
        return 0 if self.is_closed else self.states.count(NEW, 0, self.sure if surely else None)

    @property
    def is_waiting(self) -> bool:
        """For a draw that is sure to be used."""
        is_due = not self.is_closed and self.states.find(NEW, self._next, self.sure) >= 0
        return is_due or self.states.find(PENDING, 0, self.sure) >= 0

    def upcoming(self) -> int | None:
        """The first draw that has not been asked for."""
        if self.is_closed or (draw := self.states.find(NEW, self._next)) < 0:
            return None
        self._next = draw
        return draw

    def take(self) -> None:
        """What `upcoming` gave."""
        self.states[self._next] = PENDING
        self.allowance.spare += self._next >= self.sure

    def note(self, draw: int, state: int) -> None:
        self.states[draw] = state
        self.allowance.sure -= state == REFUSED and draw < self.sure

    def raise_sure(self, sure: int) -> bytearray:
        """Returns the states of the draws that this adds."""
        added = self.states[self.sure : sure]
        self.sure += len(added)
        self.allowance.sure += len(added) - added.count(REFUSED)
        self.allowance.spare -= len(added) - added.count(NEW)
        return added


class Stop(Protocol):
    """Ends some series on their results. It goes by draw numbers, never by arrival."""

    @property
    def series(self) -> Sequence[Series]: ...

    def advance(self) -> bool:
        """Raises their `sure` as far as the results allow. True if they need no more draws."""

    def may_use(self, draw: int) -> bool: ...

    def risk(self, draw: int) -> float:
        """That this draw, which is not yet sure, will be past the stop. From 1 on it is likely."""


class UntilPasses:
    """Stops one series by a `StopRule`."""

    def __init__(self, series: Series, rule: StopRule) -> None:
        self.series, self._own, self._rule = [series], series, rule

    def advance(self) -> bool:
        own, rule = self._own, self._rule
        added, draws, may_pass = own.states[: own.sure], 0, 0
        while True:
            draws += len(added) - added.count(REFUSED)
            may_pass += len(added) - added.count(REFUSED) - added.count(FAILED)
            lacking = max(rule.min_draws - draws, rule.until_passes - may_pass, 0)
            if not (added := own.raise_sure(own.sure + lacking)):
                return not own.is_waiting

    def may_use(self, draw: int) -> bool:
        passed, failed = (self._own.states.count(state, 0, draw) for state in (PASSED, FAILED))
        return passed < self._rule.until_passes or passed + failed < self._rule.min_draws

    def risk(self, draw: int) -> float:
        """The passes to expect of the pending draws, as a share of those that are lacking."""
        passed, failed, pending = (
            self._own.states.count(state, 0, draw) for state in (PASSED, FAILED, PENDING)
        )
        lacking, rate = self._rule.until_passes - passed, (passed + 0.5) / (passed + failed + 1)
        return pending * rate / lacking if lacking > 0 else math.inf


class UntilSettled:
    """Stops all of a task's series together, once their vote is settled."""

    def __init__(self, series: Sequence[Series], vote: Vote) -> None:
        self.series, self._vote = series, vote
        self._sure, self._is_settled = 0, False

    def advance(self) -> bool:
        most = max(len(each.states) for each in self.series)
        while not any(each.is_waiting for each in self.series):
            if self._is_settled or self._sure >= most:
                return True
            needed, self._is_settled = self._vote(self.series[0].first.position)
            if needed <= self._sure and not self._is_settled:
                last = slice(self._sure - 1, self._sure)
                if not any(REFUSED in each.states[last] for each in self.series):
                    return False  # The count awaits a direct answer, or model-written tests.
                needed = self._sure + 1
            self._sure = max(needed, self._sure)
            for each in self.series:
                each.raise_sure(self._sure)
        return False

    def may_use(self, draw: int) -> bool:
        return not self._is_settled or draw < self._sure

    def risk(self, draw: int) -> float:
        """A vote that has stayed open for long is likely to stay so."""
        return math.inf if self._is_settled else 6 * (draw + 1 - self._sure) / self._sure
