"""What the references gave when they were first run. Keeping it fixes the automatic limits."""

import sqlite3
from collections.abc import Mapping
from typing import NamedTuple

from ksweep.executor.references import Measured
from ksweep.store.folder import has_table


class References(NamedTuple):
    by_task: dict[str, Measured]
    new: dict[bytes, Measured]  # By job.


def load_references(connection: sqlite3.Connection) -> dict[bytes, Measured]:
    if not has_table(connection, "measured"):
        return {}
    return {job: Measured(*rest) for job, *rest in connection.execute("SELECT * FROM measured")}


def save_references(connection: sqlite3.Connection, measured: Mapping[bytes, Measured]) -> None:
    rows = ((job, *each) for job, each in measured.items())
    connection.executemany("INSERT OR IGNORE INTO measured VALUES (?, ?, ?, ?)", rows)
