"""Run thousands of model-written programs safely, and learn which selector picks a right one.

The names in `__all__` are the public interface. Every submodule is private.
"""

from ksweep._api import check_tasks, demo, doctor, dry_run, fetch_tasks, merge, run, status
from ksweep._errors import InputError, KsweepError

# The `report` subpackage is loaded by now, so the function of that name is what stays bound.
from ksweep._results import attempts, compare, export, report, show, verify
from ksweep._selecting import select
from ksweep._version import __version__
from ksweep.analysis.arm_results import ArmResult, PortfolioResult
from ksweep.analysis.estimates import Difference
from ksweep.analysis.results import Missing, Report
from ksweep.analysis.selector_results import SelectorResult
from ksweep.cluster.doctor import Check, Diagnosis
from ksweep.cluster.dry_run import ArmEstimate, DryRun
from ksweep.cluster.progress import Progress
from ksweep.cluster.task_check import Finding, TaskCheck
from ksweep.generation.messages import Reply, Request
from ksweep.report.choice import Choice
from ksweep.report.comparing.results import Comparison
from ksweep.report.evidence.verification import Verification
from ksweep.report.rows import Attempt
from ksweep.report.task_view import TaskView
from ksweep.store.status import NodeStatus, Status

__all__ = [
    "ArmEstimate",
    "ArmResult",
    "Attempt",
    "Check",
    "Choice",
    "Comparison",
    "Diagnosis",
    "Difference",
    "DryRun",
    "Finding",
    "InputError",
    "KsweepError",
    "Missing",
    "NodeStatus",
    "PortfolioResult",
    "Progress",
    "Reply",
    "Report",
    "Request",
    "SelectorResult",
    "Status",
    "TaskCheck",
    "TaskView",
    "Verification",
    "__version__",
    "attempts",
    "check_tasks",
    "compare",
    "demo",
    "doctor",
    "dry_run",
    "export",
    "fetch_tasks",
    "merge",
    "report",
    "run",
    "select",
    "show",
    "status",
    "verify",
]
