"""A judge's comparisons of two programs."""

import sqlite3
from typing import NamedTuple

from ksweep.store.folder import has_table
from ksweep.store.plan import PlannedTask

_DUELS = """
SELECT first, second, winner, prompt_tokens, completion_tokens, cost
FROM duels JOIN asides USING (request) WHERE (task, pass) = (?, ?)
"""


class Duel(NamedTuple):
    """By the ids of the texts, in the order in which the judge saw them."""

    first: int
    second: int
    winner: int | None  # None: its reply named neither.
    prompt_tokens: int | None
    completion_tokens: int | None
    cost: float | None


def read_duels(connection: sqlite3.Connection, task: PlannedTask, pass_number: int) -> list[Duel]:
    if not has_table(connection, "duels"):
        return []
    return [*map(Duel._make, connection.execute(_DUELS, (task.task, pass_number)).fetchall())]
