"""Finding a `stdio` program in a reply. It has no entry point to be known by."""

import re
import textwrap

from ksweep.generation import fences, prose
from ksweep.generation.helpers import with_helpers
from ksweep.generation.statements import bare

_READS = re.compile(r"\binput\b|\bstdin\b|\bopen\(0|\bos\.read\b|\bfileinput\b")
_PRINTS = re.compile(r"\bprint\b|\bstdout\b|\bopen\(1|\bos\.write\b")
_FAKES_ITS_INPUT = re.compile(r"\bstdin ?= ?(io\.)?StringIO\(|\bunittest\b|\bpytest\b")
_CODE_AFTER_FENCE = re.compile(r"\A\s*+```(?!py\w*+ )(?=[^`\n]*?[ (=])")
_DEFINES = re.compile(r"^def (\w+)", re.MULTILINE)


def script_in(reply: str) -> str | None:
    """The last block that reads and prints; failing that, the one most like a whole program."""
    segments = fences.split(_CODE_AFTER_FENCE.sub("```python\n", reply))
    blocks, in_order = fences.python_blocks(segments)
    tagged = {textwrap.dedent(segment.text) for segment in segments if segment.language}
    loose = [prose.script_in(each.text) for each in segments if each.language is None]
    ranked = [
        (rank, is_fenced, number, code)
        for is_fenced, codes in enumerate((loose, in_order))
        for number, code in enumerate(codes)
        if (rank := _rank(code, code in tagged, blocks))
    ]
    return with_helpers(max(ranked)[-1], blocks, "") if ranked else None


def _rank(code: str, is_tagged: bool, blocks: list[str]) -> int:
    text = bare(code)
    if not (_READS.search(text) or _PRINTS.search(text)):
        # A block that only calls what an earlier one defines is that program's last line.
        called = re.fullmatch(r"\s*+(?:if __name__ == \"\":\s*+)?(\w+)\(\)\s*+", text)
        others = "\n".join(blocks[-20:]) if called else ""
        return 5 if called and called[1] in _DEFINES.findall(others) else int(is_tagged)
    if _FAKES_ITS_INPUT.search(text):
        return 2
    return 5 if _READS.search(text) and _PRINTS.search(text) else 3 + bool(_PRINTS.search(text))
