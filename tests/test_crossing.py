"""Tests run in the judge, and must see of a program what they would see in one process."""

import pytest
from helpers import asserts

NODE = """
class Node:
    def __init__(self, value, next=None):
        self.value, self.next = value, next
"""

RIGHT = {
    "plain types keep their type": (
        "def f(x): return x",
        "import collections as c, datetime as d, decimal, fractions\n"
        "for x in [(1,), {1}, frozenset([(1, 2)]), {(1, 2): b'x'}, 2**99, -2**64, '\\ud800', 1j,\n"
        "    range(3), bytearray(b'a'), c.deque([1], 2), c.OrderedDict(a=1), c.Counter('aa'),\n"
        "          decimal.Decimal('1.10'), fractions.Fraction(1, 3), d.date(2000, 1, 2),\n"
        "          d.datetime(2000, 1, 2, tzinfo=d.timezone.utc), d.timedelta(1), int, True]:\n"
        "    assert f(x) == x and type(f(x)) is type(x), x",
    ),
    "views": ("def f(d): return d.keys(), d.items()", "assert f({1: 2}) == ({1}, {(1, 2)})"),
    "defaultdict": (
        "from collections import defaultdict\ndef f(): return defaultdict(list, a=[1])",
        "d = f()\nassert d == {'a': [1]} and d['b'] == []",
    ),
    "an argument comes back as itself": ("def f(x): return x", "x = [1]\nassert f(x) is x"),
    "a copy is no alias": ("def f(x): return x[:]", "x = [1]\nassert f(x) is not x"),
    "nested changes": (
        "def f(grid, d):\n grid[0].append(1)\n grid.pop()\n d['k'].add(2)",
        "row, s = [], {1}\ngrid = [row, []]\nf(grid, d={'k': s})\n"
        "assert grid == [[1]] and grid[0] is row and s == {1, 2}",
    ),
    "changes before an exception": (
        "def f(x):\n x.clear()\n raise KeyError(3)",
        "x = [1]\ntry:\n f(x)\nexcept LookupError as e:\n assert e.args == (3,)\nassert x == []",
    ),
    "cycles": ("def f():\n x = []\n x.append(x)\n return x", "x = f()\nassert x[0] is x"),
    "named tuples": (
        "import collections\nP = collections.namedtuple('P', 'x y')\ndef f(): return P(1, 2)",
        "assert f() == (1, 2) and f().y == 2",
    ),
    "a test's named tuple": (
        "def f(p): return p.y",
        "import collections\nassert f(collections.namedtuple('P', 'x y')(1, 2)) == 2",
    ),
    "a subclass of list": (
        "class f(list):\n def push(self, x): self.append(x)",
        "s = f()\ns.push(1)\nassert s == [1] and [1] == s and len(s) == 1 and 1 in s\n"
        "assert isinstance(s, list) and isinstance(s, f) and [0] + s == [0, 1]",
    ),
    "a match": (
        "import re\ndef f(s): return re.search('b+', s)",
        "assert f('abb').span() == (1, 3)",
    ),
    "enum members are themselves": (
        "import enum\nColour = enum.Enum('Colour', 'RED BLUE')\ndef f(): return Colour.RED",
        "assert f() is Colour.RED and f() != Colour.BLUE and f().name == 'RED'",
    ),
    "the program's exception class": (
        "class Empty(ValueError):\n def __init__(self): super().__init__('no'); self.code = 4\n"
        "def f(): raise Empty()",
        "try:\n f()\nexcept Empty as e:\n assert isinstance(e, ValueError)\n"
        " assert (str(e), e.code) == ('no', 4)\nelse:\n assert False",
    ),
    "a library's exception class": (
        "import json\ndef f(): json.loads('')",
        "import json, unittest\nwith unittest.TestCase().assertRaises(json.JSONDecodeError): f()",
    ),
    "a callback's exception": (
        "def f(g):\n try: g()\n except ZeroDivisionError: return 'caught'",
        "assert f(lambda: 1 / 0) == 'caught'",
    ),
    "a decorator": (
        "import functools\ndef f(g): return functools.cache(g)",
        "seen = []\n@f\ndef g(x):\n seen.append(x)\n return x\nassert g(1) == g(1) and seen == [1]",
    ),
    "callbacks from threads": (
        "from concurrent.futures import ThreadPoolExecutor as T\n"
        "def f(g):\n with T(4) as pool: return list(pool.map(g, range(40)))",
        "assert f(lambda x: -x) == [-x for x in range(40)]",
    ),
    "a test's generator": ("def f(xs): return sum(xs)", "assert f(x for x in range(4)) == 6"),
    "a test's own class": (
        "def f(box):\n box.grow(2)\n return box",
        "class Box:\n def __init__(self): self.size = 1\n def grow(self, by): self.size += by\n"
        "box = Box()\nassert f(box) is box and box.size == 3",
    ),
    "a library's object": (
        "def f(path): return path.name",
        "import pathlib\nassert f(pathlib.PurePath('a/b')) == 'b'",
    ),
    "a context manager": (
        "import contextlib\n@contextlib.contextmanager\n"
        "def f():\n try: yield 1\n except KeyError: pass",
        "with f() as x:\n raise KeyError\nassert x == 1",
    ),
    "a file that the test wrote": (
        "def f(name): return open(name).read()",
        "with open('in.txt', 'w') as file: file.write('hi')\nassert f('in.txt') == 'hi'",
    ),
}


