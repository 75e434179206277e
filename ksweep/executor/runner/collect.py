"""Tests that a case defines and leaves to a test runner. Unrun, they would pass any program."""

import sys
from contextlib import suppress
from types import FunctionType
from typing import Any


def run_defined_tests(defined: dict[str, Any], entry: object) -> None:
    """Runs `test...` functions, `check(candidate)` and unittest cases up to the first failure."""
    unittest = sys.modules.get("unittest")
    for name, value in defined.items():
        if type(value) is FunctionType and (name.startswith("test") or name == "check"):
            if (parameters := value.__code__.co_argcount) <= 1:
                value(*[entry] * parameters)
        elif unittest and issubclass(type(value), type) and issubclass(value, unittest.TestCase):
            for case in unittest.defaultTestLoader.loadTestsFromTestCase(value):
                with suppress(unittest.SkipTest):
                    unittest.TestSuite([case]).debug()
