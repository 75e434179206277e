"""Finding the final answer in a worked reply, with patterns alone."""

import re

from ksweep.tasks.boxed import last_boxed

_NEXT_QUESTION = re.compile(r"\n\s?(?:Q|Question|Problem):")
_MARK = re.compile(
    r"^#### ?(?=[-$.]{0,3}\d[\d,./]*+(?: ?[a-z%$][a-z ]*+)?\.?[ \t]*+$|\\|\$)"
    r"|^A:(?=.*+\s*+(?:\Z|\n\s?Q:|Q:))|<answer>"
    r"|(?i:(?P<final>final )?\banswer\b[*\"]*+(?: is\b| would be\b| ?[:=]|$))[:*]*+",
    re.MULTILINE,
)
_FORMULA = re.compile(
    r"\$\$([^$]{1,1000})\$\$|\\\[(.{1,1000}?)\\\]|\\\((.{1,1000}?)\\\)"
    r"|(?<![\w)])([(\[]-?[\d./]++(?:, ?-?[\d./]++)++[)\]])"  # A point, or an interval.
    r"|(?<!\\)\$((?:\\\$|[^$\n]){1,1000})(?<![\\ ])\$(?!\d)",
    re.DOTALL,
)
_DIGITS = r"(?:\d++(?:,\d{3}(?!\d))*+(?:\.\d++)?|\.\d++)(?:[eE][-+]?\d++)?"
_SIGN = r"(?:[√π]|\\(?:[dt]?frac|sqrt|pi)(?![A-Za-z]))"
# A number, with whatever mathematics is written on to it.
_VALUE = re.compile(
    rf"(?<![\w.])(?<!\bnot )-?\\?\$?-?(?:{_DIGITS}(?:(?: \d++)?/\d++|:\d\d)?|{_SIGN})"
    rf"(?:{_SIGN}|(?:\^-?|/|(?<=[√πct]))\d++|/(?={_SIGN})|\^?\{{(?:[^{{}}]|\{{[^{{}}]*+\}}){{0,99}}\}})*+"
    r"(?:\\?%| (?:hundred|thousand|[mb]illion|trillion))?"
)
_RESPELLINGS = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"(?<=\d)\{,\}", ","),
        (r"(?<![\w)}])(?:[\u2212\u2013]|(?:negative|minus(?<=is minus)) )(?=\$?\d)", "-"),
        (r"\b((?:[ckm]m|ft|in|(?<=\d )m|[a-z]{3,9}s))(?:\$\^\{?[23]\}?\$|\^\{?[23]\}?)", r"\1"),
    )
]
_WORD = re.compile(r"(?<![\\\w{])(?!(?:sqrt|sin|cos|tan|log|and|inf)\b)[A-Za-z]{3,}")
_TEXT = re.compile(r"\\text\w*\{[^{}]*\}")
_BOLD = re.compile(r"\*\*([^*\n]{1,200})\*\*")
_OPENING = re.compile(r"[ \t*:]*+(?:\n\s*+(?:[->*] |```\w*+\s)?)?\s*+")
_LIST_ITEM = re.compile(r"\s*\n\s*1[.)] ")
_SENTENCE_END = re.compile(r"[.!?](?:\s|$)|</answer>|\n")
_TAKEN_BACK = re.compile(r"\b(?:[Ww]ait|is wrong|a mistake)\b|'s wrong\b")
_REASON = re.compile(r",? (?:because|since|as|which|where|when)\b")
_ALTERNATIVE = re.compile(r"(?: [a-z]+)?,? or(?: [a-z]+)? |,? and |, ")
_READ_CHARACTERS = 10_000
_MOST_WORDS = 4  # In an answer that is words.

Match = re.Match[str]


