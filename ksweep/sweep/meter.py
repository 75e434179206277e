"""Measuring a running sweep: its counts, its rate, and the selectors' totals so far."""

import time
from collections.abc import Iterable, Iterator
from functools import cached_property

from ksweep.analysis.selection.scoring import score
from ksweep.pools.loading import LivePool
from ksweep.selectors.catalogue import selector_for, why_not
from ksweep.store.reading.reader import Reader
from ksweep.store.status import Rate
from ksweep.store.writing.ledger import Ledger
from ksweep.sweep.progress import Progress
from ksweep.tasks.verdicts import VERDICTS

_SHOWN = ("direct", "random", "first_passing", "consensus_2", "oracle")
_SCORING_SHARE = 0.01  # Of the driver's time, so that watching a sweep does not slow it.
_SCORING_SECONDS, _LAST_SCORING_SECONDS = 0.015, 0.1


class StaleTasks:
    """The positions of tasks that have new verdicts. The longest wait goes first."""

    def __init__(self, positions: Iterable[int]) -> None:
        self._positions = dict.fromkeys(positions)

    def add(self, positions: Iterable[int]) -> None:
        self._positions |= dict.fromkeys(positions)

    def take_for(self, seconds: float) -> Iterator[int]:
        """The seconds are this thread's own, so a busy machine gets through as many."""
        deadline = time.thread_time() + seconds
        while self._positions and time.thread_time() < deadline:
            del self._positions[position := next(iter(self._positions))]
            yield position


class ProgressMeter:
    """Scores each task as the report would, as its draws finish."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._selectors = [*map(selector_for, _SHOWN)]
        self._correct: dict[int, list[float]] = {}  # By task, for each selector.
        self._available: set[str] = set()
        self._may_score_at = 0.0
        self._rate = Rate()
        self.stale = StaleTasks(range(len(ledger.plan.tasks)) if ledger.verdicts else [])

    @cached_property
    def _pools(self) -> list[LivePool]:
        """Not before the samples have been read, since any of them may add an arm."""
        reader = Reader(self._ledger.writer.connection, self._ledger.plan)
        return [LivePool(reader, task) for task in reader.plan.tasks]

    def score(self, is_last: bool) -> None:
        began = time.monotonic()
        if self._ledger.plan.is_being_read or (not is_last and began < self._may_score_at):
            return
        for position in self.stale.take_for(_LAST_SCORING_SECONDS if is_last else _SCORING_SECONDS):
            if pool := self._pools[position].refreshed():
                self._available |= pool.offers
                self._correct[position] = [score(each, pool).correct for each in self._selectors]
        # One large task can take much longer than it was given.
        self._may_score_at = began + (time.monotonic() - began) / _SCORING_SHARE

    def measure(self, attempts_to_come: int, tokens: float, has_started: bool) -> Progress:
        if not has_started:
            self._rate = Rate()  # It would measure Ray's start.
        ledger = self._ledger
        done, total = ledger.verdicts.total() + ledger.given_up, ledger.total + attempts_to_come
        rate, sums = self._rate.at(done), map(sum, zip(*self._correct.values(), strict=True))
        return Progress(
            done=done,
            total=total,
            rate=rate,
            seconds_left=(total - done) / rate if rate and not ledger.plan.is_being_read else None,
            verdicts={name: ledger.verdicts[name] for name in VERDICTS},
            tasks=len(self._correct),
            selectors={
                selector.key: correct
                for selector, correct in zip(self._selectors, sums, strict=False)
                if why_not(selector, self._available) is None
            },
            tokens=round(tokens),
            rows_left=ledger.rows_lacking,
            is_reading=ledger.plan.is_being_read,
        )
