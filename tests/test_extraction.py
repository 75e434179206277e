import pytest
from helpers import asserts
from hypothesis import given
from hypothesis import strategies as st

from ksweep.generation.extraction import extract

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


PROSE = st.text("abc XYZ.,:*-#1\n'\"", max_size=40)


@given(
    PROSE, PROSE, st.sampled_from(["", "python", "Python3", "py"]), st.sampled_from(["\n", "\r\n"])
)
def test_prose_around_a_fenced_program_changes_nothing(before, after, tag, newline):
    reply = f"{before}\n```{tag}\n{CODE}\n```\n{after}".replace("\n", newline)
    assert extract(TASK, "reply", reply) == ("solution", CODE + "\n")
