"""Running programs on the inputs that a judge wrote, in sandboxes on the driver's machine."""

import logging
import re
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any

from ksweep.executor.backends.detection import SandboxChoice
from ksweep.executor.compared_inputs import ALL
from ksweep.executor.grader import JobGrader
from ksweep.executor.jobs import Grading, Job, Rules, grading_of, job_for
from ksweep.executor.runner.compare.printed import LINES
from ksweep.executor.runner.wire import unpack
from ksweep.generation.judging import Output
from ksweep.store.auxiliary import load_outputs, save_outputs
from ksweep.store.writing.writer import Writer
from ksweep.tasks.task import Task
from ksweep.tasks.verdicts import Failure, Judgement

Outputs = list[Output | None]  # By input. None: it could not be read as arguments.

_LONGEST_OUTPUT = 500  # Characters.
_ADDRESS = re.compile(r" at 0x[0-9a-f]+(?=>)")
# The arguments come as source, so that only the sandbox evaluates what a model wrote. They see the
# program's classes but not its variables, which would give the two programs different inputs.
_ADAPTER = """
{own}
def call(program, source, own=globals().get("call")):
    names = {{name: value for name, value in program.items() if isinstance(value, type)}}
    try:
        args, keywords = eval("(lambda *a, **k: (a, k))(" + source + "\\n)", names)
    except Exception:
        return None
    if own and not keywords:
        return repr(own(program, *args))[:{longest}]
    return repr(eval({callee!r}, dict(program))(*args, **keywords))[:{longest}]
"""

_log = logging.getLogger("ksweep")


@dataclass(frozen=True)
class InputRunner:
    """Gives a program's outputs on written inputs: from the run folder, or else by running it."""

    choice: SandboxChoice
    rules: Rules
    workers: int

    def work(
        self, task: Task, program: tuple[str, str], inputs: Sequence[str]
    ) -> tuple[Job, Grading]:
        """Nothing hidden enters it. `task` has its own limits, not those from its reference."""
        rules = replace(self.rules, compared_inputs=ALL)
        grading = grading_of(_on(task, inputs), rules, self.choice.runtime, all_cases=True)
        return job_for(grading, *program), grading

    def outputs(self, work: Iterable[tuple[Job, Grading]], writer: Writer) -> dict[bytes, Outputs]:
        """By job. One that could not be run, through no fault of its program, is left out."""
        by_key = {each[0].key: each for each in work}
        found = {key: load_outputs(writer.connection, key) for key in by_key}
        if new := [by_key[key] for key, rows in found.items() if rows is None]:
            _log.info("Running %d programs on the judge's inputs.", len(new))
            cores = [None] * min(self.workers, len(new))
            with closing(JobGrader(self.choice.backend, cores)) as grader:
                outcomes = grader.grade(new)
            for (job, grading), outcome in zip(new, outcomes, strict=True):
                if isinstance(outcome, Failure):
                    _log.warning("A program was not run on the judge's inputs: %s.", outcome.reason)
                else:
                    found[job.key] = made = _outputs_in(outcome, grading)
                    save_outputs(writer, job.key, made)
            writer.commit()
        return {key: [e and Output(*e) for e in rows] for key, rows in found.items() if rows}


def _on(task: Task, inputs: Sequence[str]) -> Task:
    """With those as its only cases."""
    bare = replace(
        task,
        visible=[],
        checker=None,
        reference=None,
        tolerance=None,
        relative_tolerance=None,
        ignore_case=False,
        reference_factor=None,
        total_timeout=None,
    )
    if task.harness.prints:
        return replace(bare, compare=LINES, hidden=[{"stdin": e, "expected": ""} for e in inputs])
    own = task.call_adapter or ""
    return replace(
        bare,
        kind="call",
        compare="exact",
        hidden=[{"args": [each], "expected": None} for each in inputs],
        method=None,
        adapter=_ADAPTER.format(own=own, callee=task.callee, longest=_LONGEST_OUTPUT + 1),
    )


def _outputs_in(judgement: Judgement, grading: Grading) -> Outputs:
    """A program that does not load has one result, which holds for every input."""
    cases, kept = unpack(judgement.cases)["hidden"], judgement.outputs
    cases += cases[-1:] * (grading.hidden_cases - len(cases))

    def output_of(case: Any) -> Output | None:
        if "output" not in case:
            return Output(_cut(case["detail"]), failed=True)
        if case["output"] not in kept:
            return Output("(too long to show)")
        form = unpack(kept[case["output"]])
        return None if form is None else Output(_cut(_text_of(form)))

    return [*map(output_of, cases)]


def _text_of(form: Any) -> str:
    return form.decode(errors="replace") if isinstance(form, bytes) else _ADDRESS.sub("", form)


def _cut(text: str) -> str:
    return text if len(text) <= _LONGEST_OUTPUT else f"{text[:_LONGEST_OUTPUT]} ..."
