"""ksweep's own task format."""

import dataclasses
import difflib
import logging
import re
from typing import Any

from ksweep.tasks import source
from ksweep.tasks.fields import Record
from ksweep.tasks.task import COMPARES, KINDS, KINDS_WITH_AN_ENTRY_POINT, Task

LEAST_MEMORY = 32
LEAST_TIMEOUT = 0.001

_FIELDS = [field.name for field in dataclasses.fields(Task)]
_MAX_CASE_DEPTH = 150
_log = logging.getLogger("ksweep")


def recognises(record: Record) -> bool:
    return any(name in record.values for name in ("kind", "hidden", "visible"))


def read(record: Record, task_id: str) -> Task:
    kind = record.choice("kind", KINDS, None)
    task = Task(
        task_id=task_id,
        kind=kind,
        prompt=record.text("prompt") or "",
        entry_point=source.entry_point(record) if kind in KINDS_WITH_AN_ENTRY_POINT else "",
        prefix=record.text("prefix") or "",
        visible=record.items("visible"),
        hidden=record.items("hidden"),
        compare=record.choice("compare", COMPARES, "exact"),
        tolerance=record.number("tolerance", least=0),
        checker=record.text("checker"),
        starter=record.text("starter"),
        reference=record.text("reference"),
        family=record.label("family"),
        timeout=record.number("timeout", least=LEAST_TIMEOUT),
        memory=record.count("memory", least=LEAST_MEMORY),
        shared_process=record.flag("shared_process"),
    )
    if not task.hidden:
        raise record.error(f'task {task_id} has no hidden case. Add at least one to "hidden".')
    if kind in KINDS_WITH_AN_ENTRY_POINT:
        _check_code(record, task)
    _warn_of_misspellings(record)
    return task


def _check_code(record: Record, task: Task) -> None:
    source.check_prefix(record, task.prefix)
    if task.checker is not None:
        source.check_syntax(record, "the checker", task.checker)
        if not re.search(r"\bcheck\b", task.checker):
            raise record.error("the checker has no check. Define check(given, expected, output).")
    for group, cases in (("visible", task.visible), ("hidden", task.hidden)):
        for number, case in enumerate(cases, 1):
            check = _check_test if task.kind == "tests" else _check_call
            check(record, f"{group} case {number}", case, task)


def _check_test(record: Record, what: str, case: Any, _: Task) -> None:
    if not isinstance(case, str) or not case.strip():
        raise record.error(
            f'{what} holds no test. Make it Python source, such as "assert f(1) == 2".'
        )
    source.check_syntax(record, what, case)


def _check_call(record: Record, what: str, case: Any, task: Task) -> None:
    if not (isinstance(case, dict) and isinstance(case.get("args"), list) and "expected" in case):
        raise record.error(
            f'{what} has the wrong shape. Write it as {{"args": [...], "expected": ...}}.'
        )
    if _depth(case) > _MAX_CASE_DEPTH:
        raise record.error(f"{what} is nested over {_MAX_CASE_DEPTH} deep. Flatten it.")
    expected = case["expected"]
    if task.checker is None and task.compare == "table" and not is_table(expected):
        raise record.error(f'{what}: "compare" is table, so make "expected" a list of lists.')
    if task.checker is None and task.compare == "unordered" and not isinstance(expected, list):
        raise record.error(f'{what}: "compare" is unordered, so make "expected" a list.')


def is_table(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(row, list) for row in value)


def _depth(value: Any) -> int:
    depth, level = 0, [value]
    while level:
        depth += 1
        inner = (item.values() if isinstance(item, dict) else item for item in level)
        level = [part for parts in inner for part in parts if isinstance(part, list | dict)]
    return depth


def _warn_of_misspellings(record: Record) -> None:
    for name in record.values.keys() - _FIELDS:
        for meant in difflib.get_close_matches(name, _FIELDS, 1, 0.8):
            if meant not in record.values:
                _log.warning('%s: "%s" is ignored. Did you mean "%s"?', record.place, name, meant)
