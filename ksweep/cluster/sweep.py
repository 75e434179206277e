"""A whole sweep: check everything, store the samples, then judge what has no verdict."""

import dataclasses
import logging
import os
import sqlite3
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib import metadata
from itertools import chain
from pathlib import Path
from typing import Any

from ksweep._errors import InputError
from ksweep._version import __version__
from ksweep.cluster.aggregator import Aggregator
from ksweep.cluster.local import private_ray
from ksweep.cluster.progress import Progress
from ksweep.executor.choice import Choice, Needs, choose
from ksweep.executor.jobs import Grading, Rules, grading_of
from ksweep.executor.runtime import runner_digest
from ksweep.store import folder
from ksweep.store.admission import admit
from ksweep.store.intake import staged
from ksweep.store.ledger import Ledger
from ksweep.store.plan import Plan
from ksweep.store.reader import Reader
from ksweep.tasks.files import sha256
from ksweep.tasks.reading import read_tasks, select
from ksweep.tasks.samples import read_samples
from ksweep.tasks.task import Task

_LAST_SCORING_SECONDS = 0.5

_log = logging.getLogger("ksweep")


@dataclass(frozen=True)
class Sweep:
    tasks: Path
    samples: Sequence[Path]
    out: Path
    rules: Rules
    needs: Needs
    sandboxes: Sequence[str]  # To try, in order.
    workers: int | None = None
    only: Sequence[str] = ()
    stride: int = 1
    limit: int | None = None


def run_sweep(sweep: Sweep, on_progress: Callable[[Progress], None] | None) -> None:
    all_tasks = read_tasks(sweep.tasks)
    chosen = select(all_tasks, sweep.only, sweep.stride, sweep.limit)
    folder.check_writable(sweep.out)
    with staged(
        read_samples(sweep.samples, all_tasks, {task.task_id for task in chosen})
    ) as intake:
        if not intake.count:
            raise InputError(
                "none of the chosen tasks has a sample. Check --only, --stride and --limit."
            )
        memory = max(task.memory or sweep.rules.memory for task in chosen)
        choice = choose(sweep.sandboxes, dataclasses.replace(sweep.needs, memory=memory))
        _log.info("Sandbox: %s (%s).", choice.backend.name, choice.isolation)
        runtime = _runtime(choice, sweep.needs)
        tasks = [(task, grading_of(task, sweep.rules, runtime)) for task in chosen]
        settings = {
            **dataclasses.asdict(sweep.rules),
            "sandbox": choice.backend.name,
            "isolation": choice.isolation,
            "python": choice.python,
            "runtime": runtime,
            "tasks_in_file": len(all_tasks),
            "tasks_chosen": len(chosen),
        }
        with folder.sole_writer(sweep.out):
            if folder.read_manifest(sweep.out) is None:
                folder.write_manifest(sweep.out, {})
            with folder.database(sweep.out, create=True) as connection:
                plan = admit(connection, intake, tasks, settings)
                folder.write_manifest(sweep.out, _manifest(sweep, plan))
                _judge(sweep, choice, connection, plan, tasks, on_progress)


def _runtime(choice: Choice, needs: Needs) -> dict[str, Any]:
    return {
        "ksweep": __version__,
        "runner": runner_digest(),
        "sandbox": choice.backend.name,
        "preload": sorted(needs.preload),
        **choice.backend.identity,
    }


def _manifest(sweep: Sweep, plan: Plan) -> dict[str, Any]:
    def described(path: Path) -> dict[str, str | None]:
        return {"path": str(path), "sha256": sha256(path)}

    return {
        "settings": plan.settings,
        "subset": {"only": list(sweep.only), "stride": sweep.stride, "limit": sweep.limit},
        "inputs": {"tasks": described(sweep.tasks), "samples": [*map(described, sweep.samples)]},
        "versions": {
            name: metadata.version(name) for name in ("ray", "docker", "msgpack", "numpy")
        },
    }


def _judge(
    sweep: Sweep,
    choice: Choice,
    connection: sqlite3.Connection,
    plan: Plan,
    tasks: Sequence[tuple[Task, Grading]],
    on_progress: Callable[[Progress], None] | None,
) -> None:
    ledger = Ledger(connection, plan)
    if done := ledger.total - ledger.unjudged_at_start:
        _log.info("Resuming: %s of %s attempts have a verdict.", f"{done:,}", f"{ledger.total:,}")
    aggregator = Aggregator(ledger, Reader(connection, plan), tasks, on_progress)
    aggregator.publish(0)
    jobs = aggregator.jobs()
    if first := next(jobs, None):
        workers = sweep.workers or len(os.sched_getaffinity(0))
        with private_ray(workers):
            from ksweep.cluster.scheduler import Scheduler  # Ray is imported under our settings.

            Scheduler(aggregator, chain([first], jobs), choice.backend).run(workers)
    aggregator.commit()
    aggregator.publish(_LAST_SCORING_SECONDS)
