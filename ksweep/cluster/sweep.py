"""A whole sweep: check everything, store the samples, then draw and judge what is lacking."""

import dataclasses
import logging
import os
import sqlite3
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from importlib import metadata
from pathlib import Path
from typing import Any

from ksweep._version import __version__
from ksweep.cluster.aggregator import Aggregator
from ksweep.cluster.asking import Asker
from ksweep.cluster.budget import Budget
from ksweep.cluster.calibration import Calibration, calibrate
from ksweep.cluster.definition import Checked, Sweep, checked
from ksweep.cluster.drawing import Drawing
from ksweep.cluster.local import private_ray
from ksweep.cluster.progress import Progress
from ksweep.executor.choice import Choice, Needs, choose
from ksweep.executor.jobs import Grading, grading_of
from ksweep.executor.runtime import runner_digest
from ksweep.generation.access import Access
from ksweep.generation.serving import reachable
from ksweep.store import folder
from ksweep.store.admission import admit
from ksweep.store.backlog import survey
from ksweep.store.ledger import Ledger
from ksweep.store.plan import Order, Plan, last_prices
from ksweep.store.reader import Reader
from ksweep.store.replies import Replies, spent_by_arm
from ksweep.tasks.files import sha256
from ksweep.tasks.task import Task

_LAST_SCORING_SECONDS = 0.5

_log = logging.getLogger("ksweep")

OnProgress = Callable[[Progress], None] | None


def run_sweep(sweep: Sweep, on_progress: OnProgress) -> None:
    folder.check_writable(sweep.out)
    with checked(sweep) as inputs:
        with ExitStack() as stack:
            choice, warm = choose(sweep.sandboxes, sweep.needs.for_tasks(inputs.tasks), stack)
            _log.info("Sandbox: %s (%s).", choice.backend.name, choice.isolation)
            runtime = _runtime(choice, sweep.needs)
            calibration = calibrate(sweep, inputs.tasks, choice, warm, runtime)
        asked = _plan(sweep, inputs, choice, runtime, calibration)
        tasks = [(task, grading_of(task, sweep.rules, runtime)) for task in calibration.tasks]
        busy = inputs.backlog.arms_with_work() if sweep.drawing else set()
        models = {arm.model.key: arm.model for arm in sweep.live_arms if arm.name in busy}
        with reachable([*models.values()]) as accesses, folder.sole_writer(sweep.out):
            if folder.read_manifest(sweep.out) is None:
                folder.write_manifest(sweep.out, {})
            with folder.database(sweep.out, create=True) as connection:
                is_whole = sweep.file is not None
                references = calibration.references
                plan = admit(
                    connection, inputs.intake, tasks, references, asked, inputs.recipes, is_whole
                )
                folder.write_manifest(sweep.out, _manifest(sweep, inputs, plan))
                aggregator = _aggregator(sweep, inputs, connection, plan, tasks, on_progress)
                _work(sweep, choice, aggregator, accesses)


def _plan(
    sweep: Sweep, inputs: Checked, choice: Choice, runtime: object, calibration: Calibration
) -> Plan:
    chosen = inputs.chosen
    visible = {"origin": sweep.visible, "tasks": len(chosen.given_visible_cases)}
    settings = {
        **dataclasses.asdict(sweep.rules),
        "sandbox": choice.backend.name,
        "isolation": choice.isolation,
        "python": choice.python,
        "runtime": runtime,
        "tasks_in_file": len(chosen.in_file),
        "tasks_chosen": len(inputs.tasks),
        "tasks_without_cases": chosen.without_cases,
        "tasks_with_own_limits": sum(bool(task.timeout or task.memory) for task in chosen.tasks),
        "visible": None if sweep.visible is None else visible,
        **calibration.settings,
    }
    orders = {arm.name: Order.of(arm) for arm in sweep.live_arms}
    failed = inputs.intake.failed_requests
    return Plan(
        [], inputs.roles, settings, orders, sweep.passes, sweep.portfolios, failed, sweep.study
    )


def _runtime(choice: Choice, needs: Needs) -> dict[str, Any]:
    return {
        "ksweep": __version__,
        "runner": runner_digest(),
        "sandbox": choice.backend.name,
        "preload": sorted(needs.preload),
        **choice.backend.identity,
    }


def _manifest(sweep: Sweep, inputs: Checked, plan: Plan) -> dict[str, Any]:
    def described(path: Path) -> dict[str, str | None]:
        return {"path": str(path), "sha256": sha256(path)}

    samples = [each if isinstance(each, Path) else each.path for each in sweep.recorded]
    return {
        "settings": plan.settings,
        "subset": {"only": list(sweep.only), "stride": sweep.stride, "limit": sweep.limit},
        "inputs": {
            "tasks": described(sweep.tasks),
            "samples": [*map(described, samples)],
            "sweep_file": sweep.file and described(sweep.file),
        },
        "passes": plan.passes,
        "live_arms": {
            arm.name: {
                "draws": arm.draws,
                "repairs": arm.repairs,
                **inputs.recipes.settings_of(arm),
            }
            for arm in sweep.live_arms
        },
        "versions": {
            name: metadata.version(name) for name in ("ray", "docker", "msgpack", "numpy")
        },
    }


def _aggregator(
    sweep: Sweep,
    inputs: Checked,
    connection: sqlite3.Connection,
    plan: Plan,
    tasks: Sequence[tuple[Task, Grading]],
    on_progress: OnProgress,
) -> Aggregator:
    ledger = Ledger(connection, plan)
    if done := ledger.total - ledger.unjudged_at_start:
        _log.info("Resuming: %s of %s attempts have a verdict.", f"{done:,}", f"{ledger.total:,}")
    budget = Budget(sweep.caps)
    if sweep.live_arms:
        prices = last_prices(connection)
        for arm, tokens in spent_by_arm(connection).items():
            budget.spend(*tokens, prices.get(arm))
    replies = Replies(connection, plan, ledger)
    planned = {task.name: task for task in plan.tasks}
    backlog = survey(connection, inputs.tasks, planned, sweep.live_arms, plan.passes)
    drawing = Drawing(Asker(inputs.recipes, inputs.tasks, replies), replies, backlog, budget)
    return Aggregator(ledger, Reader(connection, plan), tasks, drawing, on_progress)


def _work(
    sweep: Sweep, choice: Choice, aggregator: Aggregator, accesses: Mapping[str, Access]
) -> None:
    aggregator.drawing.use_only(accesses)
    aggregator.commit()
    aggregator.publish(0)
    if aggregator.has_work():
        workers = sweep.usable_workers
        users_environment = dict(os.environ)
        with private_ray(workers):
            from ksweep.cluster.scheduler import Scheduler  # Ray is imported under our settings.

            Scheduler(aggregator, choice.backend).run(workers, accesses.values(), users_environment)
    aggregator.commit()
    aggregator.publish(_LAST_SCORING_SECONDS)
