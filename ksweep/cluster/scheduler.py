"""Keeps the executors fed until every job has an outcome."""

import logging
import os
import time
from collections import deque
from collections.abc import Iterator
from itertools import islice

import ray

from ksweep._errors import KsweepError
from ksweep.cluster.aggregator import Aggregator
from ksweep.cluster.executor import Executor, ExecutorLost
from ksweep.executor.backend import Backend
from ksweep.executor.jobs import Job

# An actor costs about 100 MB and a second to start; its one Python thread can feed this many.
_SANDBOXES_AN_ACTOR = 8
_LOSSES_IN_A_ROW = 3
_TICK_SECONDS = 0.25

_log = logging.getLogger("ksweep")


def _cores_by_actor(workers: int) -> list[list[int | None]]:
    """Pinning makes forks and calls cheaper, but is fair only where we use every core."""
    usable = sorted(os.sched_getaffinity(0))
    cores: list[int | None] = [*usable] if workers == len(usable) else [None] * workers
    actors = -(-workers // _SANDBOXES_AN_ACTOR)
    return [cores[number::actors] for number in range(actors)]


class Scheduler:
    def __init__(self, aggregator: Aggregator, jobs: Iterator[Job], backend: Backend) -> None:
        self._aggregator = aggregator
        self._fresh = jobs
        self._backend = backend
        self._again: deque[Job] = deque()
        self._executors: list[Executor] = []
        self._losses = 0

    def run(self, workers: int) -> None:
        try:
            self._executors = [Executor(self._backend, cores) for cores in _cores_by_actor(workers)]
            for executor in self._executors:
                self._feed(executor)
            while self._again or any(executor.held for executor in self._executors):
                self._step()
        finally:
            self._aggregator.commit()
            for executor in self._executors:
                executor.begin_closing()
            for executor in self._executors:
                executor.end(wait=True)

    def _step(self) -> None:
        before = time.monotonic()
        calls = [executor.call for executor in self._executors]
        ray.wait(calls, timeout=_TICK_SECONDS)
        ready, _ = ray.wait(calls, num_returns=len(calls), timeout=0)
        waited = min(time.monotonic() - before, 2 * _TICK_SECONDS)  # Or we were suspended.
        for position, executor in enumerate(self._executors):
            try:
                if executor.call in ready:
                    self._collect(executor)
                    self._feed(executor)
                else:
                    executor.note_silence(waited)
            except ExecutorLost as loss:
                self._replace(position, loss)
        self._aggregator.tick()

    def _collect(self, executor: Executor) -> None:
        delivery = executor.receive()
        for key, outcome in delivery.outcomes:
            self._aggregator.record(executor.held.pop(key), outcome)
            self._losses = 0
        self._again.extend(executor.held.pop(key) for key in delivery.returned)

    def _feed(self, executor: Executor) -> None:
        room = max(executor.room(), 0)
        jobs = [self._again.popleft() for _ in range(min(room, len(self._again)))]
        jobs += islice(self._fresh, room - len(jobs))
        executor.send(jobs, self._aggregator.gradings)

    def _replace(self, position: int, loss: ExecutorLost) -> None:
        lost = self._executors.pop(position)
        lost.end(wait=False)
        self._again.extend(lost.held.values())
        self._losses += 1
        reason = str(loss).strip().split("\n")[0]
        if self._losses >= _LOSSES_IN_A_ROW * (len(self._executors) + 1):
            raise KsweepError(
                f"the executors keep failing ({reason}). All verdicts so far are stored. "
                "Run `ksweep doctor`, then the same command again."
            )
        _log.warning("An executor was lost (%s). Its work goes to a new one.", reason)
        self._executors.insert(position, Executor(self._backend, lost.cores))
        self._feed(self._executors[position])
