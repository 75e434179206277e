"""Reading recorded samples: one attempt per row."""

import logging
import os
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ksweep._errors import InputError
from ksweep.tasks.files.fields import Record
from ksweep.tasks.files.records import stem
from ksweep.tasks.languages import in_language, language_of
from ksweep.tasks.samples.ids import TaskIds
from ksweep.tasks.samples.layouts import FORMS, sample_records
from ksweep.tasks.samples.logprobs import LOGPROB_FACTS
from ksweep.tasks.samples.openai_batch import FailedLine
from ksweep.tasks.task import Task

ROLES = ("program", "direct")
PAST_MIN_DRAWS = "past_min_draws"
# What a sample may say about itself, and how each is read.
FACTS: dict[str, Callable[[Record, str], object]] = {
    **dict.fromkeys(("prompt_tokens", "completion_tokens", "model_calls"), Record.count),
    **dict.fromkeys(("latency", *LOGPROB_FACTS, "score"), Record.number),
    "finish_reason": Record.text,
    PAST_MIN_DRAWS: Record.flag,
}
MAX_TEXT_CHARACTERS = 16_000_000
FAILED = "failed"  # The form of a draw that was asked for and never came. Its text says why.

_ROWS_WITHOUT_AN_ARM = 100_000

_log = logging.getLogger("ksweep")


class Sample(NamedTuple):
    """One recorded attempt, and where it stands in its file."""

    place: str
    task_id: str
    arm: str
    role: str
    draw: int
    attempt: int
    form: str  # solution, completion, reply or direct, perhaps with its own language
    text: str
    facts: dict[str, object]
    source: int = 0  # Which of the command's files it is from.


@dataclass(frozen=True)
class RecordedArm:
    """A sweep file's arm of samples: the file's one arm renamed, or its arm of that name."""

    path: Path
    name: str
    role: str | None = None
    draws: int | None = None


def path_of(source: Path | RecordedArm) -> Path:
    return source if isinstance(source, Path) else source.path


def arm_named_after(path: Path) -> str:
    return path.resolve().name if os.path.isdir(path) else stem(path)


def read_samples(
    sources: Sequence[Path | RecordedArm],
    tasks: Sequence[Task],
    chosen: Collection[str],
    unknown: Counter[str],
    stops: Callable[[str], bool] = lambda _: False,
) -> Iterator[Sample]:
    """The samples of the `chosen` tasks. Those of the other tasks are checked and passed over.

    Those of tasks that the file lacks are counted in `unknown`. Draws that earlier results asked
    for are passed over too, unless their arm `stops` again: only then is pass@k corrected for them.
    """
    reader = _Reader(tasks)
    taken: dict[str, set[str | None]] = {}  # By file, the arms that were picked; None for all.
    named_after: dict[str, Path] = {}
    for number, source in enumerate(sources):
        path = path_of(source)
        picked = None if isinstance(source, Path) else _arm_to_pick(source, tasks)
        earlier = taken.setdefault(os.path.realpath(path), set())
        if earlier and (picked is None or earlier & {None, picked}):
            raise InputError(f"{path} is given twice, which would count its draws twice. Drop one.")
        earlier.add(picked)
        sample, stray, default_arm, biased = None, None, arm_named_after(path), 0
        most_draws = None if isinstance(source, Path) else source.draws
        records = sample_records(path, tasks)
        for record in records if isinstance(source, Path) else _as_arm(records, source, picked):
            if (task_id := reader.ids.of(record)) is None:
                stray = stray or record
                unknown[record.label("task_id") or ""] += 1
                continue
            sample = reader.read(record, task_id, default_arm, number)
            if named_after.get(default_arm) is not path and not record.has("arm"):
                _note_name(named_after, default_arm, path)
            if sample.task_id in chosen and (most_draws is None or sample.draw < most_draws):
                if sample.role == "direct" and not reader.ids.tasks[task_id].harness.has_outputs:
                    raise record.error(
                        f"task {task_id} is a tests task, which has no hidden input to answer "
                        'directly. Remove the line, or its "role".'
                    )
                if sample.facts.get(PAST_MIN_DRAWS) and not stops(sample.arm):
                    biased += 1
                    continue
                yield sample
        if biased:
            _log.warning(
                "%s holds adaptive draws. Its %d rows past min_draws are skipped, since they would "
                "raise pass@k. To use them, give the --until-passes and --min-draws that it had.",
                *(path, biased),
            )
        if sample is None and stray:
            raise reader.ids.none_matches(stray)
        if sample is None:
            raise InputError(f"{path} holds no sample. Name a file of samples, one per row.")


def _note_name(named_after: dict[str, Path], arm: str, path: Path) -> None:
    if named_after.get(arm, path) != path:
        _log.warning(
            '%s and %s have the same name and no "arm", so they count as one arm, %s. '
            'If they differ in model or prompt, rename one or add "arm".',
            *(named_after[arm], path, arm),
        )
    named_after[arm] = path


