"""Reading model-written tests: JSON Lines of a task's id and its tests, repeats included."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from ksweep._errors import InputError
from ksweep.tasks.files import read_records
from ksweep.tasks.recorded.ids import TaskIds
from ksweep.tasks.task import KINDS_WITH_AN_ENTRY_POINT, Task

MAX_TEST_CHARACTERS = 100_000


def read_tests(path: Path, tasks: Sequence[Task]) -> dict[str, list[str]]:
    """By task. Several lines for one task add up. A test that is not Python fails for all."""
    ids, tests = TaskIds(tasks), defaultdict[str, list[str]](list)
    for record in read_records(path):
        task = ids.tasks[ids.required(record)]
        if not record.has("tests"):
            raise record.error(
                '"tests" is missing. Add a list of sources, such as ["assert f(1) == 2"].'
            )
        sources = record.strings("tests")
        if any(len(source) > MAX_TEST_CHARACTERS for source in sources):
            raise record.error(f"a test is over {MAX_TEST_CHARACTERS:,} characters. Remove it.")
        if sources and task.kind not in KINDS_WITH_AN_ENTRY_POINT:
            raise record.error(
                f"task {task.task_id} is of kind {task.kind}, so it has no function for a test to "
                "call. Remove the line."
            )
        tests[task.task_id] += [source for source in sources if source.strip()]
    if not any(tests.values()):
        raise InputError(f'{path} holds no test. Write one {{"task_id", "tests"}} object a line.')
    return dict(tests)
