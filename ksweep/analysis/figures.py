"""The selectors' and the arms' figures, over all tasks' pools."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from ksweep.analysis.pass_at_k import curve
from ksweep.analysis.pool import Pool
from ksweep.analysis.results import ArmResult, SelectorResult
from ksweep.analysis.scoring import score, total, why_not
from ksweep.selectors.catalogue import DIRECT, Selector, selector_for
from ksweep.selectors.uniform import chance_of_passing

STABLE_TASKS = 5

_ROUNDING = 1e-9  # Sums of fractions of tasks are not exact.


def _share(gain: float, room: float) -> tuple[float | None, bool | None]:
    """The share, and whether it rests on too few tasks."""
    if room < _ROUNDING:
        return None, None
    return gain / room, room < STABLE_TASKS - _ROUNDING


def covered_tasks(pools: Sequence[Pool]) -> int:
    return sum(bool(pool.passed.any()) for pool in pools)


def selector_figures(
    selectors: Sequence[Selector], pools: Sequence[Pool], available: set[str]
) -> tuple[dict[str, SelectorResult | None], dict[str, str]]:
    """Each selector's figures, and the reason for each that is missing."""
    results: dict[str, SelectorResult | None] = dict.fromkeys(each.key for each in selectors)
    if not pools:
        return results, {f"selectors.{key}": "no draw is finished on every task" for key in results}
    reasons = {}
    uniform = math.fsum(chance_of_passing(pool.passed) for pool in pools)
    direct = sum(bool(pool.direct_passed) for pool in pools)
    ceiling = total(score(selector_for("oracle"), pool) for pool in pools).correct
    has_direct = DIRECT in available
    for selector in selectors:
        path = f"selectors.{selector.key}"
        if reason := why_not(selector, available):
            reasons[path] = reason
            continue
        sums = total(score(selector, pool) for pool in pools)
        headroom = _share(sums.programs_alone - uniform, covered_tasks(pools) - uniform)
        over_direct = _share(sums.correct - direct, ceiling - direct if has_direct else 0)
        if headroom[0] is None:
            reasons[f"{path}.recovered_headroom"] = "coverage is no higher than a random pick"
        if not has_direct:
            for field in ("recoveries", "losses", "recovered_over_direct"):
                reasons[f"{path}.{field}"] = "there is no direct answer"
        elif over_direct[0] is None:
            reasons[f"{path}.recovered_over_direct"] = "the oracle is no better than direct"
        count = float if selector.is_uniform else round
        results[selector.key] = SelectorResult(
            correct=count(sums.correct),
            accuracy=sums.correct / len(pools),
            commits=round(sums.commits),
            commit_correct=count(sums.commit_correct),
            recoveries=count(sums.recoveries) if has_direct else None,
            losses=count(sums.losses) if has_direct else None,
            recovered_headroom=headroom[0],
            recovered_headroom_unstable=headroom[1],
            recovered_over_direct=over_direct[0],
            recovered_over_direct_unstable=over_direct[1],
            deployable=selector.deployable,
        )
    return results, reasons


def arm_figures(roles: Mapping[str, str], pools: Sequence[Pool]) -> dict[str, ArmResult]:
    counts = np.array([pool.by_arm for pool in pools], np.int64).reshape(-1, len(roles), 2)
    drawn, passed = counts[:, :, 0], counts[:, :, 1]
    solved = passed > 0
    rescued = solved & (solved.sum(axis=1, keepdims=True) == 1)
    return {
        arm: ArmResult(
            role=role,
            tasks=int(np.count_nonzero(drawn[:, number])),
            candidates=int(drawn[:, number].sum()),
            passed=int(passed[:, number].sum()),
            solved=int(solved[:, number].sum()),
            rescues=int(rescued[:, number].sum()),
            pass_at_k=curve([(n, c) for n, c in counts[:, number].tolist()]),
        )
        for number, (arm, role) in enumerate(roles.items())
    }