def form_and_text(record: Record, task: Task) -> tuple[str, str]:
    """The form is solution, completion or reply, or direct for a sample of that role."""
    values = record.values
    for form in FORMS:
        if (text := values.get(form)) is not None:
            break
    else:
        raise record.error('there is no text. Add "solution", "completion" or "reply".')
    if not isinstance(text, str):
        raise record.wrong_type(form, "a string")
    if len(text) > MAX_TEXT_CHARACTERS:
        raise record.error(f'"{form}" is over {MAX_TEXT_CHARACTERS:,} characters. Shorten it.')
    if "role" in values and record.choice("role", ROLES, "program") == "direct":
        return "direct", text
    return _in_its_language(record, form, task) if "language" in values else form, text


def _in_its_language(record: Record, form: str, task: Task) -> str:
    language = language_of(record) if task.harness.runs_program else None
    if language and task.harness.prints:
        return in_language(form, language)
    if language not in (None, task.language):
        raise record.error(
            f'"language" is {language}, and the tests of task {task.task_id} are in '
            f"{task.language}. Name the task file for {language}, or drop the row."
        )
    return form


def _arm_to_pick(arm: RecordedArm, tasks: Sequence[Task]) -> str | None:
    """None: the whole file is that arm. A very large file is read no further than it takes."""
    names: dict[str | None, None] = {}
    for number, record in enumerate(sample_records(arm.path, tasks)):
        names[record.label("arm")] = None
        if arm.name in names:
            return arm.name
        if number == _ROWS_WITHOUT_AN_ARM and [*names] == [None]:
            break
    if len(names) > 1:
        raise InputError(
            f"{arm.path} holds several arms ({', '.join(filter(None, names))}), and none is "
            f"{arm.name}. Name the arm after one of them, or take them all with a top-level "
            '"samples".'
        )
    return None


def _as_arm(records: Iterator[Record], arm: RecordedArm, picked: str | None) -> Iterator[Record]:
    given = {"arm": arm.name, "role": arm.role} if arm.role else {"arm": arm.name}
    for number, record in enumerate(records):
        name = record.label("arm")
        if not number:
            first = name
        if picked is None and name != first:
            raise record.error(
                f'this row has an "arm", and the {number:,} before it have none. Give every row '
                "one, or none."
            )
        if picked in (None, name):
            yield type(record)(record.place, record.values | given)


class _Reader:
    def __init__(self, tasks: Sequence[Task]) -> None:
        self.ids = TaskIds(tasks)
        self._roles: dict[str, str] = {}
        self._arms_by_look: dict[str, str] = {}
        self._draws: dict[tuple[str, str], tuple[int, int]] = {}  # The next number, and the latest.

    def read(self, record: Record, task_id: str, default_arm: str, source: int) -> Sample:
        """Files have millions of rows, so a field is looked at only if the row has it."""
        values = record.values
        arm = ("arm" in values and record.label("arm")) or default_arm
        role = record.choice("role", ROLES, "program") if "role" in values else "program"
        if arm not in self._roles:
            self._warn_of_lookalike(record, arm)
        if self._roles.setdefault(arm, role) != role:
            raise record.error(
                f'arm {arm} holds both programs and direct answers. Give each its own "arm".'
            )
        form, text = form_and_text(record, self.ids.tasks[task_id])
        attempt = ("attempt" in values and record.count("attempt")) or 0
        draw = record.count("draw") if "draw" in values else None
        draw = self._draw((task_id, arm), draw, attempt)
        form = FAILED if isinstance(record, FailedLine) else form
        facts = {} if FACTS.keys().isdisjoint(values) else _facts(record)
        fields = record.place, task_id, arm, role, draw, attempt, form, text, facts, source
        return tuple.__new__(Sample, fields)

    def _warn_of_lookalike(self, record: Record, arm: str) -> None:
        folded = unicodedata.normalize("NFKC", arm).casefold().strip(" \t.")
        other = self._arms_by_look.setdefault(folded, arm)
        if other != arm:
            _log.warning(
                "%s: arms %a and %a look alike, and count as two.", record.place, arm, other
            )

    def _draw(self, key: tuple[str, str], given: int | None, attempt: int) -> int:
        """A repair without a number belongs to the draw before it."""
        following, latest = self._draws.get(key, (0, 0))
        draw = (latest if attempt else following) if given is None else given
        self._draws[key] = following if draw < following else draw + 1, draw
        return draw


def _facts(record: Record) -> dict[str, object]:
    return {
        name: read(record, name)
        for name, read in FACTS.items()
        # Data frames write what is unknown as NaN, which alone differs from itself.
        if (value := record.values.get(name)) is not None and value == value
    }
