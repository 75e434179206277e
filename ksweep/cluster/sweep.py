"""A whole sweep: check everything, store the samples, then draw and judge what is lacking."""

import dataclasses
import logging
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from importlib import metadata
from pathlib import Path
from typing import Any

from ksweep.cluster.aggregator import Aggregator
from ksweep.cluster.asking import Asker
from ksweep.cluster.budget import Budget
from ksweep.cluster.calibration import Calibration, calibrate
from ksweep.cluster.definition import Checked, Sweep, checked
from ksweep.cluster.drawing import Drawing
from ksweep.cluster.heartbeat import Heartbeat
from ksweep.cluster.progress import Progress
from ksweep.cluster.venues import Venue, venue_of
from ksweep.executor.choice import Choice
from ksweep.executor.jobs import Grading, grading_of
from ksweep.executor.matrix import MOST_TIMEOUTS, MatrixWork, matrix_work
from ksweep.generation.access import Access
from ksweep.generation.serving import reachable
from ksweep.store import folder
from ksweep.store.admission import admit, admit_matrices
from ksweep.store.backlog import survey
from ksweep.store.ledger import Ledger
from ksweep.store.plan import Order, Plan, last_prices
from ksweep.store.reader import Reader
from ksweep.store.replies import Replies, spent_by_arm
from ksweep.store.writer import Writer
from ksweep.tasks.files import sha256
from ksweep.tasks.recorded.samples import path_of
from ksweep.tasks.task import Task

_LAST_SCORING_SECONDS = 0.5

_log = logging.getLogger("ksweep")

OnProgress = Callable[[Progress], None] | None


def run_sweep(sweep: Sweep, on_progress: OnProgress) -> None:
    folder.check_writable(sweep.out)
    venue = venue_of(sweep)
    with checked(sweep) as inputs, venue.opened():
        with ExitStack() as stack:
            choice, warm = venue.choose(
                _sandboxes(sweep), sweep.needs.for_tasks(inputs.tasks), stack
            )
            _log.info("Sandbox: %s (%s).", choice.backend.name, choice.isolation)
            calibration = calibrate(sweep, inputs.tasks, choice, warm)
        asked = _plan(sweep, inputs, choice, calibration)
        tasks = [
            (task, grading_of(task, sweep.rules, choice.runtime)) for task in calibration.tasks
        ]
        busy = inputs.backlog.arms_with_work() if sweep.drawing else set()
        models = {arm.model.key: arm.model for arm in sweep.live_arms if arm.name in busy}
        with reachable([*models.values()], sweep.sites) as accesses, folder.sole_writer(sweep.out):
            if folder.read_manifest(sweep.out) is None:
                folder.write_manifest(sweep.out, {})
            with folder.database(sweep.out, create=True) as connection:
                is_whole = sweep.file is not None
                references = calibration.references
                plan = admit(
                    connection, inputs.intake, tasks, references, asked, inputs.recipes, is_whole
                )
                folder.write_manifest(sweep.out, _manifest(sweep, inputs, plan))
                writer = Writer(connection)
                matrices = _matrices(sweep, inputs, inputs.tests, choice)
                plan = admit_matrices(connection, plan, matrices)
                with Heartbeat(sweep.out, writer, on_progress) as heartbeat:
                    aggregator = _aggregator(
                        sweep, inputs, writer, plan, tasks, matrices, heartbeat.note
                    )
                    _work(venue, aggregator, accesses, heartbeat)


def _matrices(
    sweep: Sweep, inputs: Checked, tests: Mapping[str, Sequence[str]], choice: Choice
) -> dict[str, MatrixWork]:
    works = {
        task.task_id: matrix_work(
            task, tests.get(task.task_id, ()), sweep.matrix, sweep.rules, choice.runtime
        )
        for task in inputs.tasks
    }
    return {name: work for name, work in works.items() if work}


