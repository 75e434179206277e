"""From the settings for adaptive draws to each arm's rule for stopping."""

import logging
import sqlite3
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Self

from ksweep._errors import InputError
from ksweep._words import several, some
from ksweep.store.folder import has_table
from ksweep.store.plan import EVERY_PASS, Order, Plan, load_plan
from ksweep.store.reading.stops import StopRule, stop_rules
from ksweep.store.writing.staging import Intake
from ksweep.tasks.samples.reading import PAST_MIN_DRAWS
from ksweep.tasks.task import Task

if TYPE_CHECKING:
    from ksweep.sweep.definition import Sweep

KEYS = ("until_passes", "min_draws", "target_error")

_NO_STOP = "min_draws needs until_passes or target_error. Add one, or drop it."
_RECORDED_DRAWS = """
SELECT arms.name, tasks.name, count(*) FROM attempts
JOIN arms ON arms.id = arm JOIN tasks ON tasks.id = task
WHERE pass = ? AND attempt = 0 GROUP BY task, arm
"""
_SHAPED_DRAW = f"""
SELECT 1 FROM attempts JOIN arms ON arms.id = arm
WHERE arms.name = ? AND json_extract(facts, '$.{PAST_MIN_DRAWS}') LIMIT 1
"""

_log = logging.getLogger("ksweep")

Keys = Mapping[str, float]  # Some of `KEYS`.


def keys_in(settings: Mapping[str, object], where: str) -> Keys:
    keys = {name: value for name in KEYS if isinstance(value := settings.get(name), int | float)}
    if keys.keys() >= {"until_passes", "target_error"}:
        raise InputError(f"{where}target_error chooses until_passes. Give only one of the two.")
    return keys


def _overridden(keys: Keys, *others: Keys) -> Keys:
    """Either way of naming the stop replaces both."""
    for other in others:
        names_the_stop = other.keys() - {"min_draws"}
        keys = {**{n: keys[n] for n in keys if n == "min_draws" or not names_the_stop}, **other}
    return keys


@dataclass(frozen=True)
class Stopping:
    """What was asked for."""

    usual: Keys = field(default_factory=dict)
    by_arm: Mapping[str, Keys] = field(default_factory=dict)  # Those with keys of their own.

    @classmethod
    def of(cls, top: Keys, by_arm: Mapping[str, Keys], flags: Keys) -> Self:
        """A flag overrides an arm's key, and that overrides one at the top of the file."""
        own = {arm: _overridden(top, keys, flags) for arm, keys in by_arm.items() if keys}
        return cls(_overridden(top, flags), own)

    def __bool__(self) -> bool:
        return bool(self.usual or self.by_arm)

    def applies_to(self, arm: str) -> bool:
        return bool(self.by_arm.get(arm, self.usual).keys() - {"min_draws"})

    def rules(
        self, roles: Mapping[str, str], draws: Mapping[tuple[str, str], int]
    ) -> dict[str, StopRule]:
        """`draws` are the most that each arm may take of each task. No result plays a part."""
        by_arm = defaultdict(list)
        for (arm, _), count in draws.items():
            by_arm[arm].append(count)
        for arm, keys in self.by_arm.items():
            if roles.get(arm) == "direct":
                raise InputError(
                    f"arm {arm} answers directly, and cannot stop. Remove {some(keys)}."
                )
            if [*keys] == ["min_draws"]:
                raise InputError(f"arm {arm}: {_NO_STOP}")
        programs = [arm for arm, role in roles.items() if role == "program"]
        if not programs:
            raise InputError(
                "only arms of programs stop on their passes, and there is none. Add one."
            )
        if [*self.usual] == ["min_draws"] and not self.by_arm:
            raise InputError(_NO_STOP)
        return {
            arm: _rule(arm, self.by_arm.get(arm, self.usual), by_arm[arm])
            for arm in programs
            if by_arm[arm] and self.applies_to(arm)
        }


def _rule(arm: str, keys: Keys, draws: list[int]) -> StopRule:
    least, target = int(keys.get("min_draws", 0)) or None, keys.get("target_error")
    if target is None:
        passes = int(keys["until_passes"])
    else:
        from ksweep.analysis.stats.stopping import passes_for  # `import ksweep` must stay quick.

        passes = passes_for(target, least, max(draws), len(draws))
        _log.info(
            "Arm %s: until_passes = %d and min_draws = %d add a spread of at most %g points to "
            "pass@k on %s.",
            *(arm, passes, least or passes, 100 * target, several(len(draws), "task")),
        )
    if max(passes, least or 0) >= max(draws):
        _log.warning("Arm %s cannot stop early with %s.", arm, several(max(draws), "draw"))
    return StopRule(passes, least or passes, target)


def rules_for(
    sweep: "Sweep",
    tasks: Sequence[Task],
    roles: Mapping[str, str],
    intake: Intake,
    stored: sqlite3.Connection,
) -> dict[str, StopRule]:
    """`roles` are of the arms that the command names. Without a sweep file, earlier arms stay."""
    last = load_plan(stored) or Plan([], {}, {})
    earlier = last if sweep.file is None else Plan([], {}, {})
    if sweep.stopping:
        draws = _most_draws(sweep, tasks, intake, stored, earlier)
        rules = sweep.stopping.rules({**earlier.arms, **roles}, draws)
    else:
        # Without its rule, a live arm would owe draws that this command cannot ask for.
        rules = {a: r for a, r in stop_rules(earlier.settings).items() if a in earlier.orders}
    # Draws that a rule has already shaped would raise pass@k without it.
    without_a_rule = {*roles, *earlier.arms} - {*rules, *last.orders}
    return rules | {
        arm: rule
        for arm, rule in stop_rules(last.settings).items()
        if arm in without_a_rule and stored.execute(_SHAPED_DRAW, [arm]).fetchone()
    }


def _most_draws(
    sweep: "Sweep", tasks: Sequence[Task], intake: Intake, stored: sqlite3.Connection, earlier: Plan
) -> dict[tuple[str, str], int]:
    """By arm and task."""
    names, draws = {task.task_id for task in tasks}, intake.draw_counts()
    rows = stored.execute(_RECORDED_DRAWS, [EVERY_PASS]) if has_table(stored, "attempts") else ()
    draws |= {(arm, t): max(n, draws.get((arm, t), 0)) for arm, t, n in rows if t in names}
    live = {**earlier.orders, **{arm.name: Order.of(arm) for arm in sweep.live_arms}}
    return draws | {(arm, task): order.draws for arm, order in live.items() for task in names}
