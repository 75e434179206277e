"""The short texts that say why a case failed. They are the same on every run."""

import re
import reprlib
from types import TracebackType
from typing import Any

from .handles import type_name
from .plain import FROZEN, MUTABLE_NAMES, SCALARS, as_base, plain_base, qualified_name

TEST_FILE = "<test>"

_MAX_DETAIL = 400
_VARYING = re.compile(r" at 0x[0-9a-f]+|(?<=/)ksweep-scratch-\w+/?")


class _Brief(reprlib.Repr):
    def __init__(self) -> None:
        super().__init__()
        self.maxlevel = 3
        self.maxstring = self.maxother = 60

    def repr1(self, x: Any, level: int) -> str:
        cls = type(x)
        if cls is int and x.bit_length() > 1000:
            return f"<an integer of {x.bit_length()} bits>"
        if cls in SCALARS or cls in (list, tuple, dict, set, frozenset):
            return super().repr1(x, level)
        if cls in MUTABLE_NAMES and hasattr(cls, "__iter__"):
            return f"{cls.__name__}({self.repr1(dict(x) if isinstance(x, dict) else [*x], level)})"
        if qualified_name(cls) in FROZEN and not hasattr(cls, "__iter__") and cls is not slice:
            return super().repr1(x, level)
        if (base := plain_base(cls)) is not None and base is not cls:
            return self.repr1(as_base(x, base), level)
        # Asking a stand-in for its text would run the candidate again.
        return f"<{type_name(x)}>"


brief = _Brief().repr


def tidy(detail: str) -> str:
    text = _VARYING.sub("", detail[: 2 * _MAX_DETAIL]).encode(errors="replace").decode()
    return text if len(text) <= _MAX_DETAIL else text[: _MAX_DETAIL - 3] + "..."


def exception_text(error: BaseException) -> str:
    text = vars(error).get("_text")
    if text is None:
        plain = isinstance(error, SyntaxError) or all(
            type(argument) is str for argument in error.args
        )
        text = str(error) if plain else ", ".join(map(brief, error.args))
    return f"{type(error).__name__}: {text}" if text else type(error).__name__


def failing_line(source: str, traceback: TracebackType | None) -> str:
    line = 0
    while traceback is not None:
        if traceback.tb_frame.f_code.co_filename == TEST_FILE:
            line = traceback.tb_lineno
        traceback = traceback.tb_next
    return "".join(source.split("\n")[line - 1 : line]).strip()[:200] if line else "the test"


def difference(output: Any, expected: Any) -> str:
    return f"expected {brief(expected)}, got {brief(output)}"


def table_difference(output: list[list[str]], expected: list[list[str]]) -> str:
    for number, (row, wanted) in enumerate(zip(output, expected, strict=False), 1):
        for column, (cell, wanted_cell) in enumerate(zip(row, wanted, strict=False), 1):
            if cell != wanted_cell:
                return f"row {number}, column {column}: {difference(cell, wanted_cell)}"
        if len(row) != len(wanted):
            return f"row {number}: expected {len(wanted)} cells, got {len(row)}"
    return f"expected {len(expected)} rows, got {len(output)}"
