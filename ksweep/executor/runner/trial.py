"""Running one candidate through a task's cases."""

import builtins
import marshal
import os
import random
import signal
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

from . import wording
from .compare import NotData
from .direct import find_answer
from .handles import Handle
from .nursery import Nursery
from .peer import PROCESS
from .programs import compile_program
from .protocol import (
    ERROR,
    MEMORY,
    NO_CODE,
    OUTPUT_LIMIT,
    PASS,
    TIMEOUT,
    WRONG,
    CaseResult,
    JobResult,
)
from .session import TESTS_MODULE, Session, TaskFault
from .task import Task, missing_import
from .watch import Stopped, Watch
from .wire import TooLarge

# A warm compiler is several times faster than one in a new fork. Long texts are left to the
# candidate's process, where compiling counts against its limits.
_JUDGE_COMPILES_CHARACTERS = 20_000
_RECURSION_LIMIT = 3000
_EXHAUSTED = (TIMEOUT, MEMORY, OUTPUT_LIMIT)


class _TestBuiltins(dict[str, Any]):
    """A name that neither a test, the prefix nor Python defines is the candidate's."""

    session: Session

    def __missing__(self, name: str) -> object:
        return self.session.request("lookup", PROCESS, name)


_TEST_BUILTINS = _TestBuiltins(vars(builtins))
_TESTS = sys.modules[TESTS_MODULE] = type(sys)(TESTS_MODULE)  # Dataclasses look their module up.


def _result(verdict: str, detail: str = "") -> CaseResult:
    return {"verdict": verdict, "detail": wording.tidy(detail) if detail else "", "cpu": 0.0}


def _failure_of(error: BaseException) -> CaseResult:
    if isinstance(error, MemoryError):
        return _result(MEMORY, "asked for more memory than there is")
    result = _result(ERROR, wording.exception_text(error))
    if isinstance(error, ModuleNotFoundError) and isinstance(error.name, str):
        result["missing_module"] = wording.tidy(error.name.partition(".")[0])
    return result


