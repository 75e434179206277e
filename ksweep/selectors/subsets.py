"""Many subsets of one task's candidates, for rules that can pick from all of them at once."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ksweep.selectors.evidence import NO_GROUP, Evidence, Flags

NO_PICK = -1
_SPARSE = 64  # From here on, sorting the numbers is cheaper than counting into an array.

Positions = NDArray[np.intp]


@dataclass(frozen=True, eq=False)
class Subsets:
    whole: Evidence
    members: Positions  # A row a subset: its candidates' places in `whole`, in its own pool order.

    @classmethod
    def of_all(cls, whole: Evidence) -> "Subsets":
        return cls(whole, np.arange(len(whole.eligible))[None])

    @cached_property
    def eligible(self) -> Flags:
        return self.whole.eligible[self.members]

    @cached_property
    def support(self) -> tuple[Positions, Positions]:
        """For each candidate, the members and the arms that its group has in its subset."""
        group = self.whole.group[self.members]
        votes = group != NO_GROUP
        members, arms = np.zeros((2, *group.shape), np.intp)
        if votes.any():
            arm_count = int(self.whole.arm.max()) + 1
            ballots = votes.nonzero()[0] * (int(group.max()) + 1) + group[votes]
            if ballots.max() > _SPARSE * len(ballots):
                ballots = np.unique(ballots, return_inverse=True)[1]
            sizes = np.bincount(ballots)
            has_arm = np.zeros((arm_count, len(sizes)), np.bool_)
            has_arm[self.whole.arm[self.members[votes]], ballots] = True
            members[votes], arms[votes] = sizes[ballots], sum(row[ballots] for row in has_arm)
        return members, arms

    def first_with_most(self, support: Positions | Flags, least: int | Positions) -> Positions:
        """In each subset, the place in `whole` of that candidate, or NO_PICK under `least`."""
        best = np.arange(len(support)), support.argmax(axis=1)
        return np.where(support[best] >= np.maximum(least, 1), self.members[best], NO_PICK)
