"""Whether a tag or token in a reply is only quoted, as in a program that parses such tags."""

import re

_QUOTED = re.compile(
    r"""(?<![\w"'])[rbf]{0,2}(?:"(?>(?:\\.|[^"\\])*)"(?!\w)|'(?>(?:\\.|[^'\\])*)'(?!\w))"""
    r"|(?<!`)`[^`]++`(?!`)"
)
_COMMENT = re.compile(r"(?:^|\s)# ")
_LINE, _BLOCK = 200, 2000  # How far to look.


def is_quoted(text: str, start: int, end: int) -> bool:
    """In a string, a comment or inline code."""
    before = text[max(start - _LINE, 0) : start].rpartition("\n")[2]
    after = text[end : end + _LINE].partition("\n")[0]
    if after.startswith(" ") and _COMMENT.search(before):
        return True
    has_quotes = any(map(before.__contains__, "\"'`"))
    for quoted in _QUOTED.finditer(f"{before}\0{after}") if has_quotes else ():
        if quoted.end() > len(before):
            if quoted.start() < len(before):
                return True
            break
    return _is_in_a_long_string(text[max(start - _BLOCK, 0) : start], text[end : end + _BLOCK])


def _is_in_a_long_string(before: str, after: str) -> bool:
    if '"""' not in before and "'''" not in before:
        return False
    before, after = before.rpartition("```")[2], after.partition("```")[0]
    return any(before.count(quote) % 2 and after.count(quote) % 2 for quote in ('"""', "'''"))
