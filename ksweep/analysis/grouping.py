"""Grouping candidates by their outputs, as `compare` sees them."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ksweep.executor.runner.compare import same

DIGEST_BYTES = 16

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

    def number(self, behaviour: bytes) -> int:
        """Its group, which it starts if there is none."""
        number = self.find(behaviour)
        if number is None:
            number, self._count = self._count, self._count + 1
            if self._tolerance is not None and (outputs := self._outputs(behaviour)):
                if len(self._leaders) == len(self._sums):
                    self._sums = np.resize(self._sums, 2 * len(self._sums))
                self._sums[len(self._leaders)] = _summary(outputs, self._tolerance)[0]
                self._leaders.append((number, outputs))
        self._numbers[behaviour] = number
        return number

    def find(self, behaviour: bytes) -> int | None:
        if behaviour in self._numbers or self._tolerance is None:
            return self._numbers.get(behaviour)
        outputs = self._outputs(behaviour)
        total, slack = _summary(outputs, self._tolerance)
        # Close outputs have close sums, which spares most of the comparisons.
        far = np.abs(self._sums[: len(self._leaders)] - total) > slack
        near = (self._leaders[position] for position in np.flatnonzero(~far))
        return next((n for n, leader in near if same(outputs, leader, self._tolerance)), None)

    def _outputs(self, behaviour: bytes) -> list[Any]:
        """Empty if any was too large to keep: then only an equal behaviour joins it."""
        starts = range(0, len(behaviour), DIGEST_BYTES)
        loaded = [self._load_output(behaviour[start : start + DIGEST_BYTES]) for start in starts]
        return [output for [output] in loaded] if all(loaded) else []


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
