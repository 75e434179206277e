"""A report from a run folder, or from a part of its pool."""

import dataclasses
from collections.abc import Sequence

from ksweep._errors import InputError
from ksweep.analysis.figures import arm_figures, covered_tasks, selector_figures
from ksweep.analysis.grouping import Groups
from ksweep.analysis.pass_at_k import curve
from ksweep.analysis.pool import Pool, PoolBuilder
from ksweep.analysis.portfolios import portfolio_figures
from ksweep.analysis.results import Report
from ksweep.analysis.scoring import offered_by
from ksweep.report.census import Census, Part, take_census
from ksweep.report.notes import notes_on
from ksweep.report.spending import with_spending
from ksweep.report.task_notes import notes_on_tasks
from ksweep.selectors.catalogue import Selector
from ksweep.store.plan import PlannedTask
from ksweep.store.reader import Reader
from ksweep.tasks.verdicts import VERDICTS


def assemble(
    reader: Reader, selectors: Sequence[Selector], part: Part, pass_number: int | None
) -> Report:
    """Without a `pass_number`: the first pass's figures, and a summary of every pass."""
    if pass_number is not None or reader.plan.passes == 1:
        return _of_one_pass(reader.of_pass(pass_number or 1), selectors, part)
    numbers = range(1, reader.plan.passes + 1)
    reports = [_of_one_pass(reader.of_pass(number), selectors, part) for number in numbers]
    return dataclasses.replace(
        reports[0],
        complete=all(report.complete for report in reports),
        missing=[each for report in reports for each in report.missing],
        passes=reports,
    )


def _of_one_pass(reader: Reader, selectors: Sequence[Selector], part: Part) -> Report:
    roles = _chosen_arms(reader.plan.arms, part.arms)
    census = take_census(reader, part)
    cutoff = census.first_unfinished_draw
    finished = Part(part.arms, part.draws if cutoff is None else cutoff, part.attempts)
    pooled: list[tuple[PlannedTask, Pool]] = []
    for task in census.tasks:
        if rows := finished.within(reader.attempts(task)):
            builder = PoolBuilder(roles, Groups(task.tolerance, reader.output))
            pooled.append((task, builder.add(rows).pool()))
    pools = [pool for _, pool in pooled]
    available = set().union(*(offered_by(pool, t.kind, t.has_visible) for t, pool in pooled))
    results, reasons = selector_figures(selectors, pools, available)
    arms, unknown, notes = with_spending(arm_figures(roles, pools), reader, part, census.attempts)
    reasons |= unknown
    portfolios = {
        name: portfolio_figures(members, [*roles], pools)
        for name, members in reader.plan.portfolios.items()
    }
    for name in (name for name in portfolios if portfolios[name] is None):
        reasons[f"portfolios.{name}"] = "one of its arms has too few finished draws here"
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
        pass_number=reader.pass_number,
        tasks=len(pools),
        tasks_without_samples=settings["tasks_chosen"] - len(census.tasks) - census.tasks_set_aside,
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
        portfolios=portfolios,
        passes=[],
        missing=census.missing,
        failed_imports=dict(sorted(census.failed_imports.items(), key=lambda i: (-i[1], i[0]))),
        failed_references={
            task.name: task.reference_failure
            for task in reader.plan.tasks
            if task.reference_failure
        },
        failures=census.failures,
        reasons=reasons,
        notes=[
            *notes_on_tasks(pooled, settings),
            *notes_on(pooled, roles, census.repaired),
            *_notes_on_part(part, census, len(pools)),
            *notes,
        ],
        settings=settings,
    )


def _notes_on_part(part: Part, census: Census, pooled_tasks: int) -> list[str]:
    notes = []
    if part.draws is not None and part.draws > census.last_draw + 1:
        notes.append(f"--draws is {part.draws}, but no draw is numbered above {census.last_draw}.")
    if 0 < pooled_tasks < len(census.tasks):
        notes.append(
            f"Tasks left out for having no finished draw: {len(census.tasks) - pooled_tasks}."
        )
    if census.unrepaired:
        notes.append(
            f"{census.unrepaired:,} draws fail a visible case under these limits and have no "
            "repair, because they passed it under the limits that they were drawn with."
        )
    return notes


def _chosen_arms(roles: dict[str, str], names: Sequence[str] | None) -> dict[str, str]:
    for name in names or ():
        if name not in roles:
            raise InputError(f"--arms: the run has no arm {name}. Choose from {', '.join(roles)}.")
    return {arm: role for arm, role in roles.items() if not names or arm in names}
