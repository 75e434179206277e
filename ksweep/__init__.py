"""Run thousands of model-written programs safely, and learn which selector picks a right one.

The names in `__all__` are the public interface. Every submodule is private.
"""

# `_api` loads the `report` subpackage first, so the function of that name is what stays bound.
from ksweep._api import attempts, demo, doctor, export, report, run
from ksweep._errors import InputError, KsweepError
from ksweep._version import __version__
from ksweep.analysis.results import ArmResult, Report, SelectorResult
from ksweep.cluster.doctor import Check, Diagnosis
from ksweep.cluster.progress import Progress
from ksweep.report.rows import Attempt

__all__ = [
    "ArmResult",
    "Attempt",
    "Check",
    "Diagnosis",
    "InputError",
    "KsweepError",
    "Progress",
    "Report",
    "SelectorResult",
    "__version__",
    "attempts",
    "demo",
    "doctor",
    "export",
    "report",
    "run",
]
