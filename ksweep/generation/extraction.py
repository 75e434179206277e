"""Finding the program in a sample's text.

This runs in the driver on untrusted text, so it uses no parser, only line patterns. It never
mends code: a program that was cut short stays cut short.
"""

import re
import textwrap
from typing import NamedTuple

from ksweep.generation import fences, prose
from ksweep.generation.helpers import with_helpers
from ksweep.generation.reasoning import split_reasoning
from ksweep.generation.statements import looks_finished, statements
from ksweep.tasks.task import Task

_PYTHON = re.compile(r"|py\w*(\.\d+)?|ipython\d?|code")
_END_TOKEN = re.compile(r"(?:</s>|<\|\w+\|>|<end_of_turn>)\s*+\Z")


class Program(NamedTuple):
    form: str  # solution, completion or direct
    text: str


def extract(task: Task, form: str, text: str) -> Program | None:
    """None: there is no code, or no answer."""
    text = text.removeprefix("\ufeff")
    if form in ("reply", "direct"):
        _, text = split_reasoning(text.replace("\r\n", "\n").replace("\r", "\n"))
    if not text.strip():
        return None
    return _from_reply(task, _END_TOKEN.sub("", text)) if form == "reply" else Program(form, text)


def _from_reply(task: Task, reply: str) -> Program | None:
    segments = fences.split(reply)
    fenced = [
        segment
        for segment in segments
        if segment.language is not None
        and _PYTHON.fullmatch(segment.language)
        and segment.text.strip()
    ]
    blocks = [textwrap.dedent(segment.text) for segment in fenced]
    # A second version that the token limit cut off does not displace a whole first one.
    is_cut = fenced and fenced[-1] is segments[-1] and not looks_finished(blocks[-1])
    in_order = [blocks[-1], *blocks[:-1]] if is_cut else blocks
    if code := _last_to_define(task.entry_point, in_order, "definition"):
        return Program("solution", with_helpers(code, blocks, task.entry_point))
    loose = [prose.code_in(segment.text, task.entry_point) for segment in segments]
    for choices, kind in ((loose, "definition"), (blocks, "assignment"), (loose, "assignment")):
        if code := _last_to_define(task.entry_point, choices, kind):
            return Program("solution", with_helpers(code, blocks, task.entry_point))
    if task.continues:
        for segment in (segments[0], *fenced):
            if body := prose.as_body(segment.text):
                return Program("completion", body if task.prefix.endswith("\n") else "\n" + body)
    # Code that lacks a working entry point is still code: it fails when it is run, saying so.
    others = [
        *filter(None, [_last_to_define(task.entry_point, [*loose, *blocks], "stub")]),
        *(segment.text for segment in fenced if segment.language),
        *(code for code in loose if re.search(r"^(def|class) ", code, re.MULTILINE)),
    ]
    return Program("solution", others[0]) if others else None


def _last_to_define(name: str, choices: list[str], kind: str) -> str | None:
    for code in reversed(choices):
        if name in code and any(name in s.binds and s.kind == kind for s in statements(code)):
            return code
    return None
