"""The value of a LaTeX expression. This parses a model's text, so only a killable process runs it.

Rationals stay exact, other numbers keep 40 digits, and an expression in unknowns is known by its
values at three fixed points.
"""

import hashlib
import re
from contextlib import suppress
from fractions import Fraction
from typing import Any

import sympy
from latex2sympy2_extended.latex2sympy2 import ConversionConfig, latex2sympy

from . import notation

_KEPT_DIGITS, _WORKING_DIGITS = 40, 90
_LARGEST_DENOMINATOR = 10**20
_MOST_BITS = 1_000_000
_LARGEST_FACTORIAL = 20_000
_SIGNS = (1, 1, -1)  # Of the points. The last tells x from |x|.
_DECIMAL = re.compile(r"(\d*)\.(\d+)")
# The parser takes these for something else: a function's call, and a whole number with a fraction.
_FACTOR = re.compile(
    r"(?<![\\A-Za-z])([A-Za-z]+) ?(?=\()|(?<![\d^_])(\d+) ?(?=\\frac\{(?!\d+\}\{\d+\}))"
)
_CONFIGURATION = ConversionConfig(lowercase_symbols=False)


def form_of(text: str) -> Any:
    return notation.form_of(text, _evaluate)


def _evaluate(text: str, is_equation: bool) -> Any:
    """None if it is no expression, or too large to work out."""
    exact = _DECIMAL.sub(lambda m: rf"(\frac{{{int(m[1] + m[2])}}}{{{10 ** len(m[2])}}})", text)
    with suppress(Exception):
        expression = latex2sympy(
            _FACTOR.sub(r"\1\2 \\cdot ", exact),
            normalization_config=None,
            conversion_config=_CONFIGURATION,
        )
        values = [_at(expression, point) for point in range(len(_SIGNS))]
        if is_equation:
            return "equation", *(_number(value / values[0]) for value in values[1:])
        for symbol in expression.free_symbols:
            if (
                values == [_at(symbol, point) for point in range(len(_SIGNS))]
                and symbol.name != "i"
            ):
                return symbol.name.lower()  # As `notation` reads a lone letter.
        forms = [_number(value) for value in dict.fromkeys(values)]
        return forms[0] if len({*forms}) == 1 else ("expression", *forms)
    return None


def _at(node: Any, point: int) -> Any:
    """Works from the leaves up, to see a tower of powers coming."""
    if isinstance(node, sympy.Symbol):
        if node.name == "i":
            return sympy.I
        digest = hashlib.sha256(f"{point} {node.name}".encode()).digest()
        return _SIGNS[point] * sympy.Rational(2**20 + int.from_bytes(digest[:3]), 2**22 + 15)
    if not node.args:
        return node
    parts = [_at(part, point) for part in node.args]
    if isinstance(node, sympy.Pow) and abs(parts[0]) not in (0, 1):
        size = max(parts[0].p.bit_length(), parts[0].q.bit_length()) if parts[0].is_Rational else 2
        if abs(parts[1].evalf()) * size > _MOST_BITS:
            raise OverflowError
    if isinstance(node, sympy.factorial | sympy.binomial) and parts[-1] > _LARGEST_FACTORIAL:
        raise OverflowError
    return parts[0] if isinstance(node, sympy.UnevaluatedExpr) else node.func(*parts)


def _number(value: Any) -> Any:
    if value.is_Rational:
        return Fraction(value.p, value.q)
    rough, fine = (value.evalf(d).as_real_imag() for d in (_WORKING_DIGITS, 2 * _WORKING_DIGITS))
    real, imaginary = map(_settled, rough, fine)
    return ("complex", real, imaginary) if imaginary else real


def _settled(rough: Any, fine: Any) -> Fraction:
    """Digits that change with the precision are what is left of terms that cancel."""
    first, second = Fraction(str(rough)), Fraction(str(fine))
    if abs(first - second) * 10**_KEPT_DIGITS >= abs(second):
        return Fraction(0)
    simple = second.limit_denominator(_LARGEST_DENOMINATOR)
    if abs(simple - second) * 10**_WORKING_DIGITS < abs(second):
        return simple
    return Fraction(str(fine.evalf(_KEPT_DIGITS)))


# The parser learns as it goes, and forks inherit what it has learnt.
for _example in (r"\frac{1+\sqrt{2}}{3}\pi", r"2x^{2}-3(x+1)", r"-1+2i", r"3\cdot 10^{-2}"):
    form_of(_example)
