"""Running one candidate through a task's cases, and replacing its process when that is needed."""

import marshal
import os
import signal
import sys
from collections.abc import Callable
from contextlib import nullcontext
from functools import cached_property, partial
from typing import Any

from . import checker, wording
from .compare import NotData
from .direct import find_answer
from .nursery import Nursery
from .outcomes import failure_of, is_candidates, result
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
from .statefulness import may_leave_state
from .task import Task
from .testcase import run_test, settings_restored
from .watch import Stopped, Watch
from .wire import TooLarge

# A warm compiler is several times faster than one in a new fork. Long texts are left to the
# candidate's process, where compiling counts against its limits.
_JUDGE_COMPILES_CHARACTERS = 20_000
_RECURSION_LIMIT = 3000
_EXHAUSTED = (TIMEOUT, MEMORY, OUTPUT_LIMIT)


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
        self._in_checker: Any = None  # The case that the checker is working on.

    def run(self) -> JobResult:
        try:
            visible, hidden = self._answer() if self._form == "direct" else self._execute()
        except TaskFault as fault:
            return {"visible": [], "hidden": [], "outputs": {}, "task_fault": str(fault)}
        finally:
            self._end_process()
        return {"visible": visible, "hidden": hidden, "outputs": self._outputs}

    def _answer(self) -> tuple[list[CaseResult], list[CaseResult]]:
        cases = self._task.spec["hidden"]
        answers: list[Any] = []

        def read() -> CaseResult:
            compare = self._task.spec["compare"] if len(cases) == 1 else "exact"
            answers.extend(find_answer(self._text, compare))
            if not answers:
                wanted = "list of lists" if compare == "table" else "JSON value"
                return result(NO_CODE, f"the reply holds no {wanted}")
            if len(cases) > 1:
                answers[:] = answers[0] if isinstance(answers[0], list) else []
            if len(answers) != len(cases):
                return result(WRONG, f"expected a list of {len(cases)} answers, one a case")
            return result(PASS)

        reading = self._watched(read)
        if reading["verdict"] != PASS:
            return [], [reading]
        pairs = zip(cases, answers, strict=True)
        return [], [self._watched(partial(self._grade, *pair)) for pair in pairs]

    def _execute(self) -> tuple[list[CaseResult], list[CaseResult]]:
        task, spec = self._task, self._task.spec
        if not task.helpers_are_sound:  # A prefix that fails by itself would fail every candidate.
            self._must_finish("prefix", partial(task.run_helpers, {"__name__": TESTS_MODULE}))
            self._nursery.clear_scratch()
            task.helpers_are_sound = True
        if len(self._text) <= _JUDGE_COMPILES_CHARACTERS:
            try:
                code = compile_program(self._text, self._prefix, spec["restricted"])
                self._program = marshal.dumps(code)
            except Exception as error:
                failure = result(ERROR, wording.exception_text(error))
                return [failure] if spec["visible"] else [], [failure]
        # Visible cases go first, so that nothing a selector sees can follow from a hidden value.
        visible = self._run_cases(spec["visible"], stop_at_failure=False)
        return visible, self._run_cases(spec["hidden"], stop_at_failure=spec["kind"] == "tests")

    def _must_finish(self, what: str, work: Callable[[], None]) -> None:
        def finish() -> CaseResult:
            work()
            return result(PASS)

        if self._watched(finish)["verdict"] != PASS:
            raise TaskFault(f"its {what} does not finish")

    def _run_cases(self, cases: list[Any], stop_at_failure: bool) -> list[CaseResult]:
        results = []
        for case in cases:
            if self._task.spec["kind"] == "call":
                results.append(self._in_process(partial(self._call, case)))
            else:
                results.append(self._in_process(partial(run_test, self._task, case, self._load)))
            verdict = results[-1]["verdict"]
            if verdict in _EXHAUSTED or (stop_at_failure and verdict != PASS):
                break
        return results

    @cached_property
    def _needs_a_process_a_case(self) -> bool:
        spec = self._task.spec
        return spec["shared_process"] or may_leave_state(f"{spec['prefix']}\n{self._text}")

    def _in_process(self, case: Callable[[Session], CaseResult], retry: bool = True) -> CaseResult:
        if self._session is not None:
            if self._needs_a_process_a_case or not self._nursery.child_is_as_new():
                self._end_process()
            self._nursery.clear_scratch()
        if self._session is None:
            self._session = Session(self._nursery.child.connection, self._watch, self._task.spec)
        session = self._session
        outcome = self._watched(partial(case, session))
        if session.task_fault:
            raise TaskFault(session.task_fault)
        if self._watch.process_ended:
            status = self._end_process()
            if retry and status in (None, signal.SIGKILL):
                return self._in_process(case, retry=False)  # It may have been the host's doing.
            return result(ERROR, _how_it_ended(status))
        if self._watch.stopped or outcome["verdict"] in _EXHAUSTED:
            self._end_process()
        return outcome

    def _watched(self, work: Callable[[], CaseResult]) -> CaseResult:
        watch, outcome = self._watch, result(ERROR)
        sys.setrecursionlimit(_RECURSION_LIMIT)
        with settings_restored() if self._task.may_leave_state else nullcontext():
            try:
                try:
                    watch.start(self._task.spec)
                    outcome = work()
                finally:
                    watch.disarm()
            except Stopped:
                watch.disarm()
            except (TooLarge, MemoryError, RecursionError):
                outcome = result(OUTPUT_LIMIT, "gave a value too large or too deep to judge")
        watch.finish()
        if watch.stopped:
            outcome = result(*watch.stopped)
        outcome["cpu"] = watch.cpu
        case, self._in_checker = self._in_checker, None
        if case is not None:
            self._end_process()
            self._must_finish("checker", partial(checker.try_on_expected, self._task.checker, case))
        return outcome

    def _end_process(self) -> int | None:
        if self._session is None:
            return None
        self._session = None
        return self._nursery.replace_child()

    def _start(self, session: Session, operation: str, *arguments: object) -> Any:
        task, spec = self._task, self._task.spec
        session.begin_case()
        helpers = task.marshalled_helpers if self._form == "solution" and spec["helpers"] else None
        return session.request(
            *(operation, PROCESS, *arguments),
            *(helpers, self._prefix, self._program, spec["entry_point"]),
            *(spec["restricted"], spec["seed"], session.data_only, *session.shared_classes),
        )

    def _load(self, session: Session) -> Any:
        number = self._start(session, "load")
        if type(number) is int:
            return session.handle(number, "function")
        return session.request("lookup", PROCESS, self._task.spec["entry_point"])

    def _call(self, case: Any, session: Session) -> CaseResult:
        try:
            output = self._start(session, "load and call", len(case["args"]), *case["args"])
            return self._grade(case, output)
        except BaseException as error:
            if not is_candidates(error):
                raise
            return failure_of(error)

    def _grade(self, case: Any, output: Any) -> CaseResult:
        try:
            form, digest = self._task.normalise(output, self._outputs)
        except NotData as error:
            return result(WRONG, f"gave a {error}, which is not plain data")
        if self._task.spec["checker"] is None:
            outcome = result(*self._task.compare(case, output, form))
        else:
            self._in_checker = case
            accepted = checker.accepts(self._task.checker, case, output)
            self._in_checker = None
            refusal = f"the checker refused {wording.brief(output)}"
            outcome = result(PASS) if accepted else result(WRONG, refusal)
        outcome["output"] = digest
        return outcome


def _how_it_ended(status: int | None) -> str:
    if status is None or status == signal.SIGKILL:
        return "killed its own process, or cut itself off from the judge"
    if os.WIFSIGNALED(status):
        return f"crashed: {signal.strsignal(os.WTERMSIG(status))}"
    return f"left with exit status {os.WEXITSTATUS(status)} before answering"
