"""A model's requests that no replica holds, and finding the one that keeps killing replicas."""

from collections import Counter, deque
from collections.abc import Collection, Iterable
from typing import Generic

from ksweep.generation.request_queue import Key

_SHARED_LOSSES = 2  # One loss says nothing: nodes come and go.
_MOST_LOSSES = 5


class Unassigned(Generic[Key]):
    """A request that was there at two losses is a suspect, and goes out in ever smaller groups."""

    def __init__(self) -> None:
        self._waiting: deque[Key] = deque()
        self._suspects: deque[Key] = deque()
        self._losses: Counter[Key] = Counter()

    def __len__(self) -> int:
        """Without the suspects."""
        return len(self._waiting)

    @property
    def has_suspects(self) -> bool:
        return bool(self._suspects)

    def add(self, keys: Iterable[Key]) -> None:
        self._waiting.extend(keys)

    def take(self, most: int) -> list[Key]:
        return [self._waiting.popleft() for _ in range(min(most, len(self._waiting)))]

    def take_suspects(self, window: int) -> list[Key]:
        """A quarter as many after each loss: one at a time would take hours."""
        group: list[Key] = []
        most = window
        while self._suspects:
            most = min(most, window >> 2 * (self._losses[self._suspects[0]] - 1))
            if group and len(group) >= most:
                break
            group.append(self._suspects.popleft())
        return group

    def note_loss(self, held: Collection[Key]) -> list[Key]:
        """Takes them back, but for one that is given up, which it returns."""
        self._losses.update(iter(held))
        if len(held) == 1 and all(self._losses[key] >= _MOST_LOSSES for key in held):
            return [*held]
        self._suspects.extend(key for key in held if self._losses[key] >= _SHARED_LOSSES)
        self._waiting.extendleft([k for k in held if self._losses[k] < _SHARED_LOSSES][::-1])
        return []

    def forget(self, keys: Iterable[Key]) -> None:
        for key in keys if self._losses else ():
            del self._losses[key]
