"""Finding a stored verdict by its job.

Jobs are digests, so an index in SQLite would be rewritten nearly whole at every commit. This one
is in memory, at 22 bytes a verdict, and is loaded from entries that are only ever appended.
"""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ksweep.store.columns import Integers
from ksweep.store.writer import Writer
from ksweep.tasks.verdicts import VERDICTS

_ENTRY = np.dtype([("high", "<u8"), ("low", "<u8"), ("state", "u1")])
_FAILS_VISIBLE = 0x80  # In a state, beside the verdict's place in VERDICTS.
_STATES = {verdict: number for number, verdict in enumerate(VERDICTS)}
_MOST_RECENT = 1 << 16
_UNINDEXED = "SELECT id, job, verdict, visible_passed FROM verdicts WHERE id > ? ORDER BY id"


class StoredVerdict(NamedTuple):
    id: int
    verdict: str
    fails_a_visible_case: bool


class VerdictIndex:
    """Verdicts are numbered from 1 without gaps, and the index gives out the numbers."""

    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        parts = writer.connection.execute("SELECT body FROM verdict_index ORDER BY id")
        entries = np.frombuffer(b"".join(body for (body,) in parts), _ENTRY)
        order = np.argsort(entries["high"])
        self._high, self._low = entries["high"][order], entries["low"][order]
        self._ids = order.astype(np.uint32) + 1
        self._states = bytearray(1) + entries["state"].tobytes()  # By id.
        self._recent: dict[bytes, int] = {}
        self._unsaved = bytearray()
        self._add_unindexed()

    def find(self, jobs: Sequence[bytes]) -> list[StoredVerdict | None]:
        ids = [*map(self._recent.get, jobs)]
        if jobs and self._ids.size:
            high, low = np.frombuffer(b"".join(jobs), "<u8").reshape(-1, 2).T
            places = np.searchsorted(self._high, high).clip(max=self._ids.size - 1)
            is_there = (self._high[places] == high) & (self._low[places] == low)
            for number in np.flatnonzero(is_there).tolist():
                ids[number] = int(self._ids[places[number]])
        return [self._stored(each) if each else None for each in ids]

    def add(self, job: bytes, verdict: str, visible_passed: bool | None) -> StoredVerdict:
        fails = visible_passed is not None and not visible_passed
        number, state = len(self._states), _STATES[verdict] + fails * _FAILS_VISIBLE
        self._states.append(state)
        self._unsaved += job
        self._unsaved.append(state)
        self._recent[job] = number
        return StoredVerdict(number, verdict, fails)

    def save(self) -> None:
        """To be called in the transaction that adds the verdicts."""
        if self._unsaved:
            first = len(self._states) - len(self._unsaved) // _ENTRY.itemsize
            self._writer.write(
                "REPLACE INTO verdict_index VALUES (?, ?)", (first, bytes(self._unsaved))
            )
            self._unsaved.clear()
        if len(self._recent) >= _MOST_RECENT:
            self._sort_in_recent()

    def tally(self, ids: Integers) -> Counter[str]:
        states = np.frombuffer(self._states, np.uint8)[ids] % _FAILS_VISIBLE
        return Counter(dict(zip(VERDICTS, np.bincount(states).tolist(), strict=False)))

    def _stored(self, number: int) -> StoredVerdict:
        fails, verdict = divmod(self._states[number], _FAILS_VISIBLE)
        return StoredVerdict(number, VERDICTS[verdict], bool(fails))

    def _sort_in_recent(self) -> None:
        keys = np.frombuffer(b"".join(self._recent), "<u8").reshape(-1, 2)
        order = np.argsort(keys[:, 0])
        high, low = keys[order].T
        places = np.searchsorted(self._high, high)
        self._high = np.insert(self._high, places, high)
        self._low = np.insert(self._low, places, low)
        self._ids = np.insert(self._ids, places, np.array([*self._recent.values()])[order])
        self._recent.clear()

    def _add_unindexed(self) -> None:
        """Those of format 1, and those of a merged run."""
        page = f"{_UNINDEXED} LIMIT {_MOST_RECENT}"
        while rows := self._writer.connection.execute(page, [len(self._states) - 1]).fetchall():
            for number, job, verdict, visible_passed in rows:
                while len(self._states) < number:  # Only if someone has deleted rows by hand.
                    self.add(bytes(len(job)), verdict, None)
                self.add(job, verdict, visible_passed)
            self.save()
            self._writer.commit()
