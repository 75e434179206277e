"""Which stored attempts belong to a plan. The folder may hold more, from earlier commands."""

import sqlite3

from ksweep.store.plan import Plan


def in_scope(connection: sqlite3.Connection, plan: Plan, role: str | None = None) -> str:
    """A condition on a row of `attempts`, for all of the plan's passes."""
    cases = []
    for arm, name, pass_number in connection.execute("SELECT id, name, pass FROM arms").fetchall():
        if name in plan.arms and role in (None, plan.arms[name]) and pass_number <= plan.passes:
            order = plan.orders.get(name)
            limits = f"draw < {order.draws:d} AND attempt <= {order.repairs:d}" if order else "1"
            cases.append(f"WHEN {arm:d} THEN {limits}")
    return f"CASE arm {' '.join(cases)} ELSE 0 END" if cases else "0"
