"""Which of a task's draws count, where arms stop on their results."""

from bisect import bisect_left
from collections.abc import Collection, Mapping, Sequence

import numpy as np

from ksweep.analysis.pool import Stopped
from ksweep.analysis.stats.pass_at_k import Counts
from ksweep.pools.candidates import Draws
from ksweep.store.plan import PlannedTask
from ksweep.store.reading.reader import Reader
from ksweep.store.reading.records import Records
from ksweep.store.reading.stops import is_below


def _below(records: Records, ends: Mapping[str, int]) -> Records:
    return records.where([is_below(row, ends) for row in records.rows]) if ends else records


class TaskStops:
    """Draws up to an arm's stop count for pass@k. Only the first `min_draws` are in the pool."""

    def __init__(
        self, reader: Reader, task: PlannedTask, records: Records, first_only: Collection[str] = ()
    ) -> None:
        """`records` are all the task's. The arms in `first_only` are taken to end with the pool."""
        self._reader, self._first_only = reader, first_only
        self._pool_ends = reader.pool_ends(task)
        self.ends = reader.stops(task, records.rows)
        self._saved: dict[str, Sequence[int]] = {
            arm: range(end, reader.plan.orders[arm].draws)
            if arm in reader.plan.orders
            else [r.draw for r in records.rows if r.draw >= end and r.arm == arm and not r.attempt]
            for arm, end in self.ends.items()
        }

    def counted(self, records: Records) -> Records:
        return _below(records, self.ends)

    def paid_for(self, records: Records) -> Records:
        """Those that count, and those that a model was drawing at the stop."""
        ends = {arm: end for arm, end in self.ends.items() if arm not in self._reader.plan.orders}
        return _below(records, ends)

    def pooled(self, records: Records) -> Records:
        return _below(records, self._pool_ends)

    def of_arm(
        self, arm: str, records: Records, below: int | None
    ) -> tuple[Stopped, Sequence[int]]:
        """With the texts behind its `counts`. `records` are the whole, judged and counted draws
        that are numbered `below` that."""
        own = records.where([row.arm == arm for row in records.rows])
        saved = self._saved.get(arm, ())
        if arm in self._first_only:
            own, saved = self.pooled(own), ()
        draws, rule = Draws.of(own.rows), self._reader.stop_rules[arm]
        passes = np.array([row.verdict == "pass" for row in own.rows], np.bool_)
        passed = passes[draws.candidates]
        possible = passed.size + (len(saved) if below is None else bisect_left(saved, below))
        counts = Counts.at_stop(
            passed.size, int(passed.sum()), possible, rule.until_passes, rule.min_draws
        )
        first_passed = int(passes[draws.starts[: counts.draws]].sum())
        return Stopped(passed, counts, first_passed), own.at(draws.candidates[: counts.draws]).texts
