"""Running one case of a `tests` task: the test here, the program behind a stand-in."""

import builtins
import os
import random
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from . import wording
from .collect import run_defined_tests
from .outcomes import failure_of, is_candidates, result
from .peer import PROCESS
from .protocol import PASS, WRONG, CaseResult
from .session import TESTS_MODULE, Session, TaskFault
from .task import Task, missing_import
from .watch import Stopped


class _TestBuiltins(dict[str, Any]):
    """A name that neither a test, the prefix nor Python defines is the candidate's."""

    session: Session

    def __missing__(self, name: str) -> object:
        return self.session.request("lookup", PROCESS, name)


_BUILTINS = _TestBuiltins(vars(builtins))
sys.modules[TESTS_MODULE] = type(sys)(TESTS_MODULE)  # Dataclasses look their module up.


@contextmanager
def settings_restored() -> Iterator[None]:
    """One task's test must not change the verdicts of the tasks after it."""
    folder, environment = os.getcwd(), dict(os.environ)
    streams, path = (sys.stdin, sys.stdout, sys.stderr), sys.path[:]
    try:
        yield
    finally:
        os.chdir(folder)
        os.environ.clear()
        os.environ.update(environment)
        (sys.stdin, sys.stdout, sys.stderr), sys.path[:] = streams, path
        if decimal := sys.modules.get("decimal"):
            decimal.setcontext(decimal.Context())


def run_test(
    task: Task, source: str, load: Callable[[Session], Any], session: Session
) -> CaseResult:
    spec, code = task.spec, task.test(source)
    _BUILTINS.session = session
    namespace = session.namespace = {"__name__": TESTS_MODULE, "__builtins__": _BUILTINS}
    random.seed(spec["seed"])
    task.run_helpers(namespace)
    loaded = False
    try:
        namespace[spec["entry_point"]] = entry = load(session)
        loaded, requests, given = True, session.requests, set(namespace)
        if spec["shared_process"]:
            session.request("run test", PROCESS, source, spec["entry_point"])
            return result(PASS)
        try:
            exec(code, namespace)
        except SystemExit as stop:
            if is_candidates(stop) or (stop.code and session.requests > requests):
                raise
        if session.requests == requests:
            run_defined_tests(
                {name: namespace[name] for name in namespace if name not in given}, entry
            )
    except (Stopped, TaskFault):
        raise
    except BaseException as error:
        return _explain(task, source, session, error) if loaded else failure_of(error)
    return result(PASS)


def _explain(task: Task, source: str, session: Session, error: BaseException) -> CaseResult:
    failed_assertion = isinstance(error, AssertionError)
    if failed_assertion and task.spec["shared_process"]:
        return result(WRONG, wording.exception_text(error))
    if is_candidates(error) or isinstance(error, MemoryError):
        return failure_of(error)
    if fault := missing_import(error, "test"):
        raise fault
    detail = f"failed `{wording.failing_line(source, error.__traceback__)}`"
    if not failed_assertion:
        detail += f" with {wording.exception_text(error)}"
    if session.last_result:
        detail += f"; the last call gave {wording.brief(session.last_result[0])}"
    return result(WRONG, detail)
