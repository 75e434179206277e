"""How a selector did, on one task and over many."""

import math
from collections.abc import Iterable
from typing import NamedTuple

from ksweep.analysis.pool import Pool
from ksweep.selectors.catalogue import DIRECT, OUTPUTS, PROGRAMS, VISIBLE, Selector
from ksweep.selectors.uniform import chance_of_passing

_WITHOUT = {
    PROGRAMS: "there is no program candidate",
    DIRECT: "there is no direct answer",
    VISIBLE: "the tasks have no visible cases",
    OUTPUTS: "`tests` tasks give no outputs to compare",
}


class Score(NamedTuple):
    """Counts of tasks; expectations for a uniform pick."""

    correct: float
    commits: float
    commit_correct: float
    recoveries: float
    losses: float
    programs_alone: float  # With an abstention as a uniform pick, and no direct answer.


def why_not(selector: Selector, available: set[str]) -> str | None:
    """Why the selector cannot be computed, if it cannot."""
    return next((_WITHOUT[need] for need in selector.needs if need not in available), None)


def offered_by(pool: Pool, kind: str, has_visible: bool) -> set[str]:
    offers = {
        PROGRAMS: pool.passed.size > 0,
        DIRECT: pool.direct_passed is not None,
        VISIBLE: has_visible,
        OUTPUTS: kind != "tests",
    }
    return {name for name, is_offered in offers.items() if is_offered}


def pick_of(selector: Selector, pool: Pool) -> int | None:
    if selector.pick_knowing_verdicts:
        return selector.pick_knowing_verdicts(pool.evidence, pool.passed)
    return selector.pick(pool.evidence) if selector.pick else None


def score(selector: Selector, pool: Pool) -> Score:
    direct = float(bool(pool.direct_passed))
    uniform = chance_of_passing(pool.passed)
    pick = pick_of(selector, pool)
    if pick is not None:
        right = direct if selector.keeps_direct else float(pool.passed[pick])
    elif selector.is_uniform and pool.passed.size:
        right = uniform
    else:
        kept = direct if selector.uses_direct else 0.0
        return Score(kept, 0.0, 0.0, 0.0, direct - kept, uniform)
    return Score(right, 1.0, right, right * (1 - direct), (1 - right) * direct, right)


def total(scores: Iterable[Score]) -> Score:
    return Score(*map(math.fsum, zip(*scores, strict=True)))
