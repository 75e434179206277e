"""What a run was asked to do: its tasks, its arms and its settings."""

import json
import sqlite3
from dataclasses import dataclass
from typing import Any, NamedTuple


class PlannedTask(NamedTuple):
    name: str
    kind: str
    has_visible: bool
    tolerance: float | None
    shared_process: bool
    task: int
    definition: int
    grading: int


@dataclass(frozen=True)
class Plan:
    tasks: list[PlannedTask]
    arms: dict[str, str]  # Name: role, in pool order.
    settings: dict[str, Any]


def load_plan(connection: sqlite3.Connection) -> Plan | None:
    if not connection.execute("SELECT 1 FROM sqlite_master WHERE name = 'plans'").fetchall():
        return None
    rows = connection.execute("SELECT body FROM plans ORDER BY id DESC LIMIT 1").fetchall()
    if not rows:
        return None
    body = json.loads(rows[0][0])
    return Plan([PlannedTask(**task) for task in body["tasks"]], body["arms"], body["settings"])


def save_plan(connection: sqlite3.Connection, plan: Plan) -> None:
    previous = load_plan(connection)
    if previous != plan or list(previous.arms) != list(plan.arms):
        tasks = [task._asdict() for task in plan.tasks]
        body = json.dumps({"tasks": tasks, "arms": plan.arms, "settings": plan.settings})
        connection.execute("INSERT INTO plans (body) VALUES (?)", [body])
