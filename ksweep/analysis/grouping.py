"""Grouping candidates by their outputs, as `compare` sees them."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ksweep.executor.runner.compare import same

_DIGEST_BYTES = 16

LoadOutput = Callable[[bytes], list[Any]]


class Groups:
    """Numbers behaviours in the order in which they are first seen.

    Closeness is not transitive, so under a tolerance a behaviour joins the first group whose
    first member it is close to.
    """

    def __init__(self, tolerance: float | None, load_output: LoadOutput) -> None:
        self._tolerance = tolerance
        self._load_output = load_output
        self._numbers: dict[bytes, int] = {}
        self._count = 0
        self._leaders: list[tuple[int, list[Any]]] = []
        self._sums = np.empty(16)

    def __len__(self) -> int:
        return self._count

    def number(self, behaviour: bytes) -> int:
        if behaviour not in self._numbers:
            self._numbers[behaviour] = self._join_or_start(behaviour)
        return self._numbers[behaviour]

    def _join_or_start(self, behaviour: bytes) -> int:
        starts = range(0, len(behaviour), _DIGEST_BYTES) if self._tolerance is not None else []
        digests = [behaviour[start : start + _DIGEST_BYTES] for start in starts]
        outputs = [output for digest in digests for output in self._load_output(digest)]
        if self._tolerance is not None and len(outputs) == len(digests):
            total, slack = _summary(outputs, self._tolerance)
            # Close outputs have close sums, which spares most of the comparisons.
            with np.errstate(all="ignore"):
                far = np.abs(self._sums[: len(self._leaders)] - total) > slack
            for position in np.flatnonzero(~far):
                number, leader = self._leaders[position]
                if same(outputs, leader, self._tolerance):
                    return number
            if len(self._leaders) == len(self._sums):
                self._sums = np.resize(self._sums, 2 * len(self._sums))
            self._sums[len(self._leaders)] = total
            self._leaders.append((self._count, outputs))
        self._count += 1
        return self._count - 1


def _summary(outputs: list[Any], tolerance: float) -> tuple[float, float]:
    """The sum of all numbers in the outputs, and how far a close leader's sum can be from it."""
    total = size = 0.0
    waiting = [outputs]
    while waiting:
        for item in waiting.pop():
            if isinstance(item, list | dict):
                waiting.append(item if isinstance(item, list) else list(item.values()))
            elif isinstance(item, int | float):
                if not abs(item) < 1e200:
                    return math.nan, math.inf
                total, size = total + item, size + abs(item) + 1
    return total, size * (2 * tolerance + 1e-9) if tolerance <= 0.5 else math.inf
