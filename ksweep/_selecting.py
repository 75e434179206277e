"""The public function for deployment: choosing among candidates with no hidden answer at all."""

import logging
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from ksweep._api import Flags, hooks_with, refuse_unknown
from ksweep._errors import InputError
from ksweep._results import Location
from ksweep.cluster.definition import Sweep
from ksweep.cluster.progress import Progress
from ksweep.report.choice import Choice
from ksweep.settings.options import check_whole, sweep_from
from ksweep.store.folder import read_manifest
from ksweep.store.reader import open_run

if TYPE_CHECKING:
    from ksweep.report.choosing import Rule

USUAL_SELECTOR = "majority"

_WAITING = ("first_passing", "consensus_", "agreement")  # These abstain while evidence is lacking.

_log = logging.getLogger("ksweep")


def select(
    source: Location | None = None,
    *,
    selector: str = USUAL_SELECTOR,
    support: int = 1,
    stop_early: bool = False,
    on_progress: Callable[[Progress], None] | None = None,
    **flags: Unpack[Flags],
) -> list[Choice]:
    """The chosen program or output of each task. No hidden expected value is read.

    `source` is a sweep file, or a run folder to choose from as it is. A pick with less than
    `support` is an abstention. With `stop_early`, a task gets no more draws once there is a pick.
    """
    from ksweep.report.choosing import Rule
    from ksweep.report.picking import selector_named

    refuse_unknown(flags, Flags)
    check_whole("--support", support)
    rule = Rule(selector_named(selector), support)
    if not rule.selector.deployable:
        raise InputError(
            f"{rule.selector.key} looks at hidden verdicts. Choose another --selector."
        )
    if source is not None and Path(source).is_dir():
        if stop_early or any(value is not None for value in flags.values()):
            raise InputError(
                f"{source} is a run, and is taken as it is. Drop the flags of a sweep."
            )
        return _choices(Path(source), rule)
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="ksweep-select-")))
        sweep = sweep_from(
            None if source is None else Path(source), flags, usual_out=scratch / "run"
        )
        _check(sweep, rule, stop_early, keeps_nothing=sweep.out.parent == scratch)
        _run_blind(sweep, rule, stop_early, on_progress)
        return _choices(sweep.out, rule)


def _check(sweep: Sweep, rule: "Rule", stop_early: bool, keeps_nothing: bool) -> None:
    stored = (read_manifest(sweep.out) or {}).get("settings")
    commits_at_once = rule.least_support == 1 and not rule.selector.key.startswith(_WAITING)
    problems = {
        f"{sweep.out} holds a graded run. Give another --out, or choose from it as it is with "
        f"`ksweep select {sweep.out}`.": stored and not stored.get("blind"),
        "replies are paid for, so they are kept. Name a folder with --out.": keeps_nothing
        and sweep.asked_arms,
        "--visible N takes hidden answers, and `select` reads none. Drop it.": type(sweep.visible)
        is int,
        "--passes measures noise, and `select` gives one answer. Drop it.": sweep.passes > 1,
        "--stop-early needs an arm that draws programs from a model. Drop it.": stop_early
        and not sweep.live_arms,
        f"{rule.selector.key} would commit on the first draw. With --stop-early, give --support 2 "
        "or more, or a selector such as consensus_3.": stop_early and commits_at_once,
        "a judge is asked only after the last draw. Drop --stop-early.": stop_early
        and rule.selector.key == "judge",
    }
    for problem in filter(problems.get, problems):
        raise InputError(problem)


def _run_blind(
    sweep: Sweep, rule: "Rule", stop_early: bool, on_progress: Callable[[Progress], None] | None
) -> None:
    from ksweep.cluster.sweep import run_sweep

    def without_verdicts(progress: Progress) -> None:
        latest[:] = [progress]
        if on_progress:
            on_progress(replace(progress, verdicts={}, selectors={}))

    latest: list[Progress] = []
    hooks = replace(
        hooks_with(without_verdicts), has_committed=rule.has_committed if stop_early else None
    )
    run_sweep(replace(sweep, is_blind=True), hooks)
    if sum(latest[0].verdicts.values()) < latest[0].total or latest[0].rows_left:
        _log.warning(
            "Some draws are missing, or could not be run. The choices are made without them."
        )


def _choices(folder: Path, rule: "Rule") -> list[Choice]:
    with open_run(folder) as reader:
        return [rule.choice(reader, task) for task in reader.plan.tasks]
