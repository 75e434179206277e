"""What a deployable selector may see of one task. Hidden verdicts are not in it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ksweep.selectors.runs import NOTHING_RUN, Integers, Runs

NO_GROUP = -1

Flags = NDArray[np.bool_]
Numbers = NDArray[np.int32]
Values = NDArray[np.float64]


def unknown(count: int) -> Values:
    return np.broadcast_to(np.nan, count)  # It takes no memory.


@dataclass(frozen=True)
class Evidence:
    """One entry for each candidate of the program arms, in pool order. NaN is unknown."""

    eligible: Flags
    arm: Numbers
    # Eligible candidates with the same outputs share a number. Groups are numbered from 0 in the
    # order in which they start; any other candidate has NO_GROUP.
    group: Numbers
    direct_group: int  # The group whose outputs equal the direct answer, or NO_GROUP.
    program: Numbers  # Copies of one text share a number.
    score: Values
    logprob: Values
    length: Values  # In bytes.
    wins: Values  # Of the judge's contenders.
    runs: Runs  # Behind `outputs`, `passes` and `repeats`.
    row: Integers  # In `runs`.

    @classmethod
    def of(cls, eligible: Flags, arm: Numbers, group: Numbers, direct_group: int) -> "Evidence":
        """With nothing more known."""
        count = len(eligible)
        program, row = np.arange(count, dtype=np.int32), np.broadcast_to(0, count)
        score = logprob = length = wins = unknown(count)
        known = eligible, arm, group, direct_group, program
        return cls(*known, score, logprob, length, wins, NOTHING_RUN, row)

    @property
    def outputs(self) -> NDArray[np.intp]:
        """By candidate and input, a number that equal outputs share: 0 for None, -1 for none."""
        return self.runs.values[self.runs.cells[self.row]].astype(np.intp)

    @property
    def passes(self) -> Flags:
        """By candidate and distinct model-written test."""
        return self.runs.passes[self.row]

    @property
    def repeats(self) -> NDArray[np.intp]:
        """How often each of those tests was written."""
        return self.runs.repeats.astype(np.intp)

    def subset(self, members: NDArray[np.intp]) -> "Evidence":
        """Those candidates alone, in that order. Groups stay as the whole pool formed them."""
        numbers = {NO_GROUP: NO_GROUP}
        group = [numbers.setdefault(old, len(numbers) - 1) for old in self.group[members].tolist()]
        return Evidence(
            eligible=self.eligible[members],
            arm=self.arm[members],
            group=np.array(group, np.int32),
            direct_group=numbers.get(self.direct_group, NO_GROUP),
            program=self.program[members],
            score=self.score[members],
            logprob=self.logprob[members],
            length=self.length[members],
            wins=self.wins[members],
            runs=self.runs,
            row=self.row[members],
        )


def first(flags: Flags) -> int | None:
    return int(flags.argmax()) if flags.any() else None