def _sandboxes(sweep: Sweep) -> list[str]:
    """The folder's own goes first: with another, everything would be judged again."""
    stored = (folder.read_manifest(sweep.out) or {}).get("settings", {}).get("sandbox")
    return sorted(sweep.sandboxes, key=lambda name: name != stored)


def _plan(sweep: Sweep, inputs: Checked, choice: Choice, calibration: Calibration) -> Plan:
    chosen = inputs.chosen
    visible = {"origin": sweep.visible, "tasks": len(chosen.given_visible_cases)}
    settings = {
        **dataclasses.asdict(sweep.rules),
        "sandbox": choice.backend.name,
        "isolation": choice.isolation,
        "python": choice.python,
        "runtime": choice.runtime,
        "tasks_in_file": len(chosen.in_file),
        "tasks_chosen": len(inputs.tasks),
        "tasks_without_cases": chosen.without_cases,
        "tasks_with_own_limits": sum(bool(task.timeout or task.memory) for task in chosen.tasks),
        "visible": None if sweep.visible is None else visible,
        **calibration.settings,
    }
    if sweep.tests or sweep.matrix.probes:
        limits = {"probe_timeout": sweep.matrix.probe_timeout, "most_timeouts": MOST_TIMEOUTS}
        settings["matrix"] = dataclasses.asdict(sweep.matrix) | limits
    orders = {arm.name: Order.of(arm) for arm in sweep.live_arms}
    failed = inputs.intake.failed_requests
    return Plan(
        [], inputs.roles, settings, orders, sweep.passes, sweep.portfolios, failed, sweep.study
    )


def _manifest(sweep: Sweep, inputs: Checked, plan: Plan) -> dict[str, Any]:
    def described(path: Path) -> dict[str, str | None]:
        return {"path": str(path), "sha256": inputs.hashes.get(path) or sha256(path)}

    return {
        "settings": plan.settings,
        "subset": {"only": list(sweep.only), "stride": sweep.stride, "limit": sweep.limit},
        "inputs": {
            "tasks": described(sweep.tasks),
            "samples": [described(path_of(each)) for each in sweep.recorded],
            "tests": sweep.tests and described(sweep.tests),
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
    writer: Writer,
    plan: Plan,
    tasks: Sequence[tuple[Task, Grading]],
    matrices: Mapping[str, MatrixWork],
    on_progress: Callable[[Progress], None],
) -> Aggregator:
    connection, ledger = writer.connection, Ledger(writer, plan)
    if done := ledger.verdicts.total():
        _log.info("Resuming: %s of %s attempts have a verdict.", f"{done:,}", f"{ledger.total:,}")
    budget = Budget(sweep.caps)
    if sweep.live_arms:
        prices = last_prices(connection)
        for arm, tokens in spent_by_arm(connection).items():
            budget.spend(*tokens, prices.get(arm))
    replies = Replies(writer, plan)
    planned = {task.name: task for task in plan.tasks}
    backlog = survey(connection, inputs.tasks, planned, sweep.live_arms, plan.passes)
    drawing = Drawing(Asker(inputs.recipes, inputs.tasks, replies), replies, backlog, budget)
    gradings = {name: work.grading for name, work in matrices.items()}
    return Aggregator(ledger, Reader(connection, plan), tasks, gradings, drawing, on_progress)


def _work(
    venue: Venue, aggregator: Aggregator, accesses: Mapping[str, Access], heartbeat: Heartbeat
) -> None:
    aggregator.drawing.use_only(accesses)
    aggregator.commit()
    aggregator.publish(0)
    if aggregator.has_work():
        users_environment = dict(os.environ)
        with venue.fleet() as fleet:
            from ksweep.cluster.scheduler import Scheduler  # Ray is imported under our settings.

            heartbeat.watch_nodes = fleet.statuses
            Scheduler(aggregator, fleet).run(accesses.values(), users_environment)
    aggregator.commit()
    aggregator.publish(_LAST_SCORING_SECONDS)
