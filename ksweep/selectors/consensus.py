"""The first member of the best-supported group of equal outputs."""

from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from ksweep.selectors.evidence import NO_GROUP, Evidence, first


def by_members(evidence: Evidence, least: int) -> int | None:
    return _best(evidence, np.bincount(evidence.group[evidence.group != NO_GROUP]), least)


def by_arms(evidence: Evidence, least: int) -> int | None:
    pairs = np.stack([evidence.group, evidence.arm], axis=1)[evidence.group != NO_GROUP]
    return _best(evidence, np.bincount(np.unique(pairs, axis=0)[:, 0]), least)


def by_share(evidence: Evidence, percent: Fraction) -> int | None:
    return by_members(evidence, -(-percent * int(evidence.eligible.sum()) // 100))


def _best(evidence: Evidence, support: NDArray[np.intp], least: int) -> int | None:
    if not support.size or support.max() < least:
        return None
    # On a tie `argmax` gives the lowest number: the group that starts first.
    return first(evidence.group == support.argmax())