def final_answer(reply: str) -> str | None:
    """The last box; or what follows the last mark, such as `####`; or the last value."""
    reply = _before_the_next_question(reply)
    boxed = last_boxed(reply, joined=True)
    text = reply[reply.rfind("\\boxed") + 1 :] if boxed else reply
    text = text.strip()[-_READ_CHARACTERS:]
    for pattern, replacement in _RESPELLINGS:
        text = pattern.sub(replacement, text)
    for mark in reversed([*_MARK.finditer(text)][-20:]):
        answer = _after_mark(text[mark.end() :])
        # Only a second thought that is marked as final displaces a box.
        if answer and (not boxed or (mark["final"] and _VALUE.fullmatch(answer))):
            return answer
    return boxed or _last_value(text)


def _before_the_next_question(reply: str) -> str:
    """A base model goes on to invent one."""
    start = reply[: 10 * _READ_CHARACTERS]
    marks = filter(None, (_MARK.search(start), re.search(r"\\boxed", start)))
    answered_at = min((mark.end() for mark in marks), default=len(start))
    question = _NEXT_QUESTION.search(start, answered_at)
    return reply[: question.start()] if question else reply


def _words(text: str) -> list[str]:
    return _WORD.findall(_TEXT.sub("", text))


def _text_of(match: Match) -> str:
    return next(filter(None, match.groups()), match[0]).strip()


def _values(text: str) -> list[Match]:
    """Formulas, and the numbers outside them, in order."""
    formulas = [*_FORMULA.finditer(text)]
    outside = _FORMULA.sub(lambda formula: "\0" * len(formula[0]), text)
    return sorted([*formulas, *_VALUE.finditer(outside)], key=lambda match: match.start())


def _after_mark(rest: str) -> str | None:
    if _LIST_ITEM.match(rest):
        return None  # The mark heads the whole working.
    rest = _OPENING.sub("", rest, count=1)
    opening = _FORMULA.match(rest)
    end = _SENTENCE_END.search(rest, opening.end() if opening else 0)
    sentence, after = (rest[: end.start()], rest[end.end() :]) if end else (rest, "")
    if _TAKEN_BACK.search(after) and re.search(r"\d", after):
        return None
    phrase = re.sub(r"^(?i:option|choice) ", "", sentence.strip(" *\"'`✅").replace("** ", " "))
    if not _words(phrase) and not _REASON.search(phrase) and " or " not in phrase:
        return phrase or None
    more_follows, values = bool(re.search(r"\d", after)), _values(phrase)
    if not values:
        return phrase if len(phrase.split()) <= _MOST_WORDS and not more_follows else None
    if more_follows and len(phrase[: values[0].start()].split()) > 1:
        return None
    if values[0].start() and (bold := _in_bold(sentence)):
        return bold
    reason = _REASON.search(phrase, values[0].end())
    return _result_of(phrase[: reason.start()] if reason else phrase)


def _in_bold(sentence: str) -> str | None:
    spans = [span for span in _BOLD.findall(sentence) if _values(span)]
    return _result_of(spans[0]) if len(spans) == 1 else None


def _result_of(phrase: str) -> str | None:
    result = phrase if _FORMULA.search(phrase) else phrase.rpartition("=")[2]
    return _with_alternatives(result, _values(result))


def _with_alternatives(text: str, values: list[Match], is_backwards: bool = False) -> str | None:
    """The first value, with any that are offered beside it: a hedge is not one answer."""
    kept = values[:1]
    for match in values[1:]:
        left, right = (match, kept[-1]) if is_backwards else (kept[-1], match)
        between = _ALTERNATIVE.fullmatch(text, left.end(), right.start())
        if not between or (is_backwards and " or " not in between[0]):
            break
        kept.append(match)
    return ", ".join(map(_text_of, kept)) or None


def _last_value(reply: str) -> str | None:
    is_one_line = "\n" not in reply
    if is_one_line and not _words(reply) and not re.search(r"[A-Za-z]{2} [-$\d]", reply):
        return reply or None
    if not (values := _values(reply)):
        return reply if is_one_line and len(reply.split()) == 1 else None
    last_sentence = _SENTENCE_END.split(reply[: values[-1].start()])[-1]
    closing = reply[values[-1].start() - len(last_sentence) :]
    return _in_bold(closing) or _with_alternatives(reply, values[::-1], is_backwards=True)
