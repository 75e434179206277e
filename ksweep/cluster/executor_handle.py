"""The driver's handle on one executor actor."""

import time
from collections.abc import Mapping, Sequence
from typing import Any

import ray
import ray.exceptions

from ksweep.cluster.any_actor import end_in_background, first_line, on_node
from ksweep.cluster.executor_actor import CLOSE_SECONDS, ExecutorActor
from ksweep.cluster.extracting import Page
from ksweep.cluster.held_jobs import HeldJobs
from ksweep.cluster.protocols import Delivery, Loss
from ksweep.executor.backends.base import Backend, SandboxError
from ksweep.executor.jobs import Grading
from ksweep.executor.sent_gradings import SentGradings
from ksweep.store.writing.job_batch import Jobs

_WAIT_SECONDS = 0.2
_START_SECONDS = 120
_SILENCE_SECONDS = 10  # A working executor answers five times a second.
_SLOWEST_BYTES_PER_SECOND = 2 << 20
_SLOWEST_EXTRACTED_BYTES_PER_SECOND = 100 << 10
_WINDOW_SECONDS = 0.8  # Of work: enough that no sandbox waits between two calls.
_LEAST_WINDOW, _MOST_WINDOW = 16, 1024  # Jobs per sandbox.
_MOST_JOB_BYTES = 32 << 20
_KEPT_TASK_BYTES, _TASK_BYTES_PER_CALL = 256 << 20, 16 << 20
_TASK_BYTES_PER_SANDBOX = 32 << 20  # Of the tasks of the jobs that it holds.


class Executor:
    """Keeps a bounded window of jobs with one actor, sized by how fast they come back."""

    def __init__(
        self,
        node_id: str,
        backend: Backend,
        cores: Sequence[int | None],
        reserved: int,
        variables: dict[str, str] | None = None,
    ) -> None:
        """`variables` need a runtime environment, which only Ray's own nodes can set up."""
        self.node_id = node_id
        self.cores = cores
        self.wait_seconds = _WAIT_SECONDS  # The longest that a call waits for an outcome.
        self._held = HeldJobs()
        self.page: Page | None = None
        self.has_answered = self.is_closed = False
        placed: Any = ray.remote(ExecutorActor).options(
            num_cpus=reserved,
            scheduling_strategy=on_node(node_id),
            runtime_env={"env_vars": variables} if variables else None,
        )
        self._actor: Any = placed.remote(backend, cores)
        self._sent = SentGradings(_KEPT_TASK_BYTES)
        self._rate = 0.0
        self._is_stalled = self._was_idle = False
        self._deadline_seconds: float = _START_SECONDS
        self._silent_for = 0.0
        self._asked_at = time.monotonic()
        # No job waits for an actor that may never be placed.
        self.call: Any = self._actor.exchange.remote({}, b"", 0)

    @property
    def held(self) -> Jobs:
        return self._held.jobs

    def window(self) -> int:
        sandboxes = len(self.cores)
        window = min(self._rate * _WINDOW_SECONDS, _MOST_WINDOW * sandboxes)
        return int(max(window, _LEAST_WINDOW * sandboxes))

    def room(self) -> int:
        is_full = len(self.held) > len(self.cores) and self.held.size() > _MOST_JOB_BYTES
        return 0 if is_full or self._is_stalled else max(self.window() - len(self.held), 0)

    def fitting(self, jobs: Jobs, gradings: Mapping[bytes, Grading]) -> int:
        """How many of the first of these it can take, with their tasks."""
        wanted = jobs.gradings
        if all(key in self._sent for key in wanted):
            return len(jobs)
        in_use, sandboxes, sending = self._tasks_in_use(), len(self.cores), 0
        held_bytes = sum(gradings[key].size for key in in_use)
        for key in (key for key in wanted if key not in in_use):
            is_full = len(in_use) > sandboxes and held_bytes > _TASK_BYTES_PER_SANDBOX * sandboxes
            if is_full or sending > _TASK_BYTES_PER_CALL:
                return wanted[key]
            in_use.add(key)
            held_bytes += gradings[key].size
            sending += 0 if key in self._sent else gradings[key].size
        return len(jobs)

    def send(
        self, jobs: Jobs, gradings: Mapping[bytes, Grading], page: Page | None, waits: bool
    ) -> None:
        self._was_idle = not self.held
        self._held.add(jobs)
        needed = {key: gradings[key] for key in jobs.gradings}
        is_sent = all(key in self._sent for key in needed)
        new, forget = ({}, []) if is_sent else self._sent.admit(needed, keep=self._tasks_in_use())
        self.page, packed, wait = page, jobs.packed(), self.wait_seconds if waits else 0
        size = len(packed) + sum(grading.size for grading in new.values())
        self._deadline_seconds = _SILENCE_SECONDS + size / _SLOWEST_BYTES_PER_SECOND
        self._deadline_seconds += page.size / _SLOWEST_EXTRACTED_BYTES_PER_SECOND if page else 0
        self._silent_for = 0.0
        self.call = self._actor.exchange.remote(new, packed, wait, forget, page)

    def note_silence(self, seconds: float) -> Loss | None:
        """Ray takes a minute to notice a node that has gone quiet, so we keep our own deadline."""
        self._silent_for += seconds
        if self._silent_for > self._deadline_seconds:
            return Loss(f"it did not answer for {self._deadline_seconds:.0f} s")
        return None

    def receive(self) -> Delivery | Loss:
        try:
            # A large answer is fetched only now, from a node that may have just gone.
            answer = ray.get(self.call, timeout=self._deadline_seconds)
        except SandboxError as error:
            return Loss(first_line(error), sandboxes_failed=True)
        except ray.exceptions.RayActorError:
            return Loss("its process or its node died, or cannot be reached")
        except ray.exceptions.RayError as error:
            return Loss(first_line(error))
        delivery = self._held.deliver(answer)
        outcomes, again, _ = delivery
        now = time.monotonic()
        elapsed, self._asked_at = now - self._asked_at, now
        if outcomes and self._was_idle and not self.held:
            # The rest of the time it waited for us. A driver that is behind needs larger batches.
            elapsed = answer.seconds
        # A moving average over about half a second.
        self._rate = (self._rate * 0.5 + len(outcomes)) / (0.5 + elapsed)
        self.has_answered, self.page = True, None
        self._is_stalled = bool(self.held) and not outcomes and (self._is_stalled or bool(again))
        return delivery

    def begin_closing(self) -> Any:
        self.is_closed = True
        return self._actor.close.remote()

    def end(self) -> None:
        end_in_background(self._actor)

    def _tasks_in_use(self) -> set[bytes]:
        return {*self.held.gradings}


def close_all(executors: Sequence[Executor]) -> None:
    """Gives their sandboxes time to end. The actors themselves end with the driver."""
    closing = [each.begin_closing() for each in executors]
    if closing:
        ray.wait(closing, num_returns=len(closing), timeout=CLOSE_SECONDS + 1, fetch_local=False)
