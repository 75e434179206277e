"""What goes to a sandbox, and what its answer means."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import msgpack

from ksweep.executor.blobs import Blob, blob_of
from ksweep.executor.compared_inputs import ALL, compared_inputs
from ksweep.executor.runner.protocol import (
    PASS,
    CaseResult,
    JobResult,
    MatrixSpec,
    TaskSpec,
)
from ksweep.executor.runner.wire import pack
from ksweep.executor.runtime.libraries import libraries_of
from ksweep.executor.runtime.packages import algebra_versions
from ksweep.tasks import source
from ksweep.tasks.harness import NO_TEST, Harness
from ksweep.tasks.task import Task
from ksweep.tasks.verdicts import Failure, Judgement

Outcome = Judgement | Failure

_pack_texts = msgpack.Packer(unicode_errors="surrogatepass").pack
_IDLE = """
class _Idle:
    def __init__(self, *args, **keywords): pass
    def __getattr__(self, name): return lambda *args, **keywords: None
def {0}(*args, **keywords): return _Idle() if {0!r}[0].isupper() else None
"""


@dataclass(frozen=True)
class Rules:
    """The sweep's limits. A task's own take their place."""

    timeout: float = 3.0
    memory: int = 1024
    restricted: bool = False
    seed: int = 0
    compared_inputs: int | str | None = None


@dataclass(frozen=True)
class Grading:
    """One task under one set of rules, on one runtime: all that a verdict depends on but code."""

    key: bytes
    parts: tuple[bytes | Blob, ...]  # What the judge's `Task` is made from.
    harness: Harness
    entry_point: str
    visible_cases: int
    hidden_cases: int
    compared: Sequence[int]
    visible_counts: bool
    is_reference: bool

    @property
    def size(self) -> int:
        return sum(map(len, self.parts))

    def with_expected(self, outputs: bytes | Blob) -> "Grading":
        """The key stays, since the reference that made them is part of it."""
        return replace(self, parts=(*self.parts, outputs))


class Job(NamedTuple):
    """One program or answer to judge. Equal ones have equal keys, and run once."""

    key: bytes
    grading: bytes
    form: str
    text: str


def digest(*parts: object) -> bytes:
    return hashlib.blake2b(pack(parts), digest_size=16).digest()


def grading_of(
    task: Task,
    rules: Rules,
    runtime: object,
    matrix: MatrixSpec | None = None,
    is_reference: bool = False,
    all_cases: bool = False,
    is_exec: bool = False,
) -> Grading:
    """Its key holds what can change a verdict: the spec, the cases and `runtime`."""
    harness = task.harness
    compared = compared_inputs(task.hidden, rules.compared_inputs if harness.has_inputs else ALL)
    spec: TaskSpec = {
        "kind": "exec" if is_exec else task.kind,
        "language": task.language,
        "libraries": {} if task.is_python else _libraries_by_need(task),
        "closing": task.closing,
        "entry_point": task.entry_point,
        "module": task.module,
        "files": task.files,
        "imports": sorted(libraries_of(task).needed),
        "preamble": task.preamble,
        "prefix": task.prefix,
        "helpers": source.finished_part(task.prefix) if task.is_python else "",
        "compare": task.compare,
        "tolerance": task.tolerance,
        "relative_tolerance": task.relative_tolerance,
        "ignore_case": task.ignore_case,
        "checker": task.checker,
        "adapter": task.call_adapter,
        "shared_process": task.shared_process,
        "is_snippet": task.is_snippet,
        "is_lenient": task.is_lenient,
        "visible_counts": task.visible_counts,
        "compared": compared if isinstance(compared, list) else None,
        "all_cases": all_cases,
        "is_reference": is_reference,
        "timeout": float(task.timeout or rules.timeout),
        "reference_factor": task.reference_factor,
        "total_timeout": task.total_timeout,
        "memory": task.memory or rules.memory,
        "restricted": rules.restricted and harness.runs_program,
        "seed": rules.seed,
    }
    hidden = task.hidden
    if not harness.runs_program and task.checker is not None:
        hidden = [{**case, "prompt": task.prompt} for case in hidden]
    elif not task.is_python and len(hidden) == 1 and hidden[0] == NO_TEST:
        hidden = [""]
    packed = pack(spec if matrix is None else {**spec, "matrix": matrix})
    cases = blob_of(task.visible), blob_of(hidden)
    key = digest(
        task.task_id,
        packed,
        [each.digest for each in cases],
        task.reference if task.lacks_expected_values else None,
        _bearing_on(task, runtime),
        None if harness.runs_program else algebra_versions(),
    )
    counts = len(task.visible), len(hidden), compared
    return Grading(
        key,
        (packed, *cases),
        harness,
        task.entry_point,
        *counts,
        task.visible_counts,
        is_reference,
    )


def _libraries_by_need(task: Task) -> dict[str, bool]:
    return dict.fromkeys(task.optional_libraries, False) | dict.fromkeys(task.libraries, True)


def _bearing_on(task: Task, runtime: object) -> object:
    """Without other languages' toolchains, unless its samples can name their own language."""
    if not isinstance(runtime, dict) or "toolchains" not in runtime or task.harness.prints:
        return runtime
    rest = {name: value for name, value in runtime.items() if name != "toolchains"}
    return rest if task.is_python else [rest, runtime["toolchains"].get(task.language)]


