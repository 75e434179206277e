"""Running a program through a task's cases, and replacing its process when that is needed."""

import marshal
import os
import signal
from abc import abstractmethod
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, partial
from typing import Any

from . import twins, wording
from .outcomes import result, unless_it_raises
from .peer import PROCESS
from .programs import compile_program
from .protocol import ERROR, MEMORY, OUTPUT_LIMIT, PASS, TIMEOUT, CaseResult
from .session import TESTS_MODULE, Session, TaskFault
from .statefulness import may_leave_state
from .testcase import run_test
from .trial import Results, Trial

EXHAUSTED = (TIMEOUT, MEMORY, OUTPUT_LIMIT)
TRIES = 3  # Whoever kills the candidate may kill the fork server next.

# A warm compiler is several times faster than one in a new fork. Long texts are left to the
# candidate's process, where compiling counts against its limits.
_JUDGE_COMPILES_CHARACTERS = 20_000


_EARLIER = twins.Results()


class LoadingTrial(Trial):
    _fingerprint: bytes | None = None

    def _compile(self) -> CaseResult | None:
        """Makes ready what a process needs to load the program, or says why none can."""
        task, spec = self._task, self._task.spec
        prefix = spec["prefix"] if self._form == "completion" else ""
        program: str | bytes = self._text
        if len(self._text) <= _JUDGE_COMPILES_CHARACTERS:
            try:
                codes = compile_program(self._text, prefix, spec["restricted"])
                program = marshal.dumps(codes)
            except Exception as error:
                return result(ERROR, wording.exception_text(error))
            if not task.may_tell_twins_apart and not twins.may_tell_twins_apart(self._text):
                with suppress(RecursionError, ValueError):  # It is nested too deeply.
                    self._fingerprint = twins.fingerprint(task.key, self._form, *codes)
        helpers = task.marshalled_helpers if self._form == "solution" and spec["helpers"] else None
        self._loading = (helpers, prefix, program, spec["restricted"], spec["seed"])
        return None

    def _unless_a_twin_has(self, run: Callable[[], Results]) -> Results:
        if self._fingerprint is None:
            return run()
        if earlier := _EARLIER.recall(self._fingerprint):
            visible, hidden, self._outputs = earlier
        else:
            visible, hidden = run()
            _EARLIER.keep(self._fingerprint, (visible, hidden, self._outputs))
        return visible, hidden


class ProgramTrial(LoadingTrial):
    @abstractmethod
    def _run_case(self, case: Any) -> CaseResult: ...

    @abstractmethod
    def _ends_the_group(self, verdict: str, is_hidden: bool) -> bool: ...

    def _judge(self) -> Results:
        spec = self._task.spec
        if failure := self._compile():
            return [failure] if spec["visible"] else [], [failure]
        return self._unless_a_twin_has(self._run_both_groups)

    def _run_both_groups(self) -> Results:
        spec = self._task.spec
        # Visible cases go first, so that nothing a selector sees can follow from a hidden value.
        visible = self._run_cases(spec["visible"], is_hidden=False)
        return visible, self._run_cases(spec["hidden"], is_hidden=True)

    def _run_cases(self, cases: list[Any], is_hidden: bool) -> list[CaseResult]:
        results = []
        for case in cases:
            results.append(self._run_case(case))
            if self._ends_the_group(results[-1]["verdict"], is_hidden):
                break
        return results


class FunctionTrial(ProgramTrial):
    """For `tests` and `call` tasks."""

    def _judge(self) -> Results:
        task = self._task
        if not task.helpers_are_sound:  # A prefix that fails by itself would fail every candidate.
            self._must_finish("prefix", partial(task.run_helpers, {"__name__": TESTS_MODULE}))
            self._nursery.clear_scratch()
            task.helpers_are_sound = True
        return super()._judge()

    def _ends_the_group(self, verdict: str, is_hidden: bool) -> bool:
        is_settled = is_hidden and verdict != PASS and self._task.spec["kind"] == "tests"
        return is_settled or verdict in EXHAUSTED

    def _run_case(self, case: Any) -> CaseResult:
        if self._task.spec["kind"] == "call":
            return self._in_process(partial(self._call, self._with_expected(case)))
        return self._in_process(partial(run_test, self._task, case, self._load))

    @cached_property
    def _needs_a_process_a_case(self) -> bool:
        spec = self._task.spec
        return spec["shared_process"] or may_leave_state(f"{spec['prefix']}\n{self._text}")

    def _in_process(self, case: Callable[[Session], CaseResult], tries: int = TRIES) -> CaseResult:
        if self._session is not None:
            if self._needs_a_process_a_case or not self._nursery.child_is_as_new():
                self._end_process()
            self._nursery.clear_scratch()
        session = self._open_session()
        outcome = self._watched(partial(case, session))
        if session.task_fault:
            raise TaskFault(session.task_fault)
        if self._watch.process_ended:
            status = self._end_process()
            if tries > 1 and may_be_the_hosts_doing(status):
                return self._in_process(case, tries - 1)
            return result(ERROR, how_it_ended(status))
        if self._watch.stopped or outcome["verdict"] in EXHAUSTED:
            self._end_process()
        return outcome

    def _load(self, session: Session) -> Any:
        session.begin_case()
        name = self._task.spec["entry_point"]
        number = session.request("load", PROCESS, *self._loading, name, *session.shared_classes)
        if type(number) is int:
            return session.handle(number, "function")
        return session.request("lookup", PROCESS, name)

    def _call(self, case: Any, session: Session) -> CaseResult:
        target = self._task.spec["entry_point"], self._task.marshalled_adapter
        session.begin_case()
        asked = PROCESS, *self._loading, *target, *case["args"]
        return unless_it_raises(lambda: self._grade(case, session.request("load and call", *asked)))


def may_be_the_hosts_doing(status: int | None) -> bool:
    """A batch system ends a job by signalling each of its processes, candidates among them."""
    return status in (None, signal.SIGKILL, signal.SIGTERM, signal.SIGINT, signal.SIGHUP)


def how_it_ended(status: int | None) -> str:
    if status is None or status == signal.SIGKILL:
        return "killed its own process, or cut itself off from the judge"
    if os.WIFSIGNALED(status):
        return f"crashed: {signal.strsignal(os.WTERMSIG(status))}"
    return f"left with exit status {os.WEXITSTATUS(status)} before answering"
