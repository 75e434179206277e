"""The units that follow a number in a written answer."""

import re

_SCALES = {"dozen": 12, "hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9}
_SCALES["trillion"] = 10**12
_SHORT = "[ckm]m|k?g|m[lL]|mg|ft|in|mi|hr|lb|oz"
_POWER = r"(?:\^\{\d\})?"
_UNIT = (
    rf"(?: ?\\text\{{[^{{}}\d]*{_POWER} ?\}}{_POWER}[ /]*)+"
    rf"|(?<=\d)(?: ?(?:{_SHORT}|sq|st|nd|rd|th)\b| m(?=$|/s|\^)| [A-Za-z]{{3}})"
    rf"[A-Za-z /.'-]*{_POWER}"
)
_WITH_UNIT = re.compile(rf"(.*?[\d}})]|.*?\\pi) ??({_UNIT})")
# These would change the value.
_NO_UNIT = {"or", "and", "not", "least", "most", "half", "halves", "thirds", "quarters", "root"}
_NO_UNIT |= {"squared", "cubed", "factorial", "over", "plus", "minus", "pi"}


def _words_after(text: str) -> tuple[str, list[str]]:
    match = _WITH_UNIT.fullmatch(text)
    words = re.findall("[a-z]+", re.sub(r"\\text|\.", "", match[2]).lower()) if match else []
    return (match[1], words) if match and words and words[0] not in _NO_UNIT else (text, [])


def without_unit(text: str) -> tuple[str, int]:
    """The rest, and what a word such as "million" multiplies it by."""
    rest, words = _words_after(text)
    return rest.strip(), _SCALES.get(words[0], 1) if words else 1


def short_unit(text: str) -> str | None:
    """Only abbreviations: two different ones are never the same unit."""
    words = _words_after(text)[1]
    return words[0] if len(words) == 1 and re.fullmatch(f"{_SHORT}|m|[ap]m", words[0]) else None
