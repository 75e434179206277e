"""Finding the program in a sample's text.

This runs in the driver on untrusted text, so it uses no parser, only line patterns. It never
mends code: a program that was cut short stays cut short.
"""

import re
from typing import NamedTuple

from ksweep.extraction import fences, prose
from ksweep.extraction.final_answer import final_answer
from ksweep.extraction.helpers import with_helpers
from ksweep.extraction.reasoning import Tags, split_reasoning
from ksweep.extraction.scripts import script_in
from ksweep.extraction.statements import statements
from ksweep.extraction.tokens import without_tokens
from ksweep.tasks.task import Task


class Program(NamedTuple):
    form: str  # solution, completion, direct or answer
    text: str


def extract(task: Task, form: str, text: str, tags: Tags = ()) -> Program | None:
    """None: there is no code, or no answer."""
    text = text.removeprefix("\ufeff")
    if form in ("reply", "direct") or task.kind == "answer":
        text = said_in(text, tags, keeps_boxes=task.kind == "answer")
    if not text.strip():
        return None
    if task.kind == "answer":
        answer = final_answer(text)
        return Program("answer", answer) if answer else None
    if form != "reply":
        return Program(form, text)
    if task.kind == "stdio":
        script = script_in(text)
        return Program("solution", script) if script else None
    return _from_reply(task, text)


def said_in(reply: str, tags: Tags, keeps_boxes: bool = True) -> str:
    """The reply without its reasoning and its special tokens."""
    _, text = split_reasoning(reply.replace("\r\n", "\n").replace("\r", "\n"), tags)
    return without_tokens(text, keeps_boxes)


def _from_reply(task: Task, reply: str) -> Program | None:
    segments = fences.split(reply)
    fenced = fences.in_python(segments)
    blocks, in_order = fences.python_blocks(segments)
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
