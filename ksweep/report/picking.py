"""One task's pick, for a deployment and for the stage that asks the judge."""

from typing import NamedTuple

import numpy as np

from ksweep.analysis.candidates import Draws
from ksweep.analysis.grouping import Groups
from ksweep.analysis.pool import Pool, PoolBuilder
from ksweep.analysis.scoring import pick_of
from ksweep.selectors.catalogue import Selector, selector_for
from ksweep.selectors.consensus import group_sizes
from ksweep.selectors.evidence import NO_GROUP
from ksweep.store.plan import PlannedTask
from ksweep.store.reader import Reader
from ksweep.tasks.verdicts import AttemptRow


class Picking(NamedTuple):
    """The rows and the texts' ids are the program candidates', aligned with `pool.evidence`."""

    pool: Pool
    rows: list[AttemptRow]
    texts: list[int]


def selector_named(key: str) -> Selector:
    return selector_for(key)


def picking_of(reader: Reader, task: PlannedTask) -> Picking | None:
    """From the task's finished leading draws. None if there is none."""
    if not (finished := reader.finished_draws(task)):
        return None
    records = reader.records(task)
    records = records.where([row.draw <= finished[-1].draw for row in records.rows])
    draws, roles = Draws.of(records.rows), reader.plan.arms
    builder = PoolBuilder(roles, Groups(task.tolerance, reader.output))
    ends = records.at(draws.candidates)
    programs = ends.where([roles[row.arm] != "direct" for row in ends.rows])
    pool = builder.add_draws(records.rows, draws).pool()
    return Picking(pool, [*programs.rows], [*programs.texts])


def choose(selector: Selector, pool: Pool) -> int | None:
    """The one candidate to return, with ties broken by pool order. None: it abstains."""
    return 0 if selector.is_uniform and pool.passed.size else pick_of(selector, pool)


def support(pool: Pool, index: int) -> int:
    """How many candidates have that one's outputs, itself included."""
    group = pool.evidence.group
    return 1 if group[index] == NO_GROUP else int(np.count_nonzero(group == group[index]))


def contenders(pool: Pool, most: int) -> list[int]:
    """The first candidate of each of the `most` largest groups: those that the judge compares."""
    largest = np.argsort(-group_sizes(pool.evidence), kind="stable")[:most]
    return [int(np.argmax(pool.evidence.group == group)) for group in largest]
