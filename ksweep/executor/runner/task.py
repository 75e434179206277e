"""A task as the judge holds it: compiled once, and used for many candidates."""

import hashlib
import marshal
from functools import cached_property
from types import CodeType
from typing import Any

from . import wording
from .checker import CHECKER_FILE
from .compare import normal_form, same
from .protocol import MEGABYTE, PASS, WRONG, TaskSpec
from .session import TaskFault
from .statefulness import may_leave_state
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

    @cached_property
    def checker(self) -> CodeType:
        return _compile(self.spec["checker"] or "", CHECKER_FILE)

    @cached_property
    def may_leave_state(self) -> bool:
        spec = self.spec
        tests = [*spec["visible"], *spec["hidden"]] if spec["kind"] == "tests" else []
        return any(map(may_leave_state, [spec["helpers"], spec["checker"] or "", *tests]))

    def normalise(self, output: Any, kept: dict[bytes, bytes]) -> tuple[Any, bytes]:
        """An output's normal form and its digest. It goes into `kept` if it is small enough."""
        tolerance = self.spec["tolerance"]
        form = normal_form(output, self.spec["compare"], tolerance)
        packed = pack(form)
        digest = hashlib.blake2b(packed, digest_size=16).digest()
        room = _KEPT_OUTPUT_BYTES if tolerance is None else _KEPT_OUTPUT_BYTES_WITH_TOLERANCE
        if len(packed) <= room:
            kept[digest] = packed
        return form, digest

    def compare(self, case: Any, output: Any, form: Any) -> tuple[str, str]:
        """The verdict on a `call` case's output, and why."""
        compare, tolerance = self.spec["compare"], self.spec["tolerance"]
        if id(case) not in self._expected:
            self._expected[id(case)] = normal_form(case["expected"], compare, tolerance)
        expected = self._expected[id(case)]
        if same(form, expected, tolerance):
            return PASS, ""
        if compare == "table" and isinstance(form, list):
            return WRONG, wording.table_difference(form, expected)
        return WRONG, wording.difference(output, case["expected"])


def missing_import(error: BaseException, where: str) -> TaskFault | None:
    if not isinstance(error, ModuleNotFoundError):
        return None
    return TaskFault(f"its {where} imports {error.name}; name that package with --package")
