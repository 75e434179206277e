"""Reading whole columns of integers, several times faster than row by row."""

import sqlite3
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Integers = NDArray[np.int64]


def integer_columns(
    connection: sqlite3.Connection, names: Sequence[str], source: str, values: Sequence[object]
) -> list[Integers]:
    """`source` is the query from its FROM on. No value may be null."""
    joined = ", ".join(f"group_concat({name})" for name in names)
    [row] = connection.execute(f"SELECT {joined} {source}", values).fetchall()
    return [
        np.fromstring(text, np.int64, sep=",") if text else np.empty(0, np.int64) for text in row
    ]
