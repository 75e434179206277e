"""What only the expected answer can settle about how an answer is to be read.

These change a verdict, and never a vote.
"""

import re
from collections.abc import Iterator

from .markup import plain, split_outside_brackets
from .notation import CHOICE, LONGEST
from .units import short_unit


def contradict(answer: str, expected: str) -> bool:
    """`x = 3` and `y = 3` both mean 3, as `3 cm` and `3 km` do."""
    texts = [plain(text[:LONGEST]) for text in (answer, expected)]
    subjects = {match[1] for text in texts if (match := re.match(r"([a-z]) ?=[^=]*$", text))}
    return len(subjects) > 1 or len({*map(short_unit, texts)} - {None}) > 1


def other_readings(answer: str, expected: str) -> Iterator[tuple[str, str]]:
    """Pairs of an answer and an expected answer that say the same as these."""
    if max(len(answer), len(expected)) > LONGEST:
        return
    given, wanted = plain(answer), plain(expected)
    sides, wanted_sides = (split_outside_brackets(text, "=") for text in (given, wanted))
    if len(sides) == 2 and len(wanted_sides) == 1 and re.fullmatch(r"[^A-Za-z]*", _bare(wanted)):
        yield sides[1], expected  # m + n = 15
    if len(sides) == len(wanted_sides) == 2:
        yield "({})-({})=0".format(*sides), "({})-({})=0".format(*wanted_sides)
    if (choice := CHOICE.fullmatch(given)) and choice[3] and not CHOICE.fullmatch(wanted):
        yield choice[3], expected
    if "%" in answer and "%" not in expected:
        yield rf"\frac{{{given}}}{{100}}", expected
    if "%" in expected and "%" not in answer and "." in answer:
        yield answer, rf"\frac{{{wanted}}}{{100}}"
    if "_" not in given and (in_a_base := re.fullmatch(r"(\d\w*?)_\{?\d+\}?", wanted)):
        yield answer, in_a_base[1]


def _bare(text: str) -> str:
    return re.sub(r"\\[a-z]+", "", text)
