"""What goes to a sandbox, and what its answer means."""

import hashlib
from dataclasses import dataclass
from typing import Any, NamedTuple

import msgpack

from ksweep.executor.packages import algebra_versions
from ksweep.executor.runner.protocol import PASS, CaseResult, JobResult, MatrixSpec, TaskSpec
from ksweep.executor.runner.wire import pack
from ksweep.tasks import source
from ksweep.tasks.task import Task
from ksweep.tasks.verdicts import Failure, Judgement

_pack_texts = msgpack.Packer(unicode_errors="surrogatepass").pack
_IDLE = """
class _Idle:
    def __init__(self, *args, **keywords): pass
    def __getattr__(self, name): return lambda *args, **keywords: None
def {0}(*args, **keywords): return _Idle() if {0!r}[0].isupper() else None
"""
# The sets that ask for a method also accept a plain function of its name.
_CALL_A_METHOD = """
def call(program, *args):
    if {0!r} in program:
        return getattr(program[{0!r}](), {1!r})(*args)
    if {1!r} not in program:
        raise NameError("the program does not define {0}")
    return program[{1!r}](*args)
"""


@dataclass(frozen=True)
class Rules:
    """The sweep's limits. A task's own take their place."""

    timeout: float = 3.0
    memory: int = 1024
    restricted: bool = False
    seed: int = 0


@dataclass(frozen=True)
class Grading:
    """One task under one set of rules, on one runtime: all that a verdict depends on but code."""

    key: bytes
    spec: bytes
    kind: str
    entry_point: str
    visible_cases: int
    hidden_cases: int


class Job(NamedTuple):
    key: bytes
    grading: bytes
    form: str
    text: str


def digest(*parts: object) -> bytes:
    return hashlib.blake2b(pack(parts), digest_size=16).digest()


def _cases(task: Task, cases: list[Any]) -> list[Any]:
    if task.kind == "stdio":
        fields = ("stdin", "expected")
        return [
            case | {name: case[name].encode(errors="replace") for name in fields} for case in cases
        ]
    if task.kind == "answer" and task.checker is not None:
        return [{**case, "prompt": task.prompt} for case in cases]
    return cases


def grading_of(
    task: Task, rules: Rules, runtime: object, matrix: MatrixSpec | None = None
) -> Grading:
    helpers = source.finished_part(task.prefix)
    spec: TaskSpec = {
        "kind": task.kind,
        "entry_point": task.entry_point,
        "prefix": task.prefix,
        "helpers": helpers,
        "shared_classes": [n for n in source.class_names(helpers) if n != task.entry_point],
        "visible": _cases(task, task.visible),
        "hidden": _cases(task, task.hidden),
        "compare": task.compare,
        "tolerance": task.tolerance,
        "ignore_case": task.ignore_case,
        "checker": task.checker,
        "adapter": _CALL_A_METHOD.format(task.entry_point, task.method)
        if task.method
        else task.adapter,
        "reference": task.reference if task.lacks_expected_values else None,
        "shared_process": task.shared_process,
        "timeout": float(task.timeout or rules.timeout),
        "memory": task.memory or rules.memory,
        "restricted": rules.restricted,
        "seed": rules.seed,
    }
    packed = pack(spec if matrix is None else {**spec, "matrix": matrix})
    key = digest(
        task.task_id, packed, runtime, algebra_versions() if task.kind == "answer" else None
    )
    return Grading(key, packed, task.kind, task.entry_point, len(task.visible), len(task.hidden))


def job_for(grading: Grading, form: str, text: str) -> Job:
    """Its key is `digest` of the rest. The driver makes millions, so this takes the short way."""
    key = hashlib.blake2b(_pack_texts((grading.key, form, text)), digest_size=16).digest()
    return tuple.__new__(Job, (key, grading.key, form, text))


def idle_job(grading: Grading) -> Job:
    """A program that does nothing."""
    return job_for(grading, "solution", _IDLE.format(grading.entry_point or "nothing"))


def failed_throughout(grading: Grading, form: str, verdict: str, detail: str) -> Judgement:
    """For a text that never got as far as a case."""
    case: CaseResult = {"verdict": verdict, "detail": detail, "cpu": 0.0}
    visible = [case] if grading.visible_cases and form != "direct" else []
    return _judgement(grading, {"visible": visible, "hidden": [case], "outputs": {}})


def no_code(grading: Grading, form: str) -> Judgement:
    is_answer = form == "direct" or grading.kind == "answer"
    why = "the reply holds no answer" if is_answer else "the text holds no code"
    return failed_throughout(grading, form, "no_code", why)


def interpret(grading: Grading, result: JobResult) -> Judgement | Failure:
    if "task_fault" in result:
        return Failure(result["task_fault"], of_task=True)
    return _judgement(grading, result)


def _first_failure(cases: list[CaseResult], group: str, total: int) -> tuple[str, str]:
    for number, case in enumerate(cases, 1):
        if case["verdict"] != PASS:
            where = f"{group} case {number}: " if len(cases) > 1 or number > 1 else ""
            return case["verdict"], where + case["detail"]
    return PASS, f"passed the {group} case" if total == 1 else f"passed all {total} {group} cases"


def _judgement(grading: Grading, result: JobResult) -> Judgement:
    visible, hidden = result["visible"], result["hidden"]
    verdict, detail = _first_failure(hidden, "hidden", grading.hidden_cases)
    visible_verdict, visible_detail = _first_failure(visible, "visible", grading.visible_cases)
    outputs = [case["output"] for case in hidden if "output" in case]
    gave_every_output = len(outputs) == grading.hidden_cases
    missing = [case["missing_module"] for case in (*visible, *hidden) if "missing_module" in case]
    return Judgement(
        verdict=verdict,
        detail=detail,
        visible_passed=visible_verdict == PASS if visible else None,
        visible_detail=visible_detail if visible else None,
        eligible=visible_verdict == PASS and (grading.kind == "tests" or gave_every_output),
        behaviour=b"".join(outputs) if gave_every_output else None,
        missing_module=missing[0] if missing else None,
        cases=pack({"visible": visible, "hidden": hidden}),
        outputs=result["outputs"],
    )
