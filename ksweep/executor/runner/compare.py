"""When two outputs are the same, under each `compare` and `tolerance`.

A value is first brought to a normal form of lists, scalars and one-key tags. Without a
tolerance, two values are the same exactly when their normal forms pack to the same bytes,
so grading and grouping cannot disagree.
"""

import math
from typing import Any

from .handles import type_name
from .plain import FROZEN, MUTABLE, MUTABLE_NAMES, qualified_name
from .wire import TooLarge, pack

MAX_DEPTH = 200
MAX_ITEMS = 20_000_000

_ALREADY_NORMAL = frozenset({type(None), int, str, bytes})
_BAG = "bag"  # Items whose order does not count.


class NotData(Exception):
    """The value holds an object that can be neither compared nor stored."""


class _Normalizer:
    def __init__(self, keep_floats: bool) -> None:
        self._keep_floats = keep_floats
        self._items_left = MAX_ITEMS  # Shared parts are counted each time that they appear.

    def count(self, items: Any) -> None:
        self._items_left -= len(items) + sum(len(i) for i in items if type(i) in (str, bytes)) // 8
        if self._items_left < 0:
            raise TooLarge("a value with too many items")

    def each(self, items: Any, depth: int) -> list[Any]:
        self.count(items)
        if _ALREADY_NORMAL.issuperset(map(type, items)):
            return list(items)
        if depth > MAX_DEPTH:
            raise TooLarge(f"a value nested more than {MAX_DEPTH} deep")
        return [self.one(item, depth + 1) for item in items]

    def one(self, value: Any, depth: int) -> Any:
        cls = type(value)
        if cls in _ALREADY_NORMAL:
            return value
        if cls in (bool, float):
            return self._number(value)
        name = qualified_name(cls)
        if cls not in MUTABLE_NAMES and name not in FROZEN:
            raise NotData(type_name(value))
        if cls in (list, tuple):
            return self.each(value, depth)
        if isinstance(value, dict):
            pairs = zip(_exact_keys(value, depth), self.each(value.values(), depth), strict=True)
            return {"dict": sorted(map(list, pairs), key=lambda pair: pack(pair[0]))}
        if cls in (set, frozenset):
            return {"set": {_BAG: sorted(self.each(value, depth), key=pack)}}
        if name in ("decimal.Decimal", "fractions.Fraction"):
            return self._exact_number(value)
        if name == "numpy.ndarray":
            return self.one(value.tolist(), depth + 1)
        if cls is bytearray:
            return bytes(value)
        parts = (
            MUTABLE[MUTABLE_NAMES[cls]][1](value)
            if cls in MUTABLE_NAMES
            else FROZEN[name][0](value)
        )
        return {name: self.each(parts, depth)}

    def _number(self, value: float) -> float:
        if type(value) is bool or (value.is_integer() and not self._keep_floats):
            return int(value)
        return math.nan if math.isnan(value) else value  # NaNs differ in their bits.

    def _exact_number(self, value: Any) -> Any:
        if qualified_name(type(value)) == "fractions.Fraction" and value.denominator == 1:
            return value.numerator  # Also where a float would overflow.
        try:
            nearest = float(value)
        except OverflowError:
            nearest = math.inf
        except ValueError:  # A signalling NaN.
            return math.nan
        if math.isfinite(nearest) and int(value) == value:
            return int(value)
        if self._keep_floats or nearest == value:
            return self._number(nearest)
        return {"number": str(value)}

    def table(self, value: Any) -> Any:
        if not is_table(value):
            return {"not a table": self.one(value, 0)}
        for row in value:
            self.count(row)
            for cell in row:
                if type(cell) in MUTABLE_NAMES or type(cell) is tuple:
                    self.one(cell, 0)  # Refuses what `str` would never finish.
        return [[str(cell) for cell in row] for row in value]


