"""Finding the answer in a direct reply."""

import json
import re
from collections.abc import Iterator
from typing import Any

from .compare import is_table

_VALUE_START = re.compile(r'[\[{"]|(?<![\w.-])(?:-?\d|(?:true|false|null)\b)')
_TABLE_START = re.compile(r"\[\s*[\[\]]")
_WORD_GOES_ON = re.compile(r"[A-Za-z_]")
_DECODER = json.JSONDecoder()


def _values(reply: str, starts: re.Pattern[str]) -> Iterator[Any]:
    for start in starts.finditer(reply):
        try:
            value, end = _DECODER.raw_decode(reply, start.start())
        except (ValueError, RecursionError):
            continue
        if isinstance(value, list | dict | str) or not _WORD_GOES_ON.match(reply, end):
            yield value


def find_answer(reply: str, compare: str) -> list[Any]:
    """The reply's first JSON value (for `table`, its first list of lists), or nothing."""
    if compare != "table":
        return next(([value] for value in _values(reply, _VALUE_START)), [])
    empty_table: list[Any] = []
    for value in filter(is_table, _values(reply, _TABLE_START)):
        if value:
            return [value]
        empty_table = [value]  # More often a stray pair of brackets than the answer.
    return empty_table
