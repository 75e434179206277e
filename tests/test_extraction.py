import pytest
from helpers import asserts
from hypothesis import given
from hypothesis import strategies as st

from ksweep.extraction.samples import extract

CODE = "def f(x):\n    return x"
TASK = asserts("pass")
STUB = asserts("pass", prefix='def f(x):\n    """Doc."""\n')
DOCUMENTED = '''def f(x):
    """Use:
    ```python
    f(1)
    ```
Or not at all.
    """
    return x'''


@pytest.mark.parametrize(
    ("reply", "program"),
    [
        (CODE, CODE),
        (f" {CODE}", CODE),
        (f"```\n{CODE}\n```", CODE),
        (f"~~~py\n{CODE}\n~~~", CODE),
        (f"````python\n{CODE}\n````", CODE),
        (f"Sure: ```python\n{CODE}```\nDone.", CODE),
        (f"```python\n{CODE}", CODE),
        (f"{CODE}\n```\nUse it so:\n```python\nprint(f(1))\n```", CODE),
        (f"Here it is:\n\n{CODE}\n\nThis returns x (as asked).\n- f(1) is 1", CODE),
        (f"1. Code:\n   ```python\n   {CODE.replace(chr(10), chr(10) + '   ')}\n   ```", CODE),
        (f"```bash\npip install f\n```\n```python\n{CODE}\n```\n```text\nf = 1\n```", CODE),
        (f"```python\n{CODE}\n```\n```python\nfrom solution import f\nf(1)\n```", CODE),
        (f"<think>\n```python\ndef f(): 0\n```\n</think>\n```python\n{CODE}\n```", CODE),
        (f"```python\n{DOCUMENTED}\n```", DOCUMENTED),
        (DOCUMENTED, DOCUMENTED),
        ("Use ```def f(x): return x``` here.", "def f(x): return x"),
        ("```python\nf = lambda x: x\n```", "f = lambda x: x"),
        (
            "```python\nimport math\n```\nThen:\n```python\ndef f(x): return g(math.e)\n```\n"
            "with\n```python\ndef g(x): return x\n```\nwhere\n```python\nx = oops(1)\n```",
            "import math\n\ndef g(x): return x\n\ndef f(x): return g(math.e)",
        ),
        ("```python\ndef f(x):\n    return (x +", "def f(x):\n    return (x +"),
        ("```python\ndef g(x): return x\n```", "def g(x): return x"),
        *(
            (f"```python\n{CODE}\n```\nIn short:\n```python\n{later}\n```", CODE)
            for later in (
                "def f(x):",
                "def f(x): ...",
                "def f(x):\n  'Doc'\n  pass",
                "f = open('a')",
            )
        ),
        *(
            (f"```python\n{CODE}\n```\nOr:\n```python\n{cut}", CODE)
            for cut in ("def f(x", "def f(x):\n    y = x", "def f(x):\n    return x +")
        ),
        (f"Yours:\n```python\ndef f(x): return 0\n```\nMended:\n```python\n{CODE}", CODE),
        ("```python\ndef f(x): pass\n```", "def f(x): pass"),
        (f"Like so:\n\n    {CODE.replace(chr(10), chr(10) + '    ')}\n\nDone.", CODE),
        (f"[PYTHON]\n{CODE}\n[/PYTHON]\n[TESTS]\nassert f(1) == 2\n[/TESTS]", CODE),
        (f"[BEGIN]\n{CODE}\n[DONE]", CODE),
        (f"<code>{CODE}</code>", CODE),
        (f"{CODE}</s>", CODE),
        (f"[THINK]def f(): 0[/THINK]{CODE}", CODE),
        (f"```python\n{CODE}  # no </think> here\n```", f"{CODE}  # no </think> here"),
        *(
            (f"{CODE}\n\n{words}", CODE)
            for words in ("f(2) returns 2.", "O(1) time.", "(Note the name.)", "for example:")
        ),
        (f"A, B = 1, 2\n{CODE}", f"A, B = 1, 2\n{CODE}"),
        (f"try:\n import a\nexcept: pass\n{CODE}", f"try:\n import a\nexcept: pass\n{CODE}"),
        (f"```python\n{CODE}``` That is all.", CODE),
        (f"```python {CODE}\n```", CODE),
        ("> ```python\n> def f(x):\n>     return x\n> ```", CODE),
    ],
)
def test_the_program_is_found(reply, program):
    form, text = extract(TASK, "reply", reply)
    assert (form, text.strip()) == ("solution", program)