def _exact_keys(mapping: dict[Any, Any], depth: int) -> list[Any]:
    return _Normalizer(keep_floats=False).each(mapping.keys(), depth)


def is_table(value: Any) -> bool:
    return type(value) in (list, tuple) and all(type(row) in (list, tuple) for row in value)


def normal_form(value: Any, compare: str, tolerance: float | None) -> Any:
    normalizer = _Normalizer(keep_floats=tolerance is not None)
    if compare == "table":
        return normalizer.table(value)
    if compare == "unordered" and type(value) in (list, tuple, set, frozenset):
        return {_BAG: sorted(normalizer.each(value, 0), key=pack)}
    return normalizer.one(value, 0)


def same(output: Any, expected: Any, tolerance: float | None) -> bool:
    """Compares two normal forms."""
    if pack(output) == pack(expected):
        return True
    return tolerance is not None and _close(output, expected, tolerance)


def has_the_same_tuples(output: Any, expected: Any) -> bool:
    """Of two values that are the same with a tuple counted as a list."""
    if output == expected:
        return True
    if isinstance(output, dict) and isinstance(expected, dict):
        return all(has_the_same_tuples(output.get(key), expected[key]) for key in expected)
    if not isinstance(expected, list | tuple):
        return True
    return type(output) is type(expected) and all(map(has_the_same_tuples, output, expected))


def _close(output: Any, expected: Any, tolerance: float) -> bool:
    if type(output) in (int, float) and type(expected) in (int, float):
        return _close_numbers(output, expected, tolerance)
    if type(output) is not type(expected):
        return False
    if type(output) is list:
        return len(output) == len(expected) and all(
            _close(left, right, tolerance) for left, right in zip(output, expected, strict=True)
        )
    if type(output) is not dict:
        return bool(output == expected)
    [(tag, left)], [(expected_tag, right)] = output.items(), expected.items()
    if tag != expected_tag:
        return False
    if tag == "dict" and [pair[0] for pair in left] != [pair[0] for pair in right]:
        return False
    return _pair_off(left, right, tolerance) if tag == _BAG else _close(left, right, tolerance)


def _close_numbers(output: float, expected: float, tolerance: float) -> bool:
    if output == expected or (output != output and expected != expected):
        return True
    if type(output) is int and type(expected) is int:
        return False
    if any(type(number) is float and not math.isfinite(number) for number in (output, expected)):
        return False
    if type(output) is type(expected):
        return abs(output - expected) <= tolerance * max(1.0, abs(expected))
    from fractions import Fraction  # It would make every fork dearer.

    # A relative tolerance would let a float stand for any large integer near it.
    scale = 1.0 if type(expected) is int else max(1.0, abs(expected))
    return abs(Fraction(output) - Fraction(expected)) <= tolerance * scale


def _pair_off(outputs: list[Any], expected: list[Any], tolerance: float) -> bool:
    """Whether each output can have a close expected item of its own."""
    if len(outputs) != len(expected):
        return False
    try:
        if _close(sorted(outputs), sorted(expected), tolerance):
            return True
        if all(type(item) is float and math.isfinite(item) for item in (*outputs, *expected)):
            return False  # On a line, the sorted pairing is the best there is.
    except TypeError:
        pass
    # Closeness is not transitive, so in general this takes a bipartite matching.
    partner: dict[int, int] = {}
    for start in range(len(outputs)):
        came_from: dict[int, tuple[int, int | None]] = {}
        frontier: list[tuple[int, int | None]] = [(start, None)]
        free = None
        while frontier and free is None:
            output, via = frontier.pop()
            for item in range(len(expected)):
                if item not in came_from and _close(outputs[output], expected[item], tolerance):
                    came_from[item] = output, via
                    if item not in partner:
                        free = item
                        break
                    frontier.append((partner[item], item))
        if free is None:
            return False
        while free is not None:
            partner[free], free = came_from[free][0], came_from[free][1]
    return True
