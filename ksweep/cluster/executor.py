"""The executor actor, and the driver's hold on one."""

import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import ray
import ray.exceptions

from ksweep.executor.backend import Backend
from ksweep.executor.jobs import Grading, Job
from ksweep.executor.pool import Delivery, Pool

_WAIT_SECONDS = 0.2
_CLOSE_SECONDS = 10
_SILENCE_SECONDS = 120
_WINDOW_SECONDS = 0.8  # Of work: enough that no sandbox waits between two calls.
_LEAST_WINDOW, _MOST_WINDOW = 16, 1024  # Jobs a sandbox.
_MOST_CHARACTERS = 32 << 20


class ExecutorLost(Exception):
    """The actor died, hung or could not start its sandboxes."""


class ExecutorActor:
    """Owns warm sandboxes. One plain call both takes jobs and returns finished ones."""

    def __init__(self, backend: Backend, cores: Sequence[int | None]) -> None:
        self._pool = Pool(backend, cores)

    def exchange(self, gradings: Mapping[bytes, Grading], jobs: Sequence[Job]) -> Delivery:
        return self._pool.exchange(gradings, jobs, _WAIT_SECONDS)

    def close(self) -> None:
        self._pool.close(_CLOSE_SECONDS)


class Executor:
    """Keeps a bounded window of jobs with one actor, sized by how fast they come back."""

    def __init__(self, backend: Backend, cores: Sequence[int | None]) -> None:
        self.cores = cores
        self.held: dict[bytes, Job] = {}
        self._actor: Any = (
            ray.remote(ExecutorActor).options(num_cpus=len(cores)).remote(backend, cores)
        )
        self._known_gradings: set[bytes] = set()
        self._rate = 0.0
        self._silent_for = 0.0
        self._asked_at = time.monotonic()
        self.call: Any = None

    def room(self) -> int:
        sandboxes = len(self.cores)
        window = min(self._rate * _WINDOW_SECONDS, _MOST_WINDOW * sandboxes)
        if len(self.held) > sandboxes and self._characters() > _MOST_CHARACTERS:
            return 0
        return int(max(window, _LEAST_WINDOW * sandboxes)) - len(self.held)

    def send(self, jobs: Sequence[Job], gradings: Mapping[bytes, Grading]) -> None:
        new = {job.grading for job in jobs} - self._known_gradings
        self._known_gradings |= new
        self.held.update((job.key, job) for job in jobs)
        self._silent_for = 0.0
        self.call = self._actor.exchange.remote({key: gradings[key] for key in new}, jobs)

    def note_silence(self, seconds: float) -> None:
        """Ray is slow to notice a node that has gone quiet, so we keep our own deadline."""
        self._silent_for += seconds
        if self._silent_for > _SILENCE_SECONDS:
            raise ExecutorLost(f"an executor did not answer for {_SILENCE_SECONDS} s")

    def receive(self) -> Delivery:
        try:
            delivery: Delivery = ray.get(self.call)
        except ray.exceptions.RayError as error:
            raise ExecutorLost(str(getattr(error, "cause", None) or error)) from error
        now = time.monotonic()
        elapsed, self._asked_at = now - self._asked_at, now
        # A moving average over about half a second.
        self._rate = (self._rate * 0.5 + len(delivery.outcomes)) / (0.5 + elapsed)
        return delivery

    def begin_closing(self) -> None:
        self.call = self._actor.close.remote()

    def end(self, wait: bool) -> None:
        if wait:
            with suppress(ray.exceptions.RayError):
                ray.get(self.call, timeout=_CLOSE_SECONDS + 5)
        ray.kill(self._actor)

    def _characters(self) -> int:
        return sum(len(job.text) for job in self.held.values())
