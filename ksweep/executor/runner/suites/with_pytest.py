"""Running the real pytest on a test module that has already been executed."""

import os
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

from ..outcomes import result
from ..protocol import ERROR, IN_THE_TEST, WRONG
from .record import Record

_OPTIONS = (
    *("--quiet", "--tb=no", "--assert=plain", "--config-file", os.devnull),
    *(f"-pno:{name}" for name in ("cacheprovider", "faulthandler", "junitxml", "pastebin")),
)
_PLUGINS = {"pytest_asyncio": "pytest_asyncio.plugin", "pytest_mock": "pytest_mock"}
_FINISHED = (0, 5)  # The second: it found no test.


def run_pytest(
    main: Callable[..., int],
    record: Record,
    tests: ModuleType,
    entry: object,
    leaves_unittest: bool,
    has_conftest: bool,
) -> None:
    from inspect import iscoroutinefunction

    import pytest

    class Executed(pytest.Module):
        def _getobj(self) -> ModuleType:
            return tests

    class Plugin:
        collected = finished = 0

        @pytest.fixture
        def candidate(self) -> object:
            return entry

        @pytest.hookimpl(tryfirst=True)
        def pytest_pycollect_makemodule(self, module_path: Any, parent: Any) -> object:
            return Executed.from_parent(parent, path=module_path)

        def pytest_collectreport(self, report: Any) -> None:
            if report.failed:
                why = str(report.longrepr).strip().rpartition("\n")[2]
                failure = result(WRONG, f"pytest cannot collect it: {why}")
                failure["doubt"] = IN_THE_TEST
                record.fail(failure)

        @pytest.hookimpl(tryfirst=True)
        def pytest_collection_modifyitems(self, items: list[Any]) -> None:
            items[:] = [item for item in items if not _has_run(record, item, leaves_unittest)]
            self.collected = len(items)

        def pytest_pyfunc_call(self, pyfuncitem: Any) -> bool | None:
            if not iscoroutinefunction(pyfuncitem.obj):
                return None
            import asyncio

            names = pyfuncitem._fixtureinfo.argnames
            asyncio.run(pyfuncitem.obj(**{name: pyfuncitem.funcargs[name] for name in names}))
            return True

        @pytest.hookimpl(wrapper=True, tryfirst=True)
        def pytest_runtest_makereport(self, item: Any, call: Any) -> Any:
            raised = call.excinfo and call.excinfo.value  # pytest puts its own skip in its place.
            report = yield
            error = call.excinfo and call.excinfo.value
            if report.failed and error is None:
                record.fail(result(WRONG, f"{item.name}: passed, and was expected to fail"))
            elif report.failed:
                lacks_a_fixture = isinstance(error, pytest.FixtureLookupError)
                error = LookupError(f"no fixture {error.argname}") if lacks_a_fixture else error
                record.fail_with(error, item.name, IN_THE_TEST * lacks_a_fixture)
            elif isinstance(error, pytest.skip.Exception | pytest.xfail.Exception):
                record.note_skip(raised or error, item.name)
            elif call.when == "call":
                record.tests_run += 1
            return report

        def pytest_runtest_logfinish(self) -> None:
            self.finished += 1

    for name in [name for name in os.environ if name.startswith("PYTEST_")]:
        del os.environ[name]
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    plugins = [f"-p{plugin}" for name, plugin in _PLUGINS.items() if name in sys.modules]
    plugin, file, record.is_under_pytest = Plugin(), str(tests.__file__), True
    options = [*_OPTIONS, *plugins, *["--noconftest"] * (not has_conftest)]
    open(file, "a").close()  # pytest collects only a path that exists.
    folders = [f"--{name}={os.path.dirname(file)}" for name in ("rootdir", "confcutdir")]
    status = main([*options, *folders, file], [plugin])
    record.is_under_pytest = False
    if status not in _FINISHED or plugin.finished != plugin.collected:
        record.fail(result(ERROR, f"pytest stopped after {plugin.finished} of its tests"))


def _has_run(record: Record, item: Any, leaves_unittest: bool) -> bool:
    cls = getattr(item, "cls", None)
    if cls is None:
        return getattr(item, "originalname", None) in record.functions_run
    return leaves_unittest and issubclass(cls, sys.modules["unittest"].TestCase)
