"""One task's candidates, as arrays."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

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


def build_pool(attempts: Iterable[AttemptRow], roles: Mapping[str, str], groups: Groups) -> Pool:
    """Draws with an unjudged attempt are passed over."""
    arm_numbers = {arm: number for number, arm in enumerate(roles)}
    by_arm = [[0, 0] for _ in roles]
    programs: list[AttemptRow] = []
    direct: AttemptRow | None = None
    first_attempts_passed = 0
    for draw in draws(attempts):
        candidate = candidate_of(draw)
        if candidate is None:
            continue
        counts = by_arm[arm_numbers[candidate.arm]]
        counts[0] += 1
        counts[1] += candidate.verdict == "pass"
        if roles[candidate.arm] == "program":
            programs.append(candidate)
            first_attempts_passed += draw[0].verdict == "pass"
        elif direct is None:
            direct = candidate

    def group_of(row: AttemptRow | None) -> int:
        return groups.number(row.behaviour) if row and row.eligible and row.behaviour else NO_GROUP

    group = np.array([group_of(row) for row in programs], np.int32)
    program_groups = len(groups)
    direct_group = group_of(direct)  # Last, so that it shapes no group.
    evidence = Evidence(
        eligible=np.array([row.eligible for row in programs], np.bool_),
        arm=np.array([arm_numbers[row.arm] for row in programs], np.int32),
        group=group,
        direct_group=direct_group if direct_group < program_groups else NO_GROUP,
    )
    return Pool(
        evidence=evidence,
        passed=np.array([row.verdict == "pass" for row in programs], np.bool_),
        first_attempts_passed=first_attempts_passed,
        direct_passed=None if direct is None else direct.verdict == "pass",
        by_arm=np.array(by_arm, np.int64).reshape(-1, 2),
    )
