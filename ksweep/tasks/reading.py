"""Reading a task file or folder in whichever format it has, and choosing among its tasks."""

from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from ksweep._errors import InputError
from ksweep.tasks import foofah, humaneval, native
from ksweep.tasks.fields import Record
from ksweep.tasks.files import read_records, stem
from ksweep.tasks.task import Task

_FORMATS = (
    (native.recognises, native.read),
    (humaneval.recognises, humaneval.read),
    (foofah.recognises, foofah.read),
)
_TASK_FILE_ENDINGS = (".txt", ".json", ".jsonl")


def read_tasks(path: Path) -> list[Task]:
    tasks = []
    places: dict[str, str] = {}
    for number, (record, file_stem) in enumerate(_records(path)):
        task_id = record.label("task_id") or file_stem or str(number)
        if task_id in places:
            raise record.error(
                f"task id {task_id} is repeated; it is also at {places[task_id]}. "
                "Give each task its own id."
            )
        places[task_id] = record.place
        tasks.append(_read_task(record, task_id))
    if not tasks:
        raise InputError(f"{path} holds no task. Name a task file, or a folder of them.")
    return tasks


def _records(path: Path) -> Iterator[tuple[Record, str | None]]:
    """Each record, with its file's stem where the file is that one task's own."""
    try:
        in_folder = path.is_dir()
        files = sorted(filter(_is_task_file, path.iterdir())) if in_folder else [path]
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Make it readable.") from None
    for file in files:
        records = list(read_records(file))
        if in_folder and not records:
            raise InputError(f"{file} is empty. Restore it, or take it out of the folder.")
        for record in records:
            is_own_file = in_folder or not file.name.removesuffix(".gz").endswith(".jsonl")
            yield record, stem(file) if len(records) == 1 and is_own_file else None


def _is_task_file(path: Path) -> bool:
    name = path.name.lower().removesuffix(".gz")
    return name.endswith(_TASK_FILE_ENDINGS) and not name.startswith((".", "readme", "license"))


def _read_task(record: Record, task_id: str) -> Task:
    for recognises, read in _FORMATS:
        if recognises(record):
            return read(record, task_id)
    raise record.error(
        f"this is not a native, HumanEval or Foofah task (it has {', '.join([*record.values][:8])})"
        '. A native task needs "kind", "entry_point" and "hidden".'
    )


def select(tasks: list[Task], only: Sequence[str], stride: int, limit: int | None) -> list[Task]:
    """Applies the patterns, then the stride, then the limit."""

    def matches(task: Task, pattern: str) -> bool:
        return task.task_id == pattern or fnmatchcase(task.task_id, pattern)

    for pattern in only:
        if not any(matches(task, pattern) for task in tasks):
            raise InputError(
                f"--only {pattern} matches no task. Give a whole id, such as {tasks[0].task_id}, "
                "with * and ? as wildcards."
            )
    chosen = [task for task in tasks if not only or any(matches(task, each) for each in only)]
    return chosen[::stride][:limit]