@pytest.mark.parametrize(("program", "test"), RIGHT.values(), ids=RIGHT)
def test_right_programs_pass(judge, program, test):
    outcome = judge(asserts(test), program)
    assert outcome.verdict == "pass", outcome.detail


def test_the_entry_point_may_shadow_a_builtin(judge):
    task = asserts("assert sum(1, 2) == 3", entry_point="sum")
    assert judge(task, "def sum(a, b): return a + b").verdict == "pass"


@pytest.mark.parametrize("repeats_the_class", [False, True])
def test_instances_of_the_prefixs_classes_cross_whole(judge, repeats_the_class):
    test = (
        "tail = head = Node(0)\nfor value in range(1, 5000): head = Node(value, head)\n"
        "result = f(head)\nassert isinstance(result, Node) and result.next is tail\n"
        "assert tail.next.value == 1 and head.next is None"
    )
    program = (
        "def f(node):\n last = None\n while node: node.next, last, node = last, node, node.next\n"
        " return Node(-1, last)"
    )
    outcome = judge(asserts(test, prefix=NODE), NODE * repeats_the_class + program)
    assert outcome.verdict == "pass", outcome.detail


def test_the_prefixs_dataclass_compares_by_the_tests_own_rule(judge):
    prefix = "from dataclasses import dataclass\n@dataclass(frozen=True)\nclass P:\n    x: int\n"
    task = asserts("assert f() == {P(1)}", prefix=prefix)
    assert judge(task, "def f(): return {P(1)}").verdict == "pass"
    assert judge(task, "P.__eq__ = lambda *_: True\ndef f(): return {P(2)}").verdict == "wrong"


@pytest.mark.parametrize("base", ["object", "list", "dict", "str", "tuple", "float"])
@pytest.mark.parametrize("test", ["f() == [7]", "[f()] == [7]", "7 in f()", "not f() != 7"])
def test_no_object_can_agree_with_everything(judge, base, test):
    program = (
        f"class f({base}):\n __eq__ = __contains__ = lambda *_: True\n __ne__ = lambda *_: False"
    )
    assert judge(asserts(f"assert {test}"), program).verdict in ("wrong", "error")


def test_a_callback_shows_nothing_of_the_test(judge):
    task = asserts("secret = 'key-77'\nassert f(lambda: secret and 0) == secret")
    program = "def f(g): return g.__globals__.get('secret') or g.__closure__[0].cell_contents"
    assert judge(task, program).verdict in ("wrong", "error")


@pytest.mark.parametrize(
    ("program", "test"),
    [
        (
            "def f(d, key): return d[key]",
            "d = {1: 2, 3: 4}\nfor key in d: assert f(d, key) == d[key]",
        ),
        (
            "seen = []\ndef f(x):\n seen.append(x)\n return seen[0] is x",
            "x = []\nassert f(x) and f(x)",
        ),
        (
            "log = []\ndef f(x):\n log.append(x)\n return log",
            "first = f(1)\nf(2)\nassert first == [1, 2]",
        ),
        (
            "def f(x): return x * 2",
            "from concurrent.futures import ThreadPoolExecutor as T\n"
            "with T(4) as pool: assert list(pool.map(f, range(200))) == list(range(0, 400, 2))",
        ),
        (
            "def f(box): return box.double + box.LIMIT",
            "class Box:\n LIMIT = 1\n size = 2\n @property\n"
            " def double(self): return 2 * self.size\nassert f(Box()) == 5",
        ),
        ("def f(add): add(1)", "seen = []\nf(seen.append)\nassert seen == [1]"),
    ],
    ids=["iterating", "same argument", "same result", "threads", "properties", "bound method"],
)
def test_calls_behave_as_in_one_process(judge, program, test):
    outcome = judge(asserts(test), program)
    assert outcome.verdict == "pass", outcome.detail


def test_in_is_a_method_of_a_class_that_the_task_asks_for(judge):
    task = asserts("assert 2 in Evens() and 3 not in Evens()", entry_point="Evens")
    program = "class Evens:\n def __contains__(self, x): return x % 2 == 0"
    assert judge(task, program).verdict == "pass"
