"""The writer's view of a run: what still needs a verdict, and the storing of verdicts."""

import math
import sqlite3
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from ksweep.store.intake import decode, encode
from ksweep.store.plan import Plan
from ksweep.tasks.verdicts import Failure, Judgement

_PAGE_ROWS = 64
_BY_TEXT = """
INSERT INTO temp.work
SELECT ?1, attempts.text, count(*), min(draw), verdicts.verdict FROM attempts
CROSS JOIN scope ON scope.arm = attempts.arm AND draw < draws AND attempt <= repairs
LEFT JOIN judged ON (judged.grading, judged.text) = (?3, attempts.text)
LEFT JOIN verdicts ON verdicts.id = judged.verdict
WHERE task = ?2 GROUP BY attempts.text
"""
# Draw by draw across all tasks, so that a stopped sweep is a smaller fair one.
_IN_ORDER = """
CREATE TEMP TABLE pending AS
SELECT position, text, attempts FROM work WHERE verdict IS NULL ORDER BY draw, position, text
"""
_PAGE = """
SELECT position, text, attempts, form, body FROM pending JOIN texts ON texts.id = text
WHERE pending.rowid > ? ORDER BY pending.rowid LIMIT ?
"""
_ADD_VERDICT = """
INSERT OR IGNORE INTO verdicts (
    job, form, program, verdict, detail, visible_passed, visible_detail, eligible, behaviour,
    missing_module, cases
) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
"""


class Text(NamedTuple):
    """One distinct text of one task."""

    position: int  # The task's, in the plan.
    id: int
    attempts: int  # How many attempts have this text.


class StoredVerdict(NamedTuple):
    id: int
    verdict: str
    visible_passed: bool | None


class Ledger:
    def __init__(self, connection: sqlite3.Connection, plan: Plan) -> None:
        self._connection = connection
        self._plan = plan
        execute = connection.execute
        execute("PRAGMA cache_size = -65536")  # A spill would lock readers out until the commit.
        execute("CREATE TEMP TABLE scope (arm INTEGER PRIMARY KEY, draws, repairs)")
        for arm, name, pass_number in execute("SELECT id, name, pass FROM arms").fetchall():
            if name in plan.arms and pass_number <= plan.passes:
                limits = plan.orders[name][:2] if name in plan.orders else (math.inf, math.inf)
                execute("INSERT INTO scope VALUES (?, ?, ?)", (arm, *limits))
        execute("CREATE TEMP TABLE work (position, text, attempts, draw, verdict)")
        for position, task in enumerate(plan.tasks):
            execute(_BY_TEXT, (position, task.task, task.grading))
        execute(_IN_ORDER)
        counts = Counter(dict(execute("SELECT verdict, sum(attempts) FROM work GROUP BY 1")))
        execute("DROP TABLE work")
        self.total: int = counts.total()
        self.unjudged_at_start: int = counts.pop(None, 0)
        self.verdicts_at_start: Counter[str] = counts

    def pending(self) -> Iterator[tuple[Text, str, str]]:
        """Each unjudged text, with its form and body."""
        seen = 0
        while rows := self._connection.execute(_PAGE, (seen, _PAGE_ROWS)).fetchall():
            seen += len(rows)
            for position, text, attempts, form, body in rows:
                yield Text(position, text, attempts), form, decode(body)

    def find(self, job: bytes) -> StoredVerdict | None:
        query = "SELECT id, verdict, visible_passed FROM verdicts WHERE job = ?"
        rows = self._connection.execute(query, [job]).fetchall()
        return StoredVerdict(*rows[0]) if rows else None

    def add_verdict(
        self, job: bytes, program: tuple[str, str] | None, judgement: Judgement
    ) -> StoredVerdict:
        """Storing one twice keeps the first."""
        form, code = (program[0], encode(program[1])) if program else (None, None)
        row = (
            *(job, form, code, judgement.verdict, judgement.detail),
            *(judgement.visible_passed, judgement.visible_detail, judgement.eligible),
            *(judgement.behaviour, judgement.missing_module, judgement.cases),
        )
        cursor = self.write(_ADD_VERDICT, row)
        added = StoredVerdict(cursor.lastrowid or 0, judgement.verdict, judgement.visible_passed)
        for output in judgement.outputs.items():
            self.write("INSERT OR IGNORE INTO outputs (digest, body) VALUES (?, ?)", output)
        return added if cursor.rowcount else self.find(job) or added

    def link(self, text: Text, verdict: StoredVerdict) -> None:
        grading = self._plan.tasks[text.position].grading
        self.write("INSERT OR IGNORE INTO judged VALUES (?, ?, ?)", (grading, text.id, verdict.id))

    def add_failure(self, text: Text, failure: Failure) -> None:
        grading = self._plan.tasks[text.position].grading
        self.write(
            "INSERT INTO failures (grading, text, of_task, reason) VALUES (?, ?, ?, ?)",
            (grading, text.id, failure.of_task, failure.reason.encode(errors="replace").decode()),
        )

    def commit(self) -> None:
        self._connection.commit()

    def write(self, statement: str, values: tuple[object, ...]) -> sqlite3.Cursor:
        if not self._connection.in_transaction:
            self._connection.execute("BEGIN IMMEDIATE")
        return self._connection.execute(statement, values)
