"""Finding the final answer in a worked reply, with patterns alone."""

import re

from ksweep.tasks.boxed import last_boxed

_NEXT_QUESTION = re.compile(r"\n\s?(?:Q|Question|Problem):")
_MARK = re.compile(
    r"^#### ?(?=\$?-?[\d.$]+(?![\d.$]* [A-Z])|\\)|^A:|<answer>"
    r"|(?i:\banswer\b\**(?: is\b| would be\b| ?[:=]|\**$))[:*]*",
    re.MULTILINE,
)
_FORMULA = re.compile(
    r"\$\$([^$]{1,1000})\$\$|\\\[(.{1,1000}?)\\\]|\\\((.{1,1000}?)\\\)"
    r"|(?<!\\)\$((?:\\\$|[^$\n]){1,1000})(?<![\\ ])\$(?!\d)",
    re.DOTALL,
)
_NUMBER = re.compile(
    r"(?<![\w.])(?:[-\u2212](?=\\?\$?\.?\d))?\\?\$?-?(?:\d++(?:,\d{3}(?!\d))*+(?:\.\d++)?|\.\d++)"
    r"(?:[eE][-+]?\d++|(?: \d++)?/\d++|:\d\d)?(?: (?:thousand|[mb]illion|trillion))?"
)
_WORD = re.compile(r"(?<![\\\w{])(?!(?:sqrt|sin|cos|tan|log|and|inf)\b)[A-Za-z]{3,}")
_TEXT = re.compile(r"\\text\w*\{[^{}]*\}")
_SENTENCE_END = re.compile(r"[.!?](?:\s|$)|</answer>|\n")
_ALTERNATIVE = re.compile(r",? (?:or|and) |, ")
_READ_CHARACTERS = 10_000
_MOST_WORDS = 4  # In an answer that is words.


def final_answer(reply: str) -> str | None:
    """The last box; or what follows the last mark, such as `####`; or the last value."""
    for question in _NEXT_QUESTION.finditer(reply, 0, 100 * _READ_CHARACTERS):
        before = reply[max(question.start() - _READ_CHARACTERS, 0) : question.start()]
        if before.strip() and (_MARK.search(before) or "\\boxed" in before):
            reply = reply[: question.start()]  # A base model goes on to invent the next one.
            break
        if question.start() > _READ_CHARACTERS:
            break
    if boxed := last_boxed(reply):
        return boxed
    reply = reply.strip()[-_READ_CHARACTERS:]
    for mark in reversed([*_MARK.finditer(reply)][-20:]):
        if answer := _after_mark(reply[mark.end() :].lstrip(" \t\n*:"), mark[0]):
            return answer
    return _last_value(reply)


def _words(text: str) -> list[str]:
    return _WORD.findall(_TEXT.sub("", text))


def _formula_in(match: re.Match[str]) -> str:
    return next(filter(None, match.groups())).strip()


def _after_mark(rest: str, mark: str) -> str | None:
    opening = _FORMULA.match(rest)
    end = _SENTENCE_END.search(rest, opening.end() if opening else 0)
    phrase, after = (rest[: end.start()], rest[end.end() :]) if end else (rest, "")
    phrase = phrase.strip(" *")
    if not _words(phrase):
        return phrase or None
    more_follows = bool(re.search(r"\d", after))
    if not re.search(r"[\d$\\]", phrase):
        return phrase if len(phrase.split()) <= _MOST_WORDS and not more_follows else None
    opens_with_a_value = opening or _NUMBER.match(phrase)
    if more_follows and not opens_with_a_value and not mark.rstrip(":*").endswith(("is", "be")):
        return None  # "Answer:" can also head the whole working.
    return _first_values(phrase if _FORMULA.search(phrase) else phrase.rpartition("=")[2])


def _first_values(phrase: str) -> str | None:
    """The first value, with any that are offered beside it."""
    formulas = [*_FORMULA.finditer(phrase)]
    found = formulas or [*_NUMBER.finditer(phrase)]
    kept = found[:1]
    for match in found[1:]:
        if not _ALTERNATIVE.fullmatch(phrase, kept[-1].end(), match.start()):
            break
        kept.append(match)
    return ", ".join(_formula_in(match) if formulas else match[0] for match in kept) or None


def _last_value(reply: str) -> str | None:
    is_one_line = "\n" not in reply
    if is_one_line and not _words(reply) and not re.search(r"[A-Za-z]{2} [-$\d]", reply):
        return reply or None
    formulas, numbers = [*_FORMULA.finditer(reply)], [*_NUMBER.finditer(reply)]
    if formulas and (not numbers or numbers[-1].start() < formulas[-1].end()):
        return _formula_in(formulas[-1]) or None
    if numbers:
        return numbers[-1][0]
    return reply if is_one_line and len(reply.split()) == 1 else None
