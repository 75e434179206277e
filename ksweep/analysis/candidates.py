"""From a task's attempts to its candidates: what each draw ends with."""

from collections.abc import Iterable, Iterator
from itertools import groupby

from ksweep.tasks.verdicts import AttemptRow


def draws(attempts: Iterable[AttemptRow]) -> Iterator[list[AttemptRow]]:
    """Each draw's attempts. They must come in pool order."""
    return (list(rows) for _, rows in groupby(attempts, key=lambda row: row[:2]))


def candidate_of(draw: list[AttemptRow]) -> AttemptRow:
    """The first attempt that fails no visible case, else the last. All must be judged."""
    return next((row for row in draw if row.visible_passed in (True, None)), draw[-1])
