"""How each task's reference does, and the time limit that follows from it."""

import dataclasses
import math
from typing import NamedTuple

from ksweep.executor.jobs import Grading, Job, Rules, grading_of, job_for
from ksweep.executor.pool import Outcome
from ksweep.executor.runner.protocol import PASS, WRONG
from ksweep.executor.runner.wire import unpack
from ksweep.extraction.samples import extract
from ksweep.tasks.task import Task
from ksweep.tasks.verdicts import Failure

AUTO_FACTOR, AUTO_FLOOR_SECONDS = 10, 0.2

_MEASURING_SECONDS = 30.0


class Measured(NamedTuple):
    failure: str | None  # On the hidden cases.
    visible_failure: str | None
    seconds: float | None  # The CPU time of its slowest case, if it gave every output.

    @classmethod
    def of(cls, outcome: Outcome) -> "Measured":
        if isinstance(outcome, Failure):
            return cls(f"not judged, because {outcome.reason}", None, None)
        groups = unpack(outcome.cases)
        cases = [*groups["visible"], *groups["hidden"]]
        ran_through = all(case["verdict"] in (PASS, WRONG) for case in groups["hidden"])
        return cls(
            None if outcome.verdict == PASS else f"{outcome.verdict}: {outcome.detail}",
            outcome.visible_detail if outcome.visible_passed is False else None,
            # Also if they are wrong: no limit may follow from a hidden expected value.
            max(case["cpu"] for case in cases) if ran_through else None,
        )

    @property
    def auto_timeout(self) -> float | None:
        if self.seconds is None:
            return None
        return max(math.ceil(AUTO_FACTOR * self.seconds * 100) / 100, AUTO_FLOOR_SECONDS)


def reference_work(task: Task, rules: Rules, is_auto: bool, runtime: object) -> tuple[Job, Grading]:
    """`--restricted` is a rule for the model, so it does not bind the reference."""
    timeout = _MEASURING_SECONDS if is_auto else rules.timeout
    grading = grading_of(
        task, dataclasses.replace(rules, timeout=timeout, restricted=False), runtime
    )
    text = task.reference or ""
    is_a_body = task.continues and text.lstrip("\n").startswith((" ", "\t"))
    form = "completion" if is_a_body else "solution"
    return job_for(grading, *(extract(task, form, text) or (form, text))), grading
