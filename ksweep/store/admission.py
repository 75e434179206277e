"""Adding checked samples and a plan to a run, all at once or not at all."""

import logging
import sqlite3
from collections.abc import Sequence
from importlib import resources
from typing import Any

from ksweep._errors import InputError
from ksweep.executor.jobs import Grading, digest
from ksweep.executor.runner.wire import pack
from ksweep.store.intake import Intake, decode, name_attempt
from ksweep.store.plan import Plan, PlannedTask, load_plan, save_plan
from ksweep.tasks.task import Task

_ADD_ATTEMPT = """
INSERT OR IGNORE INTO attempts VALUES (?, ?, ?, ?, (SELECT id FROM texts WHERE digest = ?), ?)
"""
_KEY = "(task, draw, arm, attempt) = (?, ?, ?, ?)"
_STORED = f"SELECT digest, facts FROM attempts JOIN texts ON texts.id = text WHERE {_KEY}"
_log = logging.getLogger("ksweep")


def admit(
    connection: sqlite3.Connection,
    intake: Intake,
    tasks: Sequence[tuple[Task, Grading]],
    settings: dict[str, Any],
) -> Plan:
    previous = load_plan(connection)
    if not connection.execute("SELECT 1 FROM sqlite_master").fetchall():
        schema = (resources.files(__package__) / "schema.sql").read_text()
        connection.executescript(f"BEGIN; {schema} COMMIT;")
    connection.execute("BEGIN IMMEDIATE")
    with connection:
        planned = [_plan_task(connection, task, grading) for task, grading in tasks]
        earlier = previous.arms if previous else {}
        # Only a command that names every arm can be said to give their order.
        arms = intake.arms if earlier.keys() <= intake.arms.keys() else earlier | intake.arms
        _add_samples(connection, intake, planned)
        plan = Plan(planned, arms, settings)
        save_plan(connection, plan)
    if previous:
        _say_what_changed(connection, previous, plan, intake.count)
    return plan


def _id_of(connection: sqlite3.Connection, table: str, **columns: object) -> int:
    """The row with the first column's value, added if it is not there."""
    names, values = list(columns), list(columns.values())
    marks = ", ".join("?" * len(names))
    connection.execute(
        f"INSERT OR IGNORE INTO {table} ({', '.join(names)}) VALUES ({marks})", values
    )
    [[row_id]] = connection.execute(f"SELECT id FROM {table} WHERE {names[0]} = ?", values[:1])
    return int(row_id)


def _plan_task(connection: sqlite3.Connection, task: Task, grading: Grading) -> PlannedTask:
    definition = pack(vars(task))
    return PlannedTask(
        name=task.task_id,
        kind=task.kind,
        has_visible=bool(task.visible),
        tolerance=task.tolerance,
        shared_process=task.shared_process,
        task=_id_of(connection, "tasks", name=task.task_id),
        definition=_id_of(connection, "definitions", digest=digest(definition), body=definition),
        grading=_id_of(connection, "gradings", digest=grading.key),
    )


def _add_samples(connection: sqlite3.Connection, intake: Intake, tasks: list[PlannedTask]) -> None:
    for arm, role in connection.execute("SELECT name, role FROM arms").fetchall():
        if intake.arms.get(arm, role) != role:
            raise InputError(
                f"the run folder already holds arm {arm} with role {role}. "
                "Give the new samples another arm, or choose another --out."
            )
    task_ids = {task.name: task.task for task in tasks}
    arm_ids = {
        arm: _id_of(connection, "arms", name=arm, role=intake.arms[arm]) for arm in intake.arms
    }
    connection.executemany(
        "INSERT OR IGNORE INTO texts (digest, form, body) VALUES (?, ?, ?)", intake.texts()
    )
    for task, draw, arm, attempt, text, facts, place in intake.samples():
        key = (task_ids[task], draw, arm_ids[arm], attempt)
        if connection.execute(_ADD_ATTEMPT, (*key, text, facts)).rowcount:
            continue
        [(stored_text, stored_facts)] = connection.execute(_STORED, key).fetchall()
        if facts not in (None, stored_facts):
            connection.execute(f"UPDATE attempts SET facts = ? WHERE {_KEY}", (facts, *key))
        if stored_text != text:
            raise InputError(
                f"{decode(place)}: the run folder holds other text for "
                f"{name_attempt(task, arm, draw, attempt)}. "
                "Give the new samples another arm, or choose another --out."
            )


def _say_what_changed(
    connection: sqlite3.Connection, previous: Plan, plan: Plan, given: int
) -> None:
    before = {task.name: task.grading for task in previous.tasks}
    changed = sum(before.get(task.name, task.grading) != task.grading for task in plan.tasks)
    if changed:
        _log.warning(
            "The cases, limits or runtime of %d tasks differ from the last run's, "
            "so its verdicts are not reused for them.",
            changed,
        )
    count = "SELECT count(*) FROM attempts WHERE task = ?"
    stored = sum(connection.execute(count, [task.task]).fetchall()[0][0] for task in plan.tasks)
    if stored > given:
        _log.warning(
            "The run folder holds %d attempts that these files do not. They stay in the sweep; "
            "choose another --out to leave them out.",
            stored - given,
        )
