"""The writer's view of a run: what still needs a verdict, and the storing of verdicts."""

import json
from collections import Counter
from typing import NamedTuple

import numpy as np

from ksweep.store.columns import Integers, integer_columns
from ksweep.store.intake import decode, encode, name_attempt
from ksweep.store.plan import Plan, PlannedTask
from ksweep.store.scope import in_scope
from ksweep.store.verdict_index import StoredVerdict, VerdictIndex
from ksweep.store.writer import Row, Writer
from ksweep.tasks.verdicts import Failure, Judgement

_MOST_REMEMBERED_OUTPUTS = 1 << 17
_TEXTS = "SELECT texts.id, form, body FROM json_each(?) CROSS JOIN texts ON texts.id = value"
# sqlite3 binds None, bool and bytes several times slower than int and bytearray.
_NULL = -1
_ADD_VERDICT = """
INSERT OR IGNORE INTO verdicts (
    id, job, form, program, verdict, detail, visible_passed, visible_detail, eligible, behaviour,
    missing_module, cases
) VALUES (
    ?, ?, nullif(?, -1), nullif(?, -1), ?, ?, nullif(?, -1), nullif(?, -1), ?, nullif(?, -1),
    nullif(?, -1), ?
)
"""
_ADD_OUTPUT = "INSERT OR IGNORE INTO outputs (digest, body) VALUES (?, ?)"
_ADD_LINK = "INSERT OR IGNORE INTO judged VALUES (?, ?, ?)"


class Text(NamedTuple):
    """One distinct text of one task."""

    position: int  # The task's, in the plan.
    id: int
    attempts: int  # How many attempts have this text.


class Ledger:
    """Verdicts and links can be read back after `flush`, and last after `commit`."""

    def __init__(self, writer: Writer, plan: Plan) -> None:
        self._writer = writer
        self._tasks = plan.tasks
        self._scope = in_scope(writer.connection, plan)
        self._index = VerdictIndex(writer)
        self.find = self._index.find
        self._verdicts: list[Row] = []
        self._outputs: list[Row] = []
        self._links: list[Row] = []
        self._known_outputs: set[bytes] = set()
        self.total = 0
        self.verdicts_at_start: Counter[str] = Counter()
        lacking = np.concatenate([self._survey(*each) for each in enumerate(plan.tasks)])
        # Draw by draw across all tasks, so that a stopped sweep is a smaller fair one.
        self._pending = lacking[np.argsort(lacking[:, 3], kind="stable"), :3]

    def _survey(self, position: int, task: PlannedTask) -> Integers:
        """Counts the task's attempts. A row an unjudged text: a `Text`, and its first draw."""
        connection = self._writer.connection
        attempts = f"FROM attempts WHERE task = ? AND {self._scope}"
        texts, draws = integer_columns(connection, ["text", "draw"], attempts, [task.task])
        links = "FROM judged WHERE grading = ?"
        judged, verdicts = integer_columns(connection, ["text", "verdict"], links, [task.grading])
        is_judged = np.isin(texts, judged)
        self.total += texts.size
        places = np.searchsorted(judged, texts[is_judged], sorter=(order := np.argsort(judged)))
        self.verdicts_at_start += self._index.tally(verdicts[order[places]])
        ids, first, counts = np.unique(texts[~is_judged], return_index=True, return_counts=True)
        return np.column_stack([np.full(ids.size, position), ids, counts, draws[~is_judged][first]])

    def has_pending(self) -> bool:
        return len(self._pending) > 0

    def take_pending(self, most: int) -> list[tuple[Text, str, str]]:
        """The next unjudged texts, each with its form and body."""
        page, self._pending = self._pending[:most], self._pending[most:]
        rows = self._writer.connection.execute(_TEXTS, [json.dumps(page[:, 1].tolist())]).fetchall()
        bodies = {text: (form, decode(body)) for text, form, body in rows}
        return [(text, *bodies[text.id]) for text in map(Text._make, page.tolist())]

    def add_verdict(
        self, job: bytes, program: tuple[str, str] | None, judgement: Judgement
    ) -> StoredVerdict:
        verdict, detail, visible, visible_detail, eligible, behaviour, module, cases, outputs = (
            judgement
        )
        stored = self._index.add(job, verdict, visible)
        self._verdicts.append(
            (
                stored.id,
                bytearray(job),
                program[0] if program else _NULL,
                bytearray(encode(program[1])) if program else _NULL,
                verdict,
                detail,
                _NULL if visible is None else int(visible),
                _NULL if visible_detail is None else visible_detail,
                int(eligible),
                _NULL if behaviour is None else bytearray(behaviour),
                _NULL if module is None else module,
                bytearray(cases),
            )
        )
        if not self._known_outputs.issuperset(outputs):
            self._outputs += [
                each for each in outputs.items() if each[0] not in self._known_outputs
            ]
            self._known_outputs.update(outputs)
        return stored

    def link(self, text: Text, verdict: StoredVerdict) -> None:
        self._links.append((self._tasks[text.position].grading, text.id, verdict.id))

    def add_failure(self, text: Text, failure: Failure) -> None:
        reason = failure.reason.encode(errors="replace").decode()
        self._writer.write(
            "INSERT INTO failures (grading, text, of_task, reason) VALUES (?, ?, ?, ?)",
            (self._tasks[text.position].grading, text.id, failure.of_task, reason),
        )

    def flush(self) -> None:
        self._writer.write_many(_ADD_VERDICT, self._verdicts)
        self._writer.write_many(_ADD_OUTPUT, self._outputs)
        self._writer.write_many(_ADD_LINK, self._links)
        self._verdicts, self._outputs, self._links = [], [], []
        if len(self._known_outputs) > _MOST_REMEMBERED_OUTPUTS:
            self._known_outputs.clear()

    def commit(self) -> None:
        self.flush()
        self._index.save()
        self._writer.commit()

    def first_attempt_with(self, text: Text) -> str:
        task = self._tasks[text.position]
        query = (
            "SELECT (SELECT name FROM arms WHERE id = arm), draw, attempt FROM attempts "
            f"WHERE (task, text) = (?, ?) AND {self._scope} LIMIT 1"
        )
        [found] = self._writer.connection.execute(query, (task.task, text.id)).fetchall()
        return name_attempt(task.name, *found)
