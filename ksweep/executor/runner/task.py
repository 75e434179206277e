"""A task as the judge holds it: compiled once, and used for many candidates."""

import copy
import hashlib
import marshal
from functools import cached_property
from types import CodeType
from typing import Any

from . import wording
from .compare import normal_form, same
from .protocol import MEGABYTE, PASS, WRONG, TaskSpec
from .session import TaskFault
from .wire import pack

_KEPT_OUTPUT_BYTES = 64 * 1024
_KEPT_OUTPUT_BYTES_WITH_TOLERANCE = MEGABYTE  # There, grouping needs the values themselves.


def _compile(source: str, name: str) -> CodeType:
    try:
        return compile(source, name, "exec", dont_inherit=True)
    except SyntaxError as error:
        raise TaskFault(f"its {name.strip('<>')} does not compile: {error}") from None


class Task:
    def __init__(self, spec: TaskSpec) -> None:
        self.spec = spec
        self.helpers_are_sound = False
        self._tests: dict[str, CodeType] = {}
        self._expected: dict[int, Any] = {}

    @cached_property
    def helpers(self) -> CodeType:
        return _compile(self.spec["helpers"], "<prefix>")

    @cached_property
    def marshalled_helpers(self) -> bytes:
        return marshal.dumps(self.helpers)

    def test(self, source: str) -> CodeType:
        if source not in self._tests:
            self._tests[source] = _compile(source, wording.TEST_FILE)
        return self._tests[source]

    def run_helpers(self, namespace: dict[str, Any]) -> None:
        try:
            exec(self.helpers, namespace)
        except Exception as error:
            raise missing_import(error, "prefix") or TaskFault(
                f"its prefix fails: {wording.exception_text(error)}"
            ) from None

    def grade(self, case: Any, output: Any, kept: dict[bytes, bytes]) -> tuple[str, str, bytes]:
        """The verdict on a `call` case's output, why, and the output's digest."""
        compare, tolerance = self.spec["compare"], self.spec["tolerance"]
        form = normal_form(output, compare, tolerance)
        packed = pack(form)
        digest = hashlib.blake2b(packed, digest_size=16).digest()
        room = _KEPT_OUTPUT_BYTES if tolerance is None else _KEPT_OUTPUT_BYTES_WITH_TOLERANCE
        if len(packed) <= room:
            kept[digest] = packed
        if self.spec["checker"] is not None:
            if self._is_accepted(case, output):
                return PASS, "", digest
            return WRONG, f"the checker refused {wording.brief(output)}", digest
        if id(case) not in self._expected:
            self._expected[id(case)] = normal_form(case["expected"], compare, tolerance)
        expected = self._expected[id(case)]
        if same(form, expected, tolerance):
            return PASS, "", digest
        if compare == "table" and isinstance(form, list):
            return WRONG, wording.table_difference(form, expected), digest
        return WRONG, wording.difference(output, case["expected"]), digest

    @cached_property
    def _checker(self) -> CodeType:
        return _compile(self.spec["checker"] or "", "<checker>")

    def _check(self, case: Any, output: Any) -> bool:
        namespace: dict[str, Any] = {"__name__": "checker"}
        exec(self._checker, namespace)
        given, expected = copy.deepcopy(case["args"]), copy.deepcopy(case["expected"])
        return bool(namespace["check"](given, expected, output))

    def _is_accepted(self, case: Any, output: Any) -> bool:
        try:
            return self._check(case, output)
        except Exception:
            pass
        # The output is to blame only if the checker copes with a right one.
        try:
            self._check(case, copy.deepcopy(case["expected"]))
        except Exception as error:
            raise TaskFault(f"its checker fails: {wording.exception_text(error)}") from None
        return False


def missing_import(error: BaseException, where: str) -> TaskFault | None:
    if not isinstance(error, ModuleNotFoundError):
        return None
    return TaskFault(f"its {where} imports {error.name}; name that package with --package")
