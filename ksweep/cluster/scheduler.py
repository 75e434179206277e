"""Keeps the generators and the executors fed until every draw has an outcome."""

import logging
import os
import time
from collections import deque
from collections.abc import Iterable, Mapping

import ray

from ksweep._errors import InputError, KsweepError
from ksweep.cluster.aggregator import Aggregator
from ksweep.cluster.executor import Executor, ExecutorLost
from ksweep.cluster.generator import Generator
from ksweep.cluster.stopping import signals_deferred
from ksweep.executor.backend import Backend
from ksweep.executor.jobs import Job
from ksweep.generation.access import Access
from ksweep.generation.messages import Halt, Reply

# An actor costs about 100 MB and a second to start; its one Python thread can feed this many.
_SANDBOXES_AN_ACTOR = 8
_LOSSES_IN_A_ROW = 3
_TICK_SECONDS = 0.25
# Programs that may wait for a sandbox: enough that a few endless ones do not idle a server.
_QUEUED_A_SLOT, _QUEUED_A_SANDBOX = 8, 32

_log = logging.getLogger("ksweep")


def _cores_by_actor(workers: int) -> list[list[int | None]]:
    """Pinning makes forks and calls cheaper, but is fair only where we use every core."""
    usable = sorted(os.sched_getaffinity(0))
    cores: list[int | None] = [*usable] if workers == len(usable) else [None] * workers
    actors = -(-workers // _SANDBOXES_AN_ACTOR)
    return [cores[number::actors] for number in range(actors)]


class Scheduler:
    def __init__(self, aggregator: Aggregator, backend: Backend) -> None:
        self._aggregator = aggregator
        self._backend = backend
        self._again: deque[Job] = deque()
        self._executors: list[Executor] = []
        self._generators: list[Generator] = []
        self._most_queued = 0
        self._losses = 0

    def run(self, workers: int, models: Iterable[Access], environment: Mapping[str, str]) -> None:
        try:
            self._generators = [Generator(access, environment) for access in models]
            self._executors = [Executor(self._backend, cores) for cores in _cores_by_actor(workers)]
            in_flight = sum(generator.model.concurrency for generator in self._generators)
            self._most_queued = _QUEUED_A_SLOT * in_flight + _QUEUED_A_SANDBOX * workers
            for generator in self._generators:
                self._ask(generator)
            for executor in self._executors:
                self._feed(executor)
            while self._has_work():
                self._step()
        finally:
            with signals_deferred():
                self._close_generators()
            for executor in self._executors:
                executor.begin_closing()
            for executor in self._executors:
                executor.end(wait=True)

    def _has_work(self) -> bool:
        holds = (bool(each.held) for group in (self._executors, self._generators) for each in group)
        return bool(self._again) or any(holds) or self._aggregator.has_work()

    def _step(self) -> None:
        before = time.monotonic()
        calls = [each.call for group in (self._executors, self._generators) for each in group]
        ray.wait(calls, timeout=_TICK_SECONDS)
        ready, _ = ray.wait(calls, num_returns=len(calls), timeout=0)
        waited = min(time.monotonic() - before, 2 * _TICK_SECONDS)  # Or we were suspended.
        for generator in [each for each in self._generators if each.call in ready]:
            self._hear(generator)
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

    def _ask(self, generator: Generator) -> None:
        # Execution sets the pace once it falls behind.
        may_begin = self._aggregator.queued < self._most_queued
        generator.send(
            self._aggregator.drawing.take(generator.model.key, generator.room(), may_begin)
        )

    def _hear(self, generator: Generator) -> None:
        with signals_deferred():  # These replies are paid for.
            outcomes, halt = generator.receive()
            self._aggregator.store_answers(outcomes)
        generator.has_replied |= any(isinstance(outcome, Reply) for _, outcome in outcomes)
        if halt is None:
            self._ask(generator)
        else:
            self._halt(generator, halt)

    def _halt(self, generator: Generator, halt: Halt) -> None:
        drawing, model = self._aggregator.drawing, generator.model.key
        self._generators.remove(generator)
        generator.end()
        for slot in generator.held:
            drawing.drop(slot)
        drawing.halt(model, halt.reason)
        if halt.is_setting and not generator.has_replied:
            raise InputError(f"model {model}: {halt.reason}.")
        _log.warning("Model %s stops: %s, and run the same command.", model, halt.reason)

    def _close_generators(self) -> None:
        try:
            for generator in self._generators:
                if generator.held:
                    self._aggregator.store_answers(generator.last_answers().outcomes)
        finally:
            for generator in self._generators:
                generator.end()
            self._aggregator.commit()

    def _collect(self, executor: Executor) -> None:
        delivery = executor.receive()
        for key, outcome in delivery.outcomes:
            self._aggregator.record(executor.held.pop(key), outcome)
            self._losses = 0
        self._again.extend(executor.held.pop(key) for key in delivery.returned)

    def _feed(self, executor: Executor) -> None:
        room = max(executor.room(), 0)
        jobs = [self._again.popleft() for _ in range(min(room, len(self._again)))]
        jobs += self._aggregator.take_jobs(room - len(jobs))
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
