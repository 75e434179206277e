r"""The answer in a `\boxed{}`, whose braces may nest."""

import re

_OPENING = re.compile(r"\\(?:boxed|fbox|framebox)(?![A-Za-z])\s*+")
_BRACE = re.compile(r"\\.|[{}]", re.DOTALL)
_WITHOUT_BRACES = re.compile(r"[^\s$]+")
_TYPESETTING = re.compile(r"\\(?:q?quad|text|[\[\]() ,;])|[\s${}]|\b[A-Za-z](?:_\d)? ?=")
_JOINING = {",", "and", "or", "maybe", "possibly", "perhaps"}
_LONGEST, _LONGEST_JOINER, _MOST_BOXES = 10_000, 40, 50


def last_boxed(text: str, joined: bool = False) -> str | None:
    """If `joined`, boxes that only a comma, "and" or "or" parts are one list."""
    answers: list[str] = []
    following = 0
    for opening in reversed([*_OPENING.finditer(text)][-_MOST_BOXES:]):
        content, end = _content(text, opening.end())
        if answers and not (joined and _joins(text[end:following][: _LONGEST_JOINER + 1])):
            break
        if content.strip():
            answers.insert(0, content.strip())
            following = opening.start()
    return ", ".join(dict.fromkeys(answers)) or None


def _joins(between: str) -> bool:
    left = _TYPESETTING.sub(" ", between).replace(",", " , ").split()
    return len(between) <= _LONGEST_JOINER and bool(left) and {*left} <= _JOINING


def _content(text: str, start: int) -> tuple[str, int]:
    """Empty for a box that never closes."""
    if not text.startswith("{", start):
        bare = _WITHOUT_BRACES.match(text, start)
        return (bare[0], bare.end()) if bare else ("", start)
    depth = 0
    for brace in _BRACE.finditer(text, start, start + _LONGEST):
        depth += {"{": 1, "}": -1}.get(brace[0], 0)
        if depth == 0:
            return text[start + 1 : brace.start()], brace.end()
    return "", start
