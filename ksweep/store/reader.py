"""Reading a run, finished or not. One task a query, so that the writer is never held up long."""

import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from ksweep._errors import InputError
from ksweep.executor.runner.wire import unpack
from ksweep.store import folder
from ksweep.store.intake import decode
from ksweep.store.plan import Plan, PlannedTask, load_plan
from ksweep.tasks.verdicts import AttemptRow, Failure

_ATTEMPTS = """
SELECT draw, arms.name, attempt, verdicts.verdict, visible_passed, eligible, behaviour,
    missing_module {more}
FROM attempts JOIN arms ON arms.id = arm
LEFT JOIN judged ON (judged.grading, judged.text) = (?2, attempts.text)
LEFT JOIN verdicts ON verdicts.id = judged.verdict
WHERE task = ?1 AND draw >= ?3 ORDER BY draw, arm, attempt
"""
_FAILURES = """
SELECT text, reason, of_task FROM failures WHERE grading = ? AND NOT EXISTS (
    SELECT 1 FROM judged WHERE (grading, text) = (failures.grading, failures.text)
) ORDER BY id
"""
_PROGRAM = """
SELECT coalesce(verdicts.form, texts.form), coalesce(program, body) FROM texts
LEFT JOIN judged ON (judged.grading, judged.text) = (?, texts.id)
LEFT JOIN verdicts ON verdicts.id = judged.verdict WHERE texts.id = ?
"""


class AttemptDetails(NamedTuple):
    row: AttemptRow
    detail: str
    visible_detail: str | None
    facts: dict[str, Any]
    text: int


class Reader:
    def __init__(self, connection: sqlite3.Connection, plan: Plan) -> None:
        self._connection = connection
        self.plan = plan
        self._arm_order = {arm: position for position, arm in enumerate(plan.arms)}

    def attempts(self, task: PlannedTask) -> list[AttemptRow]:
        """In pool order, each draw's attempts together."""
        return self._in_pool_order(map(AttemptRow._make, self._query(task, "").fetchall()))

    def finished_draws(self, task: PlannedTask, first_draw: int = 0) -> list[AttemptRow]:
        """The attempts up to the first draw number that has an unjudged one."""
        rows: list[AttemptRow] = []
        with closing(self._query(task, "", first_draw)) as cursor:
            for row in map(AttemptRow._make, cursor):
                if row.verdict is None:
                    rows = [earlier for earlier in rows if earlier.draw < row.draw]
                    break
                rows.append(row)
        return self._in_pool_order(rows)

    def details(self, task: PlannedTask) -> list[AttemptDetails]:
        rows = self._query(task, ", detail, visible_detail, facts, attempts.text").fetchall()
        failures = self.failures(task)
        details = []
        for *row, detail, visible_detail, facts, text in self._in_pool_order(rows):
            why = f"not judged: {failures[text].reason}" if text in failures else "not judged yet"
            known = json.loads(facts) if facts else {}
            details.append(
                AttemptDetails(AttemptRow(*row), detail or why, visible_detail, known, text)
            )
        return details

    def failures(self, task: PlannedTask) -> dict[int, Failure]:
        """The latest failure of each text that is still unjudged."""
        rows = self._connection.execute(_FAILURES, [task.grading]).fetchall()
        return {text: Failure(reason, bool(of_task)) for text, reason, of_task in rows}

    def output(self, digest: bytes) -> list[Any]:
        """The output's normal form, or nothing if it was too large to keep."""
        query = "SELECT body FROM outputs WHERE digest = ?"
        return [unpack(body) for (body,) in self._connection.execute(query, [digest]).fetchall()]

    def program(self, task: PlannedTask, text: int) -> tuple[str, str]:
        [(form, body)] = self._connection.execute(_PROGRAM, (task.grading, text)).fetchall()
        return form, decode(body)

    def _query(self, task: PlannedTask, more: str, first_draw: int = 0) -> sqlite3.Cursor:
        keys = (task.task, task.grading, first_draw)
        return self._connection.execute(_ATTEMPTS.format(more=more), keys)

    def _in_pool_order(self, rows: Iterable[Any]) -> list[Any]:
        order = self._arm_order
        # An arm that a later command is adding just now is not part of our plan.
        return sorted((row for row in rows if row[1] in order), key=lambda r: (r[0], order[r[1]]))


@contextmanager
def open_run(path: Path) -> Iterator[Reader]:
    if folder.read_manifest(path) is None:
        problem = f"has no {folder.MANIFEST} of ours" if path.is_dir() else "is not a folder"
        raise InputError(f"{path} {problem}. Name the folder that `ksweep run --out` wrote.")
    empty = InputError(f"{path} holds no sweep yet. Let `ksweep run` start, or run it again.")
    if not (path / folder.DATABASE).exists():
        raise empty
    with folder.database(path) as connection:
        plan = load_plan(connection)
        if plan is None:
            raise empty
        yield Reader(connection, plan)
