r"""The answer in a `\boxed{}`, whose braces may nest."""

import re

_OPENING = re.compile(r"\\(?:boxed|fbox)(?![A-Za-z])\s*+")
_BRACE = re.compile(r"\\.|[{}]", re.DOTALL)
_WITHOUT_BRACES = re.compile(r"[^\s$]+")
_JOINER = re.compile(r"(?:[\s$]|\\[(),; ]|\\q?quad|\\text\{)*+(?:,|,? ?(?:and|or))[\s\w$\\(){},;]*")
_LONGEST, _LONGEST_JOINER, _MOST_BOXES = 10_000, 30, 50


def last_boxed(text: str) -> str | None:
    """Boxes that only a comma, "and" or "or" parts are one list: a hedge is not one answer."""
    answers: list[str] = []
    following = 0
    for opening in reversed([*_OPENING.finditer(text)][-_MOST_BOXES:]):
        content, end = _content(text, opening.end())
        if answers and not _joins(text[end : min(following, end + _LONGEST_JOINER + 1)]):
            break
        if content.strip():
            answers.insert(0, content.strip())
            following = opening.start()
    return ", ".join(dict.fromkeys(answers)) or None


def _joins(between: str) -> bool:
    words = set(re.findall(r"(?<![\\\w])\w+", between)) - {"and", "or"}
    return len(between) <= _LONGEST_JOINER and not words and bool(_JOINER.fullmatch(between))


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
