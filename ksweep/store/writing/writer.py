"""Transactions that outlast a full disk: what is not committed is kept, and written again."""

import logging
import sqlite3
import time
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from typing import Any, TypeVar

Row = Sequence[object]
ExecuteMany = Callable[[str, Sequence[Row]], object]  # A connection's, or `Writer.write_many`.
T = TypeVar("T")

PATIENCE_SECONDS = 300
NULL = -1  # sqlite3 binds None, bool and bytes several times slower than int and bytearray.

_PAUSE_SECONDS = 1
_ROWS_AT_ONCE = 64  # Old releases of SQLite take 999 values in a statement.
_ROWS_READ_AT_ONCE = 1 << 16
# An exceeded quota is reported as a failed write, and no room for the journal as a failed open.
_OUT_OF_ROOM = ("SQLITE_FULL", "SQLITE_IOERR", "SQLITE_CANTOPEN")

_log = logging.getLogger("ksweep")


def insert(
    execute_many: ExecuteMany,
    table: str,
    columns: Mapping[str, Sequence[object]],
    nullable: Container[str] = (),
) -> None:
    """Adds the rows that are not there yet, in order. In a `nullable` column, NULL is null.

    A statement adds many rows, and binds a value that they all share only once.
    """
    first, *others = columns
    count = len(columns[first])
    alike = [name for name in others if count >= _ROWS_AT_ONCE and _is_constant(columns[name])]
    shared = {n: columns[n][0] for n in alike if n not in nullable or columns[n][0] != NULL}
    varying = [name for name in columns if name not in alike]
    # Any function, such as nullif, would make SQLite copy each changed page to a temporary file.
    selected = ["?"] * len(shared) + [
        f"CASE WHEN column{n} != {NULL} THEN column{n} END" if name in nullable else f"column{n}"
        for n, name in enumerate(varying, 1)
    ]
    statement = (
        f"INSERT OR IGNORE INTO {table} ({', '.join([*shared, *varying])}) "
        f"SELECT {', '.join(selected)} FROM "
    )
    values: list[object] = [None] * (count * len(varying))
    for place, name in enumerate(varying):
        values[place :: len(varying)] = columns[name]
    opening, row = [*shared.values()], f"({', '.join('?' * len(varying))})"
    whole = count - count % _ROWS_AT_ONCE
    for rows, start, end in ((_ROWS_AT_ONCE, 0, whole), (1, whole, count)):
        size = rows * len(varying)
        if starts := range(start * len(varying), end * len(varying), size):
            bundles = [opening + values[each : each + size] for each in starts]
            execute_many(f"{statement}(VALUES {', '.join([row] * rows)})", bundles)


def _is_constant(values: Sequence[object]) -> bool:
    return all(each.count(values[0]) == len(each) for each in (values[::_ROWS_AT_ONCE], values))


def rows_after(
    connection: sqlite3.Connection, table: str, columns: str, known: int
) -> Iterator[list[tuple[Any, ...] | None]]:
    """A row for each id after `known`, a page at a time. None: it was deleted, by hand."""
    [[last]] = connection.execute(f"SELECT coalesce(max(id), 0) FROM {table}")
    if last < known:  # New rows would not get the ids that the index gives them.
        raise sqlite3.DatabaseError(f"the last rows of its table {table} are missing")
    query = f"SELECT id, {columns} FROM {table} WHERE id BETWEEN ? AND ?"
    for first in range(known + 1, last + 1, _ROWS_READ_AT_ONCE):
        ids = range(first, min(first + _ROWS_READ_AT_ONCE, last + 1))
        rows = {row[0]: row[1:] for row in connection.execute(query, (ids[0], ids[-1]))}
        yield [*map(rows.get, ids)]


class Writer:
    """Writes to the run's database, and waits for room if the disk is full."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self.connection = connection
        self.is_waiting = False
        self._given_up: BaseException | None = None
        self._uncommitted: list[tuple[str, Sequence[Row]]] = []
        connection.execute("PRAGMA cache_spill = OFF")  # It would lock readers out until a commit.

    def write(self, statement: str, row: Row = ()) -> int:
        """Returns the id of the row that it added."""
        cursor = self._patiently(lambda: self._begun().execute(statement, row))
        self._uncommitted.append((statement, [row]))
        return cursor.lastrowid or 0

    def write_many(self, statement: str, rows: Sequence[Row]) -> None:
        if rows:
            self._patiently(lambda: self._begun().executemany(statement, rows))
            self._uncommitted.append((statement, rows))

    def commit(self) -> None:
        self._patiently(self.connection.commit)
        self._uncommitted = []

    def _begun(self) -> sqlite3.Connection:
        if not self.connection.in_transaction:
            self.connection.execute("BEGIN IMMEDIATE")
        return self.connection

    def _patiently(self, step: Callable[[], T]) -> T:
        if self._given_up:  # The transaction is undone, and its rest may not be committed alone.
            raise self._given_up
        try:
            return step()
        except sqlite3.OperationalError as error:
            if not error.sqlite_errorname.startswith(_OUT_OF_ROOM):
                raise
            _log.warning(
                "The run folder cannot be written (%s). Free some space: the sweep waits for %d s.",
                *(error, PATIENCE_SECONDS),
            )
        self.is_waiting = True
        try:
            return self._once_there_is_room(step)
        except BaseException as error:
            self._given_up = error
            raise
        finally:
            self.is_waiting = False

    def _once_there_is_room(self, step: Callable[[], T]) -> T:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while True:
            try:
                self.connection.rollback()
                time.sleep(_PAUSE_SECONDS)
                for statement, rows in self._uncommitted:  # From the same state, to the same ids.
                    self._begun().executemany(statement, rows)
                result = step()
            except sqlite3.OperationalError:
                if time.monotonic() > deadline:
                    raise
            else:
                _log.info("The run folder can be written again.")
                return result
