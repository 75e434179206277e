"""The baseline: a uniform pick from all candidates, scored by its expectation."""

from ksweep.selectors.evidence import Flags


def chance_of_passing(passed: Flags) -> float:
    return float(passed.mean()) if passed.size else 0.0