@pytest.mark.parametrize(
    "reply",
    [
        "    return x\n",
        "```python\n    return x\n```",
        "```python\nreturn x\n```",
        "    return x\n```\nDone.",
        "```python\ndef f(x):\n```\nThe body:\n```python\n    return x\n```",
    ],
)
def test_a_bare_body_continues_the_prefix(reply):
    form, text = extract(STUB, "reply", reply)
    assert (form, text.rstrip()) == ("completion", "    return x")


@pytest.mark.parametrize(
    "reply",
    [
        "",
        " \n",
        "I cannot return that.",
        " No.",
        "```python\n```",
        f"<think>Maybe\n```python\n{CODE}\n```",
    ],
)
@pytest.mark.parametrize("task", [TASK, STUB])
def test_there_is_no_code(task, reply):
    assert extract(task, "reply", reply) is None


def test_solutions_and_completions_are_left_as_they_are():
    text = f"'</think>'\r\n```\n{CODE}"
    assert extract(TASK, "solution", text) == ("solution", text)
    assert extract(STUB, "completion", text) == ("completion", text)


@pytest.mark.parametrize(
    ("blocks", "value"),
    [
        (["def g(): return 1\ndef f(): return 0", "def f(): return g()"], 1),
        (['def g():\n """For f."""\n return 1\nprint(g(2))', "def f(): return g()"], 1),
        (["base = 2\nlimit = base * 2", "def f(): return limit"], 4),
        (["from math import *", "def f(): return floor(1.5)"], 1),
        (["import nowhere", "def f(): return 1  # nowhere"], 1),
        (["def f(n=1): return n", "n = int('x')"], 1),
        (["from typing import List\ndef f(): return g()", "def g() -> List: return 1"], 1),
        (["def g(): return 1", "from __future__ import annotations\ndef f(): return g()"], 1),
    ],
)
def test_other_blocks_give_what_the_program_lacks_and_no_more(blocks, value):
    reply = "\nThen:\n".join(f"```python\n{block}\n```" for block in blocks)
    namespace = {}
    exec(extract(TASK, "reply", reply).text, namespace)
    assert namespace["f"]() == value


@pytest.mark.parametrize("ending", ["", "\n"])
@pytest.mark.parametrize(
    "body",
    [
        "y = x\n    return y",
        "if x:\n        return x\n    return 0",
        "if x:\n    return x\nreturn 0",
    ],
)
def test_a_body_fits_the_prefix_whatever_was_stripped(body, ending):
    task = asserts("pass", prefix='def f(x):\n    """Doc."""' + ending)
    namespace = {}
    exec(task.prefix + extract(task, "reply", body).text, namespace)
    assert namespace["f"](3) == 3


PIECES = ["```", "python", "\n", "def f(x):", "'", '"""', "#", "    ", "\\", "f = ", "@", "import "]


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=30).map("".join))
def test_any_text_gives_a_program_or_none(reply):
    program = extract(STUB, "reply", reply)
    assert program is None or program.text.strip()


PROSE = st.text("abc XYZ.,:*-#1\n'\"", max_size=40)


@given(
    PROSE, PROSE, st.sampled_from(["", "python", "Python3", "py"]), st.sampled_from(["\n", "\r\n"])
)
def test_prose_around_a_fenced_program_changes_nothing(before, after, tag, newline):
    reply = f"{before}\n```{tag}\n{CODE}\n```\n{after}".replace("\n", newline)
    assert extract(TASK, "reply", reply) == ("solution", CODE + "\n")
