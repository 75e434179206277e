"""A first look at every task of a run: what is there, what is missing, and how far it is whole."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from ksweep.analysis.results import Missing
from ksweep.generation.messages import Refusal
from ksweep.store.gaps import Gap
from ksweep.store.plan import PlannedTask
from ksweep.store.reader import Reader
from ksweep.tasks.verdicts import AttemptRow


@dataclass(frozen=True)
class Part:
    """Which of the pool to analyse. None: all."""

    arms: Sequence[str] | None = None
    draws: int | None = None
    attempts: int | None = None

    def within(self, rows: Iterable[Any]) -> list[Any]:
        return [
            row
            for row in rows
            if (not self.arms or row.arm in self.arms)
            and (self.draws is None or row.draw < self.draws)
            and (self.attempts is None or row.attempt < self.attempts)
        ]


@dataclass
class Census:
    tasks: list[PlannedTask] = field(default_factory=list)
    verdicts: Counter[str | None] = field(default_factory=Counter)
    attempts: Counter[str] = field(default_factory=Counter)  # By arm.
    failed_imports: Counter[str] = field(default_factory=Counter)
    failures: dict[str, str] = field(default_factory=dict)
    missing: list[Missing] = field(default_factory=list)
    repaired: set[str] = field(default_factory=set)
    tasks_set_aside: int = 0
    unrepaired: int = 0  # Draws that fail a visible case now, and passed it when they were drawn.
    last_draw: int = 0
    first_unfinished_draw: int | None = None
    complete: bool = True


def take_census(reader: Reader, part: Part) -> Census:
    census, halts = Census(), reader.halts()
    never_came = defaultdict(list)
    for each in reader.plan.failed_requests:
        never_came[each.task].append(Gap(each.draw, each.arm, 0, Refusal(each.reason)))
    for task in reader.plan.tasks:
        every_row = reader.attempts(task)
        every_gap = list(reader.gaps(task, every_row))
        census.complete &= all(row.verdict for row in every_row)
        census.complete &= all(gap.ends_the_draw for gap in every_gap)
        rows, gaps = part.within(every_row), part.within(every_gap)
        census.verdicts.update(row.verdict for row in rows)
        census.attempts.update(row.arm for row in rows)
        census.failed_imports.update(row.missing_module for row in rows if row.missing_module)
        failures = sorted(reader.failures(task).values(), key=lambda f: (not f.of_task, f.reason))
        is_broken = bool(failures) and failures[0].of_task
        unasked = dict.fromkeys(reader.plan.orders, failures[0].reason) if is_broken else halts
        census.missing += _missing(task, reader.pass_number, gaps, unasked)
        if never_came[task.name]:
            stored = {(row.draw, row.arm) for row in every_row}
            lost = [gap for gap in part.within(never_came[task.name]) if gap[:2] not in stored]
            found = _missing(task, reader.pass_number, lost, {})
            census.missing += [replace(each, final=True) for each in found]
        if why_not := failures[0].reason if is_broken else _why_left_out(rows, gaps):
            census.failures[task.name] = f"left out, because {why_not}"
            census.tasks_set_aside += bool(rows)
            continue
        if failures:
            census.failures[task.name] = f"not fully judged, because {failures[0].reason}"
        _count_task(census, task, rows, gaps)
        orders = reader.plan.orders
        last_attempts = {(row.draw, row.arm): row for row in every_row if row.arm in orders}
        census.unrepaired += sum(
            row.accepted and row.visible_passed == 0 and row.attempt < orders[row.arm].repairs
            for row in part.within(last_attempts.values())
        )
    return census


def _count_task(census: Census, task: PlannedTask, rows: list[AttemptRow], gaps: list[Gap]) -> None:
    if rows or gaps:
        census.tasks.append(task)
        census.last_draw = max(census.last_draw, *(each[-1].draw for each in (rows, gaps) if each))
    if any(row.attempt for row in rows):
        census.repaired.add(task.name)
    unfinished = [
        *(row.draw for row in rows if row.verdict is None),
        *(gap.draw for gap in gaps if gap.leaves_it_unfinished),
        *([] if census.first_unfinished_draw is None else [census.first_unfinished_draw]),
    ]
    census.first_unfinished_draw = min(unfinished, default=None)


def _why_left_out(rows: list[AttemptRow], gaps: list[Gap]) -> str | None:
    """Scoring such a task would count the failed requests against that arm, and for the others."""
    have_one = {row.arm for row in rows}
    for gap in gaps:
        if gap.refusal and gap.arm not in have_one:
            return f"arm {gap.arm} has no draw: {gap.refusal.reason}"
        if gap.refusal and gap.leaves_it_unfinished:
            return f"draw {gap.draw} of arm {gap.arm} lacks its repair: {gap.refusal.reason}"
    return None


def _missing(
    task: PlannedTask, pass_number: int, gaps: list[Gap], unasked: dict[str, str]
) -> list[Missing]:
    groups: defaultdict[tuple[str, int, str, bool], list[list[int]]] = defaultdict(list)
    for gap in gaps:
        reason = gap.refusal.reason if gap.refusal else unasked.get(gap.arm, "not drawn yet")
        ranges = groups[gap.arm, gap.attempt, reason, gap.ends_the_draw]
        if ranges and ranges[-1][1] == gap.draw - 1:
            ranges[-1][1] = gap.draw
        else:
            ranges.append([gap.draw, gap.draw])
    return [
        Missing(
            task_id=task.name,
            arm=arm,
            pass_number=pass_number,
            attempt=attempt,
            draws=[(first, last) for first, last in ranges],
            count=sum(last - first + 1 for first, last in ranges),
            reason=reason,
            final=final,
        )
        for (arm, attempt, reason, final), ranges in groups.items()
    ]