def job_for(grading: Grading, form: str, text: str) -> Job:
    """Its key is `digest` of the rest. The driver makes millions, so this takes the short way."""
    key = hashlib.blake2b(_pack_texts((grading.key, form, text)), digest_size=16).digest()
    return tuple.__new__(Job, (key, grading.key, form, text))


def idle_job(grading: Grading) -> Job:
    """A program that does nothing. In another language, it does not even compile."""
    return job_for(grading, "solution", _IDLE.format(grading.entry_point or "nothing"))


def failed_throughout(grading: Grading, form: str, verdict: str, detail: str) -> Judgement:
    """For a text that never got as far as a case."""
    case: CaseResult = {"verdict": verdict, "detail": detail, "cpu": 0.0}
    visible = [case] if grading.visible_cases and form != "direct" else []
    return _judgement(grading, {"visible": visible, "hidden": [case], "outputs": {}})


def no_code(grading: Grading, form: str) -> Judgement:
    is_answer = form == "direct" or not grading.harness.runs_program
    why = "the reply holds no answer" if is_answer else "the text holds no code"
    return failed_throughout(grading, form, "no_code", why)


def interpret(grading: Grading, result: JobResult) -> Outcome:
    if "task_fault" in result:
        return Failure(result["task_fault"], of_task=True)
    return _judgement(grading, result)


def numbered(cases: list[CaseResult]) -> list[tuple[int, CaseResult]]:
    return [(case.get("number", place), case) for place, case in enumerate(cases)]


def hidden_results(stored: Any) -> list[tuple[int, CaseResult]]:
    """Those that are kept of a verdict's hidden cases, in order, with their numbers from 0."""
    results = numbered(stored["hidden"])
    if "other" in stored:
        results = sorted([*results, *numbered([stored["other"]])], key=lambda pair: pair[0])
    return results


def _first_failure(cases: list[tuple[int, CaseResult]], group: str, total: int) -> tuple[str, str]:
    for number, case in cases:
        if case["verdict"] != PASS:
            where = f"{group} case {number + 1}: " if len(cases) > 1 or number else ""
            return case["verdict"], where + case["detail"]
    return PASS, f"passed the {group} case" if total == 1 else f"passed all {total} {group} cases"


def _judgement(grading: Grading, result: JobResult) -> Judgement:
    stored: Any = result
    kept, visible, hidden = stored.pop("outputs"), result["visible"], hidden_results(result)
    verdict, detail = _first_failure(hidden, "hidden", grading.hidden_cases)
    visible_verdict, visible_detail = _first_failure(
        numbered(visible), "visible", grading.visible_cases
    )
    if grading.visible_counts and visible_verdict != PASS:
        verdict, detail = visible_verdict, visible_detail
    compared = result["hidden"]
    if len(compared) > len(grading.compared):  # A direct answer is graded on them all.
        compared = [compared[number] for number in grading.compared]
    outputs = [case["output"] for case in compared if "output" in case]
    gave_every_output = len(outputs) == len(grading.compared)
    cases = (*visible, *(case for _, case in hidden))
    missing = [case["missing_module"] for case in cases if "missing_module" in case]
    return Judgement(
        verdict=verdict,
        detail=detail,
        visible_passed=visible_verdict == PASS if visible else None,
        visible_detail=visible_detail if visible else None,
        eligible=visible_verdict == PASS and (gave_every_output or not grading.harness.has_outputs),
        behaviour=b"".join(outputs) if gave_every_output else None,
        missing_module=missing[0] if missing else None,
        cases=pack(stored),
        outputs=kept,
    )
