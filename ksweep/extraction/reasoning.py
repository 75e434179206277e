"""Telling a model's thinking from its answer."""

import re

_END = re.compile(r"(?:</(?:think|thinking|reasoning)>|\[/THINK\])(?![\"'])")
_START = re.compile(r"^[ \t]*+(?:<(?:think|thinking|reasoning)>|\[THINK\])", re.MULTILINE)
_COMMENT = re.compile(r"(?:^|\s)# ")


def split_reasoning(reply: str) -> tuple[str, str]:
    """Some chat templates open the tag themselves, and a reply may end before it closes."""
    start = 0
    for end in _END.finditer(reply):
        line = reply[max(end.start() - 200, 0) : end.start()].rpartition("\n")[2]
        is_in_a_comment = _COMMENT.search(line) and reply[end.end() : end.end() + 1] == " "
        if not is_in_a_comment:
            start = end.end()
    answer = _START.split(reply[start:], maxsplit=1)[0]
    return reply[:start] + reply[start + len(answer) :], answer
