"""Running the references before a sweep: to name those that fail, and to set automatic limits."""

import dataclasses
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ksweep.cluster.definition import Sweep, stored_or_empty
from ksweep.executor.bench import run_locally
from ksweep.executor.choice import Choice
from ksweep.executor.references import AUTO_FACTOR, AUTO_FLOOR_SECONDS, Measured, reference_work
from ksweep.executor.sandbox import Sandbox
from ksweep.store.references import References, load_references
from ksweep.tasks.task import Task
from ksweep.tasks.verdicts import Failure

_log = logging.getLogger("ksweep")


@dataclass(frozen=True)
class Calibration:
    tasks: list[Task]  # With their automatic limits.
    references: References
    settings: dict[str, Any]


def calibrate(sweep: Sweep, tasks: Sequence[Task], choice: Choice, warm: Sandbox) -> Calibration:
    with stored_or_empty(sweep.out) as connection:
        known = load_references(connection)
    work = {
        task.task_id: reference_work(task, sweep.rules, sweep.auto_timeout, choice.runtime)
        for task in tasks
        if task.reference
    }
    lacking = [(job, grading) for job, grading in work.values() if job.key not in known]
    outcomes = run_locally(choice.backend, warm, lacking, sweep.usable_workers)
    new = {}
    for (job, _), outcome in zip(lacking, outcomes, strict=True):
        known[job.key] = Measured.of(outcome)
        if not isinstance(outcome, Failure):  # That may be ours, and is tried again.
            new[job.key] = known[job.key]
    by_task = {name: known[job.key] for name, (job, _) in work.items()}
    if failed := [name for name, measured in by_task.items() if measured.failure]:
        _log.warning(
            "The reference fails on %d of %d tasks, so a right program may too. Task %s: %s.",
            *(len(failed), len(by_task), failed[0], by_task[failed[0]].failure),
        )
    if not sweep.auto_timeout:
        return Calibration([*tasks], References(by_task, new), {})
    limited, settings = _with_automatic_limits(tasks, by_task, sweep.rules.timeout)
    return Calibration(limited, References(by_task, new), settings)


def _with_automatic_limits(
    tasks: Sequence[Task], by_task: dict[str, Measured], fallback: float
) -> tuple[list[Task], dict[str, Any]]:
    automatic = {name: measured.auto_timeout for name, measured in by_task.items()}
    limited = [
        dataclasses.replace(task, timeout=task.timeout or automatic.get(task.task_id))
        for task in tasks
    ]
    facts = {
        "factor": AUTO_FACTOR,
        "floor": AUTO_FLOOR_SECONDS,
        "fallback": fallback,
        "unmeasured": [task.task_id for task in limited if task.timeout is None],
        "seconds": {task.task_id: task.timeout or fallback for task in limited},
    }
    return limited, {"timeout": "auto", "auto_timeout": facts}
