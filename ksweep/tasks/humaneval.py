"""HumanEval's task format."""

from ksweep.tasks import source
from ksweep.tasks.fields import Record
from ksweep.tasks.task import Task


def recognises(record: Record) -> bool:
    return "test" in record.values and "entry_point" in record.values


def read(record: Record, task_id: str) -> Task:
    if "plus_input" in record.values:
        raise record.error(
            "this is an EvalPlus task, whose extra inputs would be ignored. "
            "Convert it to the native format."
        )
    entry_point = source.entry_point(record)
    prompt = record.required_text("prompt", "the code that a completion continues")
    test = record.required_text("test", "the source of check(candidate)")
    source.check_prefix(record, prompt)
    source.check_syntax(record, '"test"', test)
    if "def check" not in test:
        raise record.error(f'task {task_id} has no hidden case. Define check(candidate) in "test".')
    body = record.text("canonical_solution")
    return Task(
        task_id=task_id,
        kind="tests",
        prompt=prompt,
        prefix=prompt,
        entry_point=entry_point,
        hidden=[f"{test}\ncheck({entry_point})\n"],
        reference=None if body is None else prompt + body,
    )
