"""GSM8K and MATH: a question, and a worked solution that ends in its answer."""

from ksweep.tasks.boxed import last_boxed
from ksweep.tasks.fields import Record
from ksweep.tasks.task import Task

_QUESTIONS = ("question", "problem")
_ANSWERS = ("answer", "gt_answer", "solution")


def recognises(record: Record) -> bool:
    return all(record.values.keys() & names for names in (_QUESTIONS, _ANSWERS))


def read(record: Record, task_id: str) -> Task:
    return Task(
        task_id=task_id,
        kind="answer",
        prompt=record.text("question") or record.text("problem") or "",
        hidden=[{"expected": answer}] if (answer := _answer(record)) else [],
        family=record.label("type") or record.label("subject"),
    )


def _answer(record: Record) -> str | None:
    """MATH has a few solutions with an empty box."""
    for name in filter(record.has, _ANSWERS):
        text = record.text_or_number(name).strip()
        is_worked = name == "solution" or "\n" in text
        _, mark, marked = text.rpartition("\n")[2].rpartition("####")
        answer = marked.strip() if mark else last_boxed(text)
        if answer := answer or ("" if is_worked else text):
            return answer
    return None
