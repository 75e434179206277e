"""A report from a run folder, or from a part of its pool."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from ksweep._errors import InputError
from ksweep.analysis.figures import arm_figures, covered_tasks, selector_figures
from ksweep.analysis.grouping import Groups
from ksweep.analysis.pass_at_k import curve
from ksweep.analysis.pool import Pool, PoolBuilder
from ksweep.analysis.results import Report
from ksweep.analysis.scoring import offered_by
from ksweep.report.notes import notes_on
from ksweep.selectors.catalogue import Selector
from ksweep.store.plan import PlannedTask
from ksweep.store.reader import Reader
from ksweep.tasks.verdicts import VERDICTS, AttemptRow


@dataclass(frozen=True)
class Part:
    """Which of the pool to analyse. None: all."""

    arms: Sequence[str] | None = None
    draws: int | None = None
    attempts: int | None = None


@dataclass
class _Census:
    """What a first look at every task shows."""

    tasks: list[PlannedTask] = field(default_factory=list)
    verdicts: Counter[str | None] = field(default_factory=Counter)
    failed_imports: Counter[str] = field(default_factory=Counter)
    failures: dict[str, str] = field(default_factory=dict)
    repaired: set[str] = field(default_factory=set)
    broken_tasks: int = 0
    last_draw: int = 0
    first_unfinished_draw: int | None = None
    complete: bool = True


def assemble(reader: Reader, selectors: Sequence[Selector], part: Part) -> Report:
    roles = _chosen_arms(reader.plan.arms, part.arms)
    census = _take_census(reader, roles, part)
    cutoff = census.first_unfinished_draw
    finished = Part(part.arms, part.draws if cutoff is None else cutoff, part.attempts)
    pooled: list[tuple[PlannedTask, Pool]] = []
    for task in census.tasks:
        if rows := _within(reader.attempts(task), roles, finished):
            builder = PoolBuilder(roles, Groups(task.tolerance, reader.output))
            pooled.append((task, builder.add(rows).pool()))
    pools = [pool for _, pool in pooled]
    available = set().union(*(offered_by(pool, t.kind, t.has_visible) for t, pool in pooled))
    results, reasons = selector_figures(selectors, pools, available)
    arms = arm_figures(roles, pools)
    pass_at_k = curve([(pool.passed.size, int(pool.passed.sum())) for pool in pools])
    first_attempts = curve([(pool.passed.size, pool.first_attempts_passed) for pool in pools])
    nothing = "there is no program candidate" if pools else "no draw is finished on every task"
    if pass_at_k is None:
        reasons |= dict.fromkeys(("pass_at_k", "coverage"), nothing)
    if not census.repaired or first_attempts is None:
        reasons["pass_at_k_first_attempts"] = "there are no repairs" if pass_at_k else nothing
    for arm in (arm for arm in arms if arms[arm].pass_at_k is None):
        reasons[f"arms.{arm}.pass_at_k"] = "the arm has no finished draw here"
    settings = reader.plan.settings
    return Report(
        complete=census.complete,
        tasks=len(pools),
        tasks_without_samples=settings["tasks_chosen"] - len(census.tasks) - census.broken_tasks,
        tasks_without_programs=sum(not pool.passed.size for pool in pools),
        candidates=sum(arm.candidates for arm in arms.values()),
        program_candidates=sum(pool.passed.size for pool in pools),
        attempts=census.verdicts.total(),
        unjudged=census.verdicts[None],
        draws_finished=cutoff,
        verdicts={verdict: census.verdicts[verdict] for verdict in VERDICTS},
        coverage=covered_tasks(pools) / len(pools) if pass_at_k else None,
        pass_at_k=pass_at_k,
        pass_at_k_first_attempts=first_attempts if census.repaired else None,
        selectors=results,
        arms=arms,
        failed_imports=dict(sorted(census.failed_imports.items(), key=lambda i: (-i[1], i[0]))),
        failures=census.failures,
        reasons=reasons,
        notes=notes_on(pooled, roles, census.repaired) + _notes_on_part(part, census, len(pools)),
        settings=settings,
    )


def _notes_on_part(part: Part, census: _Census, pooled_tasks: int) -> list[str]:
    notes = []
    if part.draws is not None and part.draws > census.last_draw + 1:
        notes.append(f"--draws is {part.draws}, but no draw is numbered above {census.last_draw}.")
    if 0 < pooled_tasks < len(census.tasks):
        notes.append(
            f"Tasks left out for having no finished draw: {len(census.tasks) - pooled_tasks}."
        )
    return notes


def _chosen_arms(roles: dict[str, str], names: Sequence[str] | None) -> dict[str, str]:
    for name in names or ():
        if name not in roles:
            raise InputError(f"--arms: the run has no arm {name}. Choose from {', '.join(roles)}.")
    return {arm: role for arm, role in roles.items() if not names or arm in names}


def _within(rows: list[AttemptRow], roles: dict[str, str], part: Part) -> list[AttemptRow]:
    return [
        row
        for row in rows
        if row.arm in roles
        and (part.draws is None or row.draw < part.draws)
        and (part.attempts is None or row.attempt < part.attempts)
    ]


def _take_census(reader: Reader, roles: dict[str, str], part: Part) -> _Census:
    census = _Census()
    for task in reader.plan.tasks:
        every_row = reader.attempts(task)
        census.complete &= all(row.verdict for row in every_row)
        rows = _within(every_row, roles, part)
        census.verdicts.update(row.verdict for row in rows)
        census.failed_imports.update(row.missing_module for row in rows if row.missing_module)
        failures = sorted(reader.failures(task).values(), key=lambda f: (not f.of_task, f.reason))
        if failures and failures[0].of_task:
            census.failures[task.name] = f"left out, because {failures[0].reason}"
            census.broken_tasks += 1
            continue
        if failures:
            census.failures[task.name] = f"not fully judged, because {failures[0].reason}"
        if rows:
            census.tasks.append(task)
            census.last_draw = max(census.last_draw, rows[-1].draw)
        if any(row.attempt for row in rows):
            census.repaired.add(task.name)
        unfinished = [row.draw for row in rows if row.verdict is None][:1]
        if unfinished and census.first_unfinished_draw is not None:
            unfinished.append(census.first_unfinished_draw)
        census.first_unfinished_draw = min(unfinished, default=census.first_unfinished_draw)
    return census
