"""The passes on one side of a comparison, and the checks that they are repeats of one thing."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from ksweep._errors import InputError
from ksweep.analysis.noise import Metric
from ksweep.analysis.pool import Pool
from ksweep.analysis.scoring import why_not
from ksweep.executor.jobs import digest
from ksweep.report.census import Part
from ksweep.report.changes import differences
from ksweep.report.survey import Survey, take_survey
from ksweep.store.reader import Reader

_LIMITS = ("timeout", "memory", "restricted", "visible")
_CHANCE_OVERLAP = 0.01  # Seeds are hashed, so a few may meet.


@dataclass(frozen=True)
class Pass:
    name: str
    survey: Survey
    pools: dict[str, Pool]  # By task: those on which the metric can be computed.

    @property
    def settings(self) -> dict[str, Any]:
        """All that is meant to be the same in a repeat. Recorded arms are named by their files."""
        plan, recipes = self.survey.reader.plan, self.survey.recipes
        settings = {name: plan.settings.get(name) for name in _LIMITS}
        for arm in (arm for arm in self.survey.roles if arm in recipes):
            prompts = [self.survey.reader.prompts(each.task).get(arm) for each in self.survey.tasks]
            order = plan.orders[arm]
            own = {**recipes[arm], "draws": order.draws, "repairs": order.repairs}
            own["prompts"] = {
                each.task.name: digest(prompt).hex()[:8]
                for each, prompt in zip(self.survey.tasks, prompts, strict=True)
            }
            settings |= {f"arm {arm}'s {name}": own[name] for name in own if name != "seed"}
        return settings


def passes_of(name: str, reader: Reader, arms: Sequence[str], metric: Metric) -> list[Pass]:
    passes = []
    for number in range(1, reader.plan.passes + 1):
        label = f"{name} (pass {number})" if reader.plan.passes > 1 else name
        try:
            survey = take_survey(reader.of_pass(number), Part(arms))
        except InputError as error:
            raise InputError(f"{name}: {error}") from None
        if not survey.tasks:
            raise InputError(f"{label} has no draw that is finished on every task. Let it run on.")
        pools = {pool.name: pool for pool in survey.pools if metric.selector or pool.passed.size}
        if metric.selector and (reason := why_not(metric.selector, survey.available)):
            raise InputError(
                f"{label}: {metric.name} is not computed, as {reason}. Choose another."
            )
        if not pools:
            raise InputError(f"{label} has no program, and so no pass@k. Give --selector direct.")
        if not metric.selector and (least := min(p.passed.size for p in pools.values())) < metric.k:
            raise InputError(f"{label} has a task with {least} programs. Give --k {least} or less.")
        passes.append(Pass(label, survey, pools))
    return passes


def differing_settings(a: Pass, b: Pass) -> list[str]:
    ours, theirs = a.settings, b.settings
    for name in (name for name in ours.keys() & theirs.keys() if name.endswith("'s prompts")):
        if all(theirs[name].get(task, prompt) == prompt for task, prompt in ours[name].items()):
            del ours[name], theirs[name]
    return [
        f"{name} differ" if name.endswith("'s prompts") else f"{name} is {old} and {new}"
        for name, old, new in differences(ours, theirs)
    ]


def share_seeds(a: Pass, b: Pass) -> bool:
    for arm in a.survey.roles.keys() & b.survey.roles.keys():
        ours, theirs = (each.survey.spending.logs[arm].seeds for each in (a, b))
        pairs = [(ours[task], theirs[task]) for task in ours.keys() & theirs.keys()]
        shared = sum(len(np.intersect1d(*pair)) for pair in pairs)
        is_one_file = a.survey.reader.plan is b.survey.reader.plan and arm not in a.survey.recipes
        if not is_one_file and shared > _CHANCE_OVERLAP * sum(min(map(len, p)) for p in pairs):
            return True
    return False


def hold_the_same_samples(a: Pass, b: Pass) -> bool:
    """Recorded samples need not say their seeds. Equal texts throughout tell the same."""
    if a.survey.recipes or b.survey.recipes:
        return False
    theirs = {each.task.name: each.task for each in b.survey.tasks}
    return all(
        a.survey.reader.text_digests(each.task, a.survey.roles)
        == b.survey.reader.text_digests(theirs[each.task.name], b.survey.roles)
        for each in a.survey.tasks
        if each.task.name in theirs
    )


def shared_seeds(a: Pass, b: Pass) -> InputError:
    return InputError(
        f"{a.name} and {b.name} share seeds, so they would agree more than repeats do and hide "
        "the noise. Draw one of them into a new folder with another --seed, or use --passes."
    )


def check_repeats(passes: Sequence[Pass]) -> None:
    for a, b in combinations(passes, 2):
        if share_seeds(a, b):
            raise shared_seeds(a, b)
        if hold_the_same_samples(a, b):
            raise InputError(
                f"{a.name} and {b.name} hold the same samples, as passes that share seeds do, so "
                "they show no noise. Name only one of them."
            )
    for other in passes[1:]:
        if found := differing_settings(passes[0], other):
            raise InputError(
                f"{passes[0].name} and {other.name} are not repeats of one sweep: "
                f"{'; '.join(found)}. Put them on different sides."
            )
