"""One task's candidates, as arrays."""

from array import array
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ksweep.analysis.candidates import candidate_of, draws
from ksweep.analysis.grouping import Groups
from ksweep.selectors.evidence import NO_GROUP, Evidence, Flags
from ksweep.tasks.verdicts import AttemptRow


@dataclass(frozen=True)
class Pool:
    evidence: Evidence
    passed: Flags
    first_attempts_passed: int
    direct_passed: bool | None  # Of the first direct answer in pool order. None: there is none.
    by_arm: NDArray[np.int64]  # A row an arm, direct ones too: candidates, and passing ones.


class PoolBuilder:
    """Takes whole judged draws in pool order, at once or as they finish."""

    def __init__(self, roles: Mapping[str, str], groups: Groups) -> None:
        self._roles = roles
        self._groups = groups
        self._arm_numbers = {arm: number for number, arm in enumerate(roles)}
        self._by_arm = [[0, 0] for _ in roles]
        self._eligible, self._passed = bytearray(), bytearray()
        self._arm, self._group = array("i"), array("i")
        self._direct: AttemptRow | None = None
        self._first_attempts_passed = 0

    def add(self, attempts: Iterable[AttemptRow]) -> Self:
        for draw in draws(attempts):
            candidate = candidate_of(draw)
            arm, passed = self._arm_numbers[candidate.arm], candidate.verdict == "pass"
            self._by_arm[arm][0] += 1
            self._by_arm[arm][1] += passed
            if self._roles[candidate.arm] == "direct":
                self._direct = self._direct or candidate
                continue
            behaviour = candidate.behaviour if candidate.eligible else None
            self._eligible.append(bool(candidate.eligible))
            self._passed.append(passed)
            self._arm.append(arm)
            self._group.append(self._groups.number(behaviour) if behaviour else NO_GROUP)
            self._first_attempts_passed += draw[0].verdict == "pass"
        return self

    def pool(self) -> Pool:
        direct = self._direct
        # Only looked up, so that the direct answer shapes no group.
        direct_group = self._groups.find(direct.behaviour) if direct and direct.behaviour else None
        evidence = Evidence(
            eligible=np.array(self._eligible, np.bool_),
            arm=np.array(self._arm, np.int32),
            group=np.array(self._group, np.int32),
            direct_group=NO_GROUP if direct_group is None else direct_group,
        )
        return Pool(
            evidence=evidence,
            passed=np.array(self._passed, np.bool_),
            first_attempts_passed=self._first_attempts_passed,
            direct_passed=None if direct is None else direct.verdict == "pass",
            by_arm=np.array(self._by_arm, np.int64).reshape(-1, 2),
        )
