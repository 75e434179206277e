"""The largest group by outputs."""

import numpy as np

from ksweep.selectors.crowd import Crowd
from ksweep.selectors.evidence import NO_GROUP, Values


def cluster(crowd: Crowd) -> Values:
    group = crowd.evidence.group[crowd.places]
    return crowd.total((group != NO_GROUP).astype(np.float64), by=group)
