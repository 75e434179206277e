"""The most model-written tests passed, repeats counted."""

from ksweep.selectors.crowd import Crowd
from ksweep.selectors.evidence import Values


def max_pass(crowd: Crowd) -> Values:
    evidence = crowd.evidence
    return evidence.runs.tests_passed[evidence.row[crowd.places]]
