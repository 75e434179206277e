"""When two printed outputs are the same. They can be tens of megabytes, so they stay bytes."""

import math
import re
from collections.abc import Iterator
from itertools import zip_longest
from typing import Any

from .compare import normal_form, same
from .protocol import MEGABYTE, TaskSpec
from .wording import brief, difference

_SPACE = re.compile(rb"\s")
_INTEGER = re.compile(rb"-?(0|[1-9]\d{0,400})")
_FLOAT = re.compile(rb"[-+]?(?=\d*[.eE])(\d++\.?\d*+|\.\d++)([eE][-+]?\d{1,4})?")


def _pieces(output: bytes) -> Iterator[bytes]:
    """Cut between tokens, so that no more than a megabyte is ever split at once."""
    start = 0
    while start < len(output):
        space = _SPACE.search(output, start + MEGABYTE)
        end = space.end() if space else len(output)
        yield output[start:end]
        start = end


def _tokens(output: bytes) -> Iterator[bytes]:
    for piece in _pieces(output):
        yield from piece.split()


def _value(token: bytes) -> Any:
    """An integer with leading zeros stays text: it may be a string of bits."""
    if _INTEGER.fullmatch(token):
        return int(token)
    return number if _FLOAT.fullmatch(token) and math.isfinite(number := float(token)) else token


def form_of(output: bytes, spec: TaskSpec) -> Any:
    output, tolerance = output.lower() if spec["ignore_case"] else output, spec["tolerance"]
    if spec["compare"] == "exact":
        if tolerance is not None and len(output) <= MEGABYTE:
            return [*map(_value, output.split())]
        return b" ".join(filter(None, (b" ".join(piece.split()) for piece in _pieces(output))))
    rows: list[Any] = [*filter(None, map(bytes.split, output.splitlines()))]
    if spec["compare"] == "table":
        return rows
    if tolerance is not None:
        rows = [[*map(_value, row)] for row in rows]
    lines = [[token] for token in rows[0]] if len(rows) == 1 else rows
    return normal_form(lines, "unordered", tolerance)


def mismatch(output: bytes, form: Any, expected: bytes, spec: TaskSpec) -> str | None:
    """How the output differs from the expected one, if it does."""
    tolerance = spec["tolerance"]
    if output == expected or same(form, form_of(expected, spec), tolerance):
        return None
    if spec["compare"] != "exact":
        return difference(*map(as_text, (output, expected)))
    if spec["ignore_case"]:
        output, expected = output.lower(), expected.lower()
    for number, (got, wanted) in enumerate(zip_longest(_tokens(output), _tokens(expected)), 1):
        if got is None or wanted is None:
            found, sought = (brief(as_text(t)) if t else "the end" for t in (got, wanted))
            if got is None and number == 1:
                return f"printed nothing; expected {sought}"
            return f"token {number}: expected {sought}, got {found}"
        if got != wanted and (
            tolerance is None or not same(_value(got), _value(wanted), tolerance)
        ):
            return f"token {number}: {difference(as_text(got), as_text(wanted))}"
    return None


def as_text(output: bytes) -> str:
    return output.decode(errors="replace")
