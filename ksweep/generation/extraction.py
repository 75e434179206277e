"""Finding the program in a sample's text.

This runs in the driver on untrusted text, so it uses no parser, only line patterns. It never
mends code: a program that was cut short stays cut short.
"""

import re
import textwrap
from typing import NamedTuple

from ksweep.generation import fences
from ksweep.tasks.task import Task

_PYTHON = re.compile(r"|py\w*(\.\d+)?|ipython\d?|code")
_REASONING_END = re.compile(r"</(?:think|thinking|reasoning)>(?![\"'])")
_REASONING_START = re.compile(r"^[ \t]*<(?:think|thinking|reasoning)>", re.MULTILINE)
_OPENS_CODE = re.compile(
    r"(async )?def \w+\s*\(|class \w+\s*[(:]|@\w|\w+ ?(: [\w\[\], .|]+)?= ?\S"
    r"|import [\w.]+( as \w+)?\s*($|[,;#])|from [\w.]+ import "
)
_GOES_ON_AS_CODE = re.compile(
    r"[\s#@)\]}\"'(\[{]|$"
    r"|(def|class|import|from|async|if|elif|else|for|while|try|except|finally|with|assert|del"
    r"|raise|pass|global|return)\b"
    r"|[\w.]++(, \w+)*+( ?(: [\w\[\], .|]+)?[-+*/|&]?= ?\S|[(\[])"
)
_BINDING = re.compile(
    r"^(?:(?:async )?def (\w+)|class (\w+)|(\w+) *+(?::[^=\n]++)?=(?!=)|(?:from \S+ )?import (.+))",
    re.MULTILINE,
)
_BODY = re.compile(r"^[ \t]*+(return|yield)\b", re.MULTILINE)
_WORD = re.compile(r"\w+")


class Program(NamedTuple):
    form: str  # solution, completion or direct
    text: str


def extract(task: Task, form: str, text: str) -> Program | None:
    """None: there is no code, or no answer."""
    if form in ("reply", "direct"):
        text = _without_reasoning(text.replace("\r\n", "\n").replace("\r", "\n"))
    if not text.strip():
        return None
    if form == "reply":
        return _from_reply(task, text.removeprefix("\ufeff"))
    return Program(form, text.removeprefix("\ufeff"))


def _without_reasoning(reply: str) -> str:
    """Some chat templates open the tag themselves, and a reply may end before it closes."""
    return _REASONING_START.split(_REASONING_END.split(reply)[-1], maxsplit=1)[0]


def _from_reply(task: Task, reply: str) -> Program | None:
    segments = fences.split(reply)
    fenced = [
        segment.text
        for segment in segments
        if segment.language is not None
        and _PYTHON.fullmatch(segment.language)
        and segment.text.strip()
    ]
    blocks = [textwrap.dedent(block) for block in fenced]
    loose = [_without_prose(segment.text, task.entry_point) for segment in segments]
    for choices in (blocks, loose):
        defining = [code for code in choices if _defines(code, task.entry_point)]
        if defining:
            return Program("solution", _with_helpers(defining[-1], blocks, task.entry_point))
    if re.search(rf"\b(def|class) {task.entry_point}\b", task.prefix):
        for text in (segments[0].text, *fenced):
            if body := _as_body(text):
                return Program("completion", body)
    # Code that lacks the entry point is still code: it fails when it is run, saying so.
    tagged = [segment.text for segment in segments if segment.language and segment.text in fenced]
    others = [*tagged, *(code for code in loose if re.search(r"^(def|class) ", code, re.MULTILINE))]
    return Program("solution", others[0]) if others else None


def _bound_names(code: str) -> set[str]:
    return {name for match in _BINDING.findall(code) for name in _WORD.findall(" ".join(match))}


def _defines(code: str, name: str) -> bool:
    """An example's `from solution import f` does not define f."""
    return any(name in match[:3] for match in _BINDING.findall(code))


def _with_helpers(code: str, blocks: list[str], entry_point: str) -> str:
    """Adds the reply's other blocks that define what this one uses and lacks."""
    calls_entry = re.compile(rf"\b{entry_point}\b")
    spare = [
        (block, _bound_names(block)) for block in blocks[-20:] if not calls_entry.search(block)
    ]
    while spare:
        lacking = set(_WORD.findall(code)) - _bound_names(code)
        needed = [entry for entry in spare if entry[1] & lacking and _only_defines(entry[0])]
        if not needed:
            break
        spare.remove(needed[-1])
        code = f"{needed[-1][0]}\n{code}"
    return code


def _only_defines(block: str) -> bool:
    """A fragment quoted in an explanation, such as `total = sum(xs)`, is no helper."""
    unindented = [line for line in block.split("\n") if line[:1].isalnum() or line[:1] == "_"]
    opening = re.compile(r"(def|class|import|from|async) |[A-Z_][A-Z_0-9]* *[:=]")
    return all(opening.match(line) for line in unindented)


def _without_prose(text: str, entry_point: str) -> str:
    """The code in unfenced text: from its first statement to the prose after the entry point."""
    kept: list[str] = []
    in_code, open_quote = False, None
    # A completion's first token often begins with a space.
    lines = (text.removeprefix(" ") if _OPENS_CODE.match(text, 1) else text).split("\n")
    definitions = [number for number, line in enumerate(lines) if _defines(line, entry_point)]
    for number, line in enumerate(lines):
        if not in_code:
            in_code = bool(_OPENS_CODE.match(line))
        elif not open_quote and not _GOES_ON_AS_CODE.match(line):
            if definitions and number > definitions[-1]:
                break
            in_code = False
        if in_code:
            kept.append(line)
            open_quote = fences.open_string_after(line, open_quote)
    return "\n".join(kept) + "\n"


def _as_body(text: str) -> str | None:
    """The text as the rest of the prefix's last function, if it reads as one."""
    lines = text.strip("\n").split("\n")
    if not lines[0].startswith((" ", "\t")):
        if not _BODY.search(text) or not all(_GOES_ON_AS_CODE.match(line) for line in lines):
            return None
        return None if text.lstrip().startswith("def ") else textwrap.indent(text, "    ")
    if not lines[0].startswith(("  ", "\t")):
        return None  # One space is how a tokenizer starts a sentence.
    ends = (number for number, line in enumerate(lines) if not _GOES_ON_AS_CODE.match(line))
    return "\n".join(lines[: next(ends, None)]) + "\n"
