"""What a fixed number of draws from each of several arms would cover."""

import math
from collections.abc import Mapping, Sequence

from ksweep.analysis.pass_at_k import pass_at_k
from ksweep.analysis.pool import Pool
from ksweep.analysis.results import PortfolioResult


def portfolio_figures(
    members: Mapping[str, int], arms: Sequence[str], pools: Sequence[Pool]
) -> PortfolioResult | None:
    """On the tasks that every member has drawn for. None if one has too few draws there."""
    if not members.keys() <= {*arms}:
        return None
    tasks = [{arm: pool.by_arm[arms.index(arm)].tolist() for arm in members} for pool in pools]
    tasks = [counts for counts in tasks if all(drawn for drawn, _ in counts.values())]

    def coverage(draws: Mapping[str, int]) -> float | None:
        if not tasks or any(counts[arm][0] < draws[arm] for counts in tasks for arm in draws):
            return None
        misses = (
            math.prod(1 - pass_at_k(counts[arm][0], counts[arm][1], k) for arm, k in draws.items())
            for counts in tasks
        )
        return 1 - math.fsum(misses) / len(tasks)

    if (together := coverage(members)) is None:
        return None
    alone = {arm: coverage({arm: sum(members.values())}) for arm in members}
    premium = {arm: together - each for arm, each in alone.items() if each is not None}
    return PortfolioResult(
        draws=dict(members), tasks=len(tasks), coverage=together, premium=premium
    )
