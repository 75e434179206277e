"""A task as the judge holds it: compiled once, and used for many candidates."""

import copy
import hashlib
import marshal
from functools import cached_property
from types import CodeType
from typing import Any

from . import printed, wording
from .checker import CHECKER_FILE
from .compare import NotData, has_the_same_tuples, normal_form, same
from .matrix.cells import Layout
from .programs import call_through
from .protocol import MEGABYTE, PASS, WRONG, TaskSpec
from .session import TaskFault
from .statefulness import may_leave_state
from .twins import may_tell_twins_apart
from .wire import pack

_KEPT_OUTPUT_BYTES = 64 * 1024
_KEPT_OUTPUT_BYTES_WITH_TOLERANCE = MEGABYTE  # There, grouping needs the values themselves.
_KEPT_EXPECTED_BYTES = 4096  # The reference makes larger ones again for each candidate.


def _compile(source: str, name: str) -> CodeType:
    try:
        return compile(source, name, "exec", dont_inherit=True)
    except SyntaxError as error:
        raise TaskFault(f"its {name.strip('<>')} does not compile: {error}") from None


class Task:
    def __init__(self, key: bytes, spec: TaskSpec) -> None:
        self.key = key
        self.spec = spec
        self.helpers_are_sound = False
        self.prepared: tuple[Layout, bytes] | None = None  # A matrix's steps. Never opened here.
        self._tests: dict[str, CodeType] = {}

    @cached_property
    def helpers(self) -> CodeType:
        return _compile(self.spec["helpers"], "<prefix>")

    @cached_property
    def marshalled_helpers(self) -> bytes:
        return marshal.dumps(self.helpers)

    @cached_property
    def marshalled_adapter(self) -> bytes | None:
        adapter = self.spec["adapter"]
        return None if adapter is None else marshal.dumps(_compile(adapter, "<adapter>"))

    @cached_property
    def _reference(self) -> CodeType:
        return _compile(self.spec["reference"] or "", "<reference>")

    def ask_reference(self, case: Any) -> Any:
        spec, arguments = self.spec, copy.deepcopy(case["args"])
        program: dict[str, Any] = {"__name__": "reference"}
        try:
            exec(self._reference, program)
            if self.marshalled_adapter:
                expected = call_through(marshal.loads(self.marshalled_adapter), program, arguments)
            else:
                expected = program[spec["entry_point"]](*arguments)
            form = normal_form(expected, spec["compare"], spec["tolerance"])
        except NotData as error:
            raise TaskFault(f"its reference gives a {error}, which is not plain data") from None
        except (Exception, SystemExit) as error:
            raise missing_import(error, "reference") or TaskFault(
                f"its reference fails: {wording.exception_text(error)}"
            ) from None
        made = {"expected": expected, "form": form, "keeps_tuples": True}
        if len(pack(form)) <= _KEPT_EXPECTED_BYTES:
            case |= made
        return case | made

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
        return any(map(may_leave_state, self._sources()))

    @cached_property
    def may_tell_twins_apart(self) -> bool:
        sources = [*self._sources(), self.spec["prefix"], self.spec["adapter"] or ""]
        written = self.spec["matrix"]["tests"] if "matrix" in self.spec else []
        return any(map(may_tell_twins_apart, [*sources, *written]))

    def _sources(self) -> list[str]:
        """What the judge runs."""
        spec = self.spec
        tests = [*spec["visible"], *spec["hidden"]] if spec["kind"] == "tests" else []
        helpers = "" if spec["kind"] == "stdio" else spec["helpers"]
        return [helpers, spec["checker"] or "", spec["reference"] or "", *tests]

    def normalise(self, output: Any, kept: dict[bytes, bytes]) -> tuple[Any, bytes]:
        """An output's normal form and its digest. It goes into `kept` if it is small enough."""
        tolerance = self.spec["tolerance"]
        if self.spec["kind"] == "stdio":
            form = printed.form_of(output, self.spec)
        else:
            form = normal_form(output, self.spec["compare"], tolerance)
        packed = pack(form)
        digest = hashlib.blake2b(packed, digest_size=16).digest()
        room = _KEPT_OUTPUT_BYTES if tolerance is None else _KEPT_OUTPUT_BYTES_WITH_TOLERANCE
        if len(packed) <= room:
            kept[digest] = packed
        return form, digest

    def compare(self, case: Any, output: Any, form: Any) -> tuple[str, str]:
        """The verdict on an output, and why."""
        compare, tolerance = self.spec["compare"], self.spec["tolerance"]
        if self.spec["kind"] == "stdio":
            mismatch = printed.mismatch(output, form, case["expected"], self.spec)
            return (PASS, "") if mismatch is None else (WRONG, mismatch)
        if "form" not in case:
            case["form"] = normal_form(case["expected"], compare, tolerance)
        expected = case["form"]
        if same(form, expected, tolerance) and (
            "keeps_tuples" not in case or has_the_same_tuples(output, case["expected"])
        ):
            return PASS, ""
        for other in case.get("also", ()):
            if same(form, normal_form(other, compare, tolerance), tolerance):
                return PASS, ""
        if compare == "table" and isinstance(form, list):
            return WRONG, wording.table_difference(form, expected)
        return WRONG, wording.difference(output, case["expected"])


def missing_import(error: BaseException, where: str) -> TaskFault | None:
    if not isinstance(error, ModuleNotFoundError):
        return None
    return TaskFault(f"its {where} imports {error.name}; name that package with --package")
