"""What a deployable selector may see of one task. Hidden verdicts are not in it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

NO_GROUP = -1

Flags = NDArray[np.bool_]
Numbers = NDArray[np.int32]


@dataclass(frozen=True)
class Evidence:
    """One entry for each candidate of the program arms, in pool order."""

    eligible: Flags
    arm: Numbers
    # Eligible candidates with the same hidden outputs share a number. Groups are numbered
    # from 0 in the order in which they start; any other candidate has NO_GROUP.
    group: Numbers
    direct_group: int  # The group whose outputs equal the direct answer, or NO_GROUP.

    def subset(self, members: NDArray[np.intp]) -> "Evidence":
        """Those candidates alone, in that order. Groups stay as the whole pool formed them."""
        numbers = {NO_GROUP: NO_GROUP}
        group = [numbers.setdefault(old, len(numbers) - 1) for old in self.group[members].tolist()]
        return Evidence(
            eligible=self.eligible[members],
            arm=self.arm[members],
            group=np.array(group, np.int32),
            direct_group=numbers.get(self.direct_group, NO_GROUP),
        )


def first(flags: Flags) -> int | None:
    return int(flags.argmax()) if flags.any() else None