class Trial:
    def __init__(self, nursery: Nursery, watch: Watch, task: Task, form: str, text: str) -> None:
        self._nursery = nursery
        self._watch = watch
        self._task = task
        self._form = form
        self._text = text
        self._program: str | bytes = text
        self._prefix = task.spec["prefix"] if form == "completion" else ""
        self._session: Session | None = None
        self._outputs: dict[bytes, bytes] = {}

    def run(self) -> JobResult:
        try:
            visible, hidden = self._answer() if self._form == "direct" else self._execute()
        except TaskFault as fault:
            self._end_process()
            return {"visible": [], "hidden": [], "outputs": {}, "task_fault": str(fault)}
        return {"visible": visible, "hidden": hidden, "outputs": self._outputs}

    def _answer(self) -> tuple[list[CaseResult], list[CaseResult]]:
        cases = self._task.spec["hidden"]
        answers: list[Any] = []

        def read() -> CaseResult:
            compare = self._task.spec["compare"] if len(cases) == 1 else "exact"
            answers.extend(find_answer(self._text, compare))
            if not answers:
                wanted = "list of lists" if compare == "table" else "JSON value"
                return _result(NO_CODE, f"the reply holds no {wanted}")
            if len(cases) > 1:
                answers[:] = answers[0] if isinstance(answers[0], list) else []
            if len(answers) != len(cases):
                return _result(WRONG, f"expected a list of {len(cases)} answers, one a case")
            return _result(PASS)

        reading = self._watched(read)
        if reading["verdict"] != PASS:
            return [], [reading]
        pairs = zip(cases, answers, strict=True)
        return [], [self._watched(partial(self._grade, *pair)) for pair in pairs]

    def _execute(self) -> tuple[list[CaseResult], list[CaseResult]]:
        spec = self._task.spec
        if not self._task.helpers_are_sound:
            self._check_helpers()
        if len(self._text) <= _JUDGE_COMPILES_CHARACTERS:
            try:
                code = compile_program(self._text, self._prefix, spec["restricted"])
                self._program = marshal.dumps(code)
            except Exception as error:
                failure = _result(ERROR, wording.exception_text(error))
                return [failure] if spec["visible"] else [], [failure]
        # Visible cases go first, so that nothing a selector sees can follow from a hidden value.
        visible = self._run_cases(spec["visible"], stop_at_failure=False)
        hidden = self._run_cases(spec["hidden"], stop_at_failure=spec["kind"] == "tests")
        self._end_process()
        return visible, hidden

    def _check_helpers(self) -> None:
        """A prefix that fails by itself would fail every candidate."""

        def run() -> CaseResult:
            self._task.run_helpers({"__name__": TESTS_MODULE})
            return _result(PASS)

        if self._watched(run)["verdict"] != PASS:
            raise TaskFault("its prefix does not finish")
        self._task.helpers_are_sound = True

    def _run_cases(self, cases: list[Any], stop_at_failure: bool) -> list[CaseResult]:
        run = self._call_case if self._task.spec["kind"] == "call" else self._test_case
        results = []
        for case in cases:
            results.append(self._in_process(partial(run, case)))
            verdict = results[-1]["verdict"]
            if verdict in _EXHAUSTED or (stop_at_failure and verdict != PASS):
                break
        return results

    def _in_process(self, case: Callable[[Session], CaseResult], retry: bool = True) -> CaseResult:
        if self._session is not None:
            if self._watch.is_alone():
                self._nursery.clear_scratch()
            else:
                self._end_process()
        if self._session is None:
            self._session = Session(self._nursery.child.connection, self._watch)
        session = self._session
        result = self._watched(partial(case, session))
        if session.task_fault:
            raise TaskFault(session.task_fault)
        if self._watch.process_ended:
            status = self._end_process()
            if retry and status in (None, signal.SIGKILL):
                return self._in_process(case, retry=False)  # It may have been the host's doing.
            return _result(ERROR, _how_it_ended(status))
        if self._watch.stopped or result["verdict"] in _EXHAUSTED:
            self._end_process()
        return result

    def _watched(self, work: Callable[[], CaseResult]) -> CaseResult:
        watch, result = self._watch, _result(ERROR)
        sys.setrecursionlimit(_RECURSION_LIMIT)
        try:
            try:
                watch.start(self._task.spec)
                result = work()
            finally:
                watch.disarm()
        except Stopped:
            watch.disarm()
        except (TooLarge, MemoryError, RecursionError):
            result = _result(OUTPUT_LIMIT, "gave a value too large or too deeply nested to judge")
        watch.finish()
        if watch.stopped:
            result = _result(*watch.stopped)
        result["cpu"] = watch.cpu
        return result

    def _end_process(self) -> int | None:
        if self._session is None:
            return None
        self._session = None
        return self._nursery.replace_child()

    def _load(self, session: Session) -> Any:
        task, spec = self._task, self._task.spec
        session.data_only = spec["kind"] == "call"
        session.last_result = []
        helpers = task.marshalled_helpers if self._form == "solution" and spec["helpers"] else None
        number = session.request(
            "load",
            PROCESS,
            *(helpers, self._prefix, self._program, spec["entry_point"]),
            *(spec["restricted"], spec["seed"], session.data_only, *session.shared_classes),
        )
        if type(number) is int:
            return session.handle(number, "function")
        return session.request("lookup", PROCESS, spec["entry_point"])

    def _call_case(self, case: Any, session: Session) -> CaseResult:
        try:
            entry = self._load(session)
            if type(entry) is not Handle:
                return _result(ERROR, f"{self._task.spec['entry_point']} is not a function")
            return self._grade(case, entry(*case["args"]))
        except BaseException as error:
            if "_from_candidate" not in vars(error):
                raise
            return _failure_of(error)

    def _grade(self, case: Any, output: Any) -> CaseResult:
        try:
            verdict, detail, digest = self._task.grade(case, output, self._outputs)
        except NotData as error:
            return _result(WRONG, f"gave a {error}, which is not plain data")
        result = _result(verdict, detail)
        result["output"] = digest
        return result

    def _test_case(self, source: str, session: Session) -> CaseResult:
        task, spec = self._task, self._task.spec
        code = task.test(source)
        _TEST_BUILTINS.session = session
        namespace = session.namespace = {"__name__": TESTS_MODULE, "__builtins__": _TEST_BUILTINS}
        session.shared_classes = spec["shared_classes"]
        random.seed(spec["seed"])
        task.run_helpers(namespace)
        try:
            namespace[spec["entry_point"]] = self._load(session)
        except (Stopped, TaskFault):
            raise
        except BaseException as error:
            return _failure_of(error)
        try:
            if spec["shared_process"]:
                session.request("run test", PROCESS, source)
            else:
                exec(code, namespace)
        except (Stopped, TaskFault):
            raise
        except BaseException as error:
            return self._test_failure(source, session, error)
        return _result(PASS)

    def _test_failure(self, source: str, session: Session, error: BaseException) -> CaseResult:
        failed_assertion = isinstance(error, AssertionError)
        if failed_assertion and self._task.spec["shared_process"]:
            return _result(WRONG, wording.exception_text(error))
        if "_from_candidate" in vars(error) or isinstance(error, MemoryError):
            return _failure_of(error)
        if fault := missing_import(error, "test"):
            raise fault
        detail = f"failed `{wording.failing_line(source, error.__traceback__)}`"
        if not failed_assertion:
            detail += f" with {wording.exception_text(error)}"
        if session.last_result:
            detail += f"; the last call gave {wording.brief(session.last_result[0])}"
        return _result(WRONG, detail)


def _how_it_ended(status: int | None) -> str:
    if status is None or status == signal.SIGKILL:
        return "killed its own process, or cut itself off from the judge"
    if os.WIFSIGNALED(status):
        return f"crashed: {signal.strsignal(os.WTERMSIG(status))}"
    return f"left with exit status {os.WEXITSTATUS(status)} before answering"
