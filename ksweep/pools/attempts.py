"""One row for each attempt."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, fields
from operator import itemgetter
from typing import Any

from ksweep.pools.cases import as_plain, telling_case
from ksweep.store.plan import PlannedTask
from ksweep.store.reading.reader import Reader
from ksweep.store.reading.stops import is_below
from ksweep.tasks.languages import split_form
from ksweep.tasks.task import Task
from ksweep.tasks.verdicts import AttemptRow

_Filter = Callable[[AttemptRow], bool]


@dataclass(frozen=True, kw_only=True)
class ExportRow:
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
    # These are known only of attempts that ksweep drew.
    pass_number: int | None = None
    seed: int | None = None
    model: str | None = None
    reply: str | None = None
    completion: str | None = None
    reasoning: str | None = None
    max_tokens: int | None = None  # As sent.
    counted: bool = True  # It is not past the stop of adaptive draws.
    past_min_draws: bool = False  # Earlier results decided that ksweep drew it.
    # From each token's log-probabilities, or as a recorded sample gave them.
    mean_logprob: float | None = None
    mean_confidence: float | None = None
    tail_confidence: float | None = None
    bottom_confidence: float | None = None
    lowest_confidence: float | None = None


@dataclass(frozen=True, kw_only=True)
class Attempt(ExportRow):
    """An attempt with its text, its program and its first failing case, for a notebook.

    `reply` or `completion` is the text as it came, also of a recorded sample that had one.
    """

    program: str | None = None  # As extracted, after the task's prefix where it continues that.
    language: str | None = None  # The program's.
    # The case that decided the verdict. If the verdict is pass, the first visible one that fails.
    case_group: str | None = None  # visible or hidden
    case_number: int | None = None  # From 1, as in `detail`.
    case_input: Any = None  # The arguments, the standard input, or the test's source.
    expected: Any = None  # A test has neither of these two: `detail` says what its last call gave.
    actual: Any = None  # As `compare` sees it. None if the program gave nothing that was kept.


_FIELDS = frozenset(field.name for field in fields(ExportRow))


def _flag(value: object) -> bool | None:
    return None if value is None else bool(value)


def attempts_of(
    reader: Reader, task: PlannedTask, wanted: _Filter | None = None
) -> Iterator[tuple[ExportRow, int]]:
    """In pool order, each with the id of its text."""
    from ksweep.pools.candidates import Draws

    details = reader.details(task)
    recipes = reader.recipes() if reader.plan.orders else {}
    rows = [each.row for each in details]
    stops, pool_ends = reader.stops(task, rows), reader.pool_ends(task)
    candidates = {
        rows[candidate][:2]: rows[candidate]
        for places, candidate in Draws.of(rows).spans(len(rows))
        if not reader.plan.is_being_read and all(rows[place].verdict for place in places)
    }
    for row, detail, visible_detail, facts, text, reasoning in details:
        if wanted and not wanted(row):
            continue
        known = {name: value for name, value in facts.items() if name in _FIELDS} if facts else {}
        if row.arm in reader.plan.orders:
            form, body = reader.text(text)
            known["completion" if form == "completion" else "reply"] = body
            known |= {"pass_number": reader.pass_number, "reasoning": reasoning}
            known["past_min_draws"] = not is_below(row, pool_ends)
            known.setdefault("max_tokens", recipes.get(row.arm, {}).get("max_tokens"))
        candidate, counted = candidates.get(row[:2]), is_below(row, stops)
        attempt = ExportRow(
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
            counted=counted,
            detail=detail if counted or row.verdict else "not judged: it is past the stop",
            visible_detail=visible_detail,
            **known,
        )
        yield attempt, text


def all_attempts(reader: Reader, pass_number: int | None) -> Iterator[ExportRow]:
    """Of one pass, or of each in turn."""
    for each, is_new in _passes(reader, pass_number):
        for task in reader.plan.tasks:
            yield from map(itemgetter(0), attempts_of(each, task, is_new))


def _passes(reader: Reader, pass_number: int | None) -> Iterator[tuple[Reader, _Filter | None]]:
    """Recorded samples are in every pass, and are given once."""
    yield reader.of_pass(pass_number or 1), None
    for number in () if pass_number else range(2, reader.plan.passes + 1):
        yield reader.of_pass(number), lambda row: row.arm in reader.plan.orders


def full_attempts(
    reader: Reader, tasks: Iterable[str], arms: Sequence[str], verdicts: Sequence[str | None]
) -> Iterator[Attempt]:
    """Texts and cases are loaded only for the attempts that are wanted."""
    names = {*tasks}
    for each, is_new in _passes(reader, None):

        def wanted(row: AttemptRow, is_new: _Filter | None = is_new) -> bool:
            return row.arm in arms and row.verdict in verdicts and (not is_new or is_new(row))

        for task in (task for task in reader.plan.tasks if task.name in names):
            definition = None
            for row, text in attempts_of(each, task, wanted):
                definition = definition or reader.definition(task)
                yield Attempt(**vars(row) | _contents(reader, task, definition, text))


def _contents(reader: Reader, task: PlannedTask, definition: Task, text: int) -> dict[str, Any]:
    (given_as, given), (form, body) = reader.text(text), reader.program(task, text)
    found: dict[str, Any] = {}
    if (given_as := split_form(given_as)[0]) != "solution":
        found["completion" if given_as == "completion" else "reply"] = given
    bare_form, language = split_form(form)
    if bare_form in ("solution", "completion") and task.harness.runs_program:
        found["program"] = definition.whole_program(form, body)
        found["language"] = language or definition.language
    for _, _, stored in reader.outcomes(task, [text]):
        case = telling_case(definition, stored, or_visible=True)
        if not case.passed:
            output = reader.output(case.output) if case.output else []
            output = [body] if form == "answer" else output
            found |= {
                "case_group": case.group,
                "case_number": case.number,
                "case_input": case.given,
                "expected": case.definition.get("expected"),
                "actual": as_plain(output[0]) if output else None,
            }
    return found
