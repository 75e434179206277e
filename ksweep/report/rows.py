"""One row for each attempt."""

from collections.abc import Iterator
from dataclasses import dataclass

from ksweep.analysis.candidates import candidate_of, draws
from ksweep.store.plan import PlannedTask
from ksweep.store.reader import Reader


@dataclass(frozen=True, kw_only=True)
class Attempt:
    """What `ksweep export` writes of an attempt. An unjudged one has no verdict."""

    task_id: str
    arm: str
    draw: int
    attempt: int
    role: str
    verdict: str | None
    passed: bool | None
    visible_passed: bool | None
    eligible: bool | None
    is_candidate: bool | None
    detail: str
    visible_detail: str | None
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    model_calls: int | None = None
    latency: float | None = None
    logprob: float | None = None
    score: float | None = None
    finish_reason: str | None = None


def _flag(value: object) -> bool | None:
    return None if value is None else bool(value)


def attempts_of(reader: Reader, task: PlannedTask) -> Iterator[tuple[Attempt, int]]:
    """In pool order, each with the id of its text."""
    details = reader.details(task)
    candidates = {
        draw[0][:2]: candidate_of(draw)
        for draw in draws(each.row for each in details)
        if all(row.verdict for row in draw)
    }
    for row, detail, visible_detail, facts, text in details:
        candidate = candidates.get(row[:2])
        attempt = Attempt(
            task_id=task.name,
            arm=row.arm,
            draw=row.draw,
            attempt=row.attempt,
            role=reader.plan.arms[row.arm],
            verdict=row.verdict,
            passed=None if row.verdict is None else row.verdict == "pass",
            visible_passed=_flag(row.visible_passed),
            eligible=_flag(row.eligible),
            is_candidate=None if candidate is None else candidate is row,
            detail=detail,
            visible_detail=visible_detail,
            **facts,
        )
        yield attempt, text


def all_attempts(reader: Reader) -> Iterator[Attempt]:
    for task in reader.plan.tasks:
        yield from (attempt for attempt, _ in attempts_of(reader, task))
