"""The first eligible candidate in pool order."""

from ksweep.selectors.evidence import Evidence, first


def first_passing(evidence: Evidence) -> int | None:
    return first(evidence.eligible)
