"""The generator actor, which is one replica of a model, and the driver's handle on one."""

import os
import sys
import time
from collections.abc import Hashable, Sequence
from concurrent.futures import Future
from typing import Any, Generic

import ray
import ray.exceptions

from ksweep.cluster import background_calls
from ksweep.cluster.any_actor import end_in_background, first_line, on_node
from ksweep.cluster.bootstrap import devices, reaper
from ksweep.generation.messages import Refusal, Reply, Request
from ksweep.generation.replica import Launch, Report, RunningReplica
from ksweep.generation.request_queue import Key
from ksweep.generation.servers.failure import ReplicaFailure

_WAIT_SECONDS, _BUSY_WAIT_SECONDS = 0.1, 1.0
_LAST_CALL_SECONDS, _CLOSE_SECONDS = 3, 15
_START_SECONDS = 120
_SILENCE_SECONDS = 20  # Twice an executor's: a server takes minutes to load again.
_LONGEST_STEP_SECONDS = 1.0  # Any longer, and it was we who were held up.


class GeneratorActor:
    """One plain call both takes requests and returns the answered ones."""

    def start(self, launch: Launch, path: list[str]) -> Report[Hashable]:
        """Not the constructor, whose arguments the cluster's head would keep: they hold keys."""
        model = launch.access.model
        if model.generator:
            sys.path += [folder for folder in path if folder not in sys.path]
        given = ray.get_runtime_context().get_accelerator_ids().get("GPU", [])
        environment = devices.for_replica(
            os.environ, launch.variables, None if model.gpus is None else given
        )
        # Either is short enough for a socket's path.
        scratch = os.getenv(reaper.MARK, "/tmp")
        if launch.command:  # Its watchdog ends it. The reaper would kill both without a warning.
            environment.pop(reaper.MARK, None)
        self._replica: RunningReplica[Hashable] = RunningReplica(launch, environment, scratch)
        return Report()

    def exchange(
        self, requests: Sequence[tuple[Hashable, Request]], wait: float
    ) -> Report[Hashable]:
        return self._replica.exchange(requests, wait)

    def close(self) -> None:
        self._replica.close()


class Generator(Generic[Key]):
    """One start of one replica. `send` and `receive` take turns."""

    def __init__(self, node_id: str, launch: Launch) -> None:
        model = launch.access.model
        self.call: Any = None
        self.has_answered = False
        self.leniency = launch.leniency
        placed = ray.remote(GeneratorActor).options(
            num_cpus=0, num_gpus=model.gpus or 0, scheduling_strategy=on_node(node_id)
        )
        self._made: Future[Any] = background_calls.start(placed.remote)
        self._launch = launch
        self._actor: Any = None
        self._deadline_seconds: float = _START_SECONDS
        self._silent_for, self._looked_at = 0.0, time.monotonic()
        self._when_loading = self._when_ready = float(_SILENCE_SECONDS)
        # An engine may hold the interpreter's lock, and the driver's own node is never cut off.
        if model.generator or node_id == this_node():
            self._when_loading += model.serve_timeout
            self._when_ready += model.request_timeout * launch.leniency

    @property
    def is_idle(self) -> bool:
        return self._actor is not None and self.call is None

    def send(self, requests: Sequence[tuple[Key, Request]], is_busy: bool) -> None:
        """A call ends with the first answer. Until then, a busy replica needs no new request."""
        wait = _BUSY_WAIT_SECONDS if is_busy else _WAIT_SECONDS
        self.call = self._actor.exchange.remote(requests, wait)

    def receive(self, is_finished: bool) -> Report[Key] | None:
        """`is_finished` says whether its call is."""
        before, self._looked_at = self._looked_at, time.monotonic()
        try:
            if self._actor is None and self._made.done():
                self._actor = self._made.result()
                self.call = self._actor.start.remote(self._launch, sys.path)
            if not is_finished:
                return self._note_silence(min(self._looked_at - before, _LONGEST_STEP_SECONDS))
            call, self.call = self.call, None
            report: Report[Key] = ray.get(call, timeout=_LAST_CALL_SECONDS)
        except ray.exceptions.RayError as error:
            return Report(failure=_explained(error))
        self.has_answered, self._silent_for = True, 0.0
        self._deadline_seconds = self._when_ready if report.is_ready else self._when_loading
        return report

    def last_calls(self) -> list[Any]:
        """For what has arrived by now, when the sweep is being stopped."""
        call, self.call = self.call, None
        return [*filter(None, [call]), self._actor.exchange.remote([], 0)]

    def begin_closing(self) -> Any:
        return self._actor.close.remote()

    def end(self) -> None:
        def kill(made: Future[Any]) -> None:
            if not made.exception():
                end_in_background(made.result())

        self._made.add_done_callback(kill)

    def _note_silence(self, seconds: float) -> Report[Key] | None:
        """Ray takes a minute to notice a node that has gone quiet, so we keep our own deadline."""
        self._silent_for += seconds
        if self._silent_for <= self._deadline_seconds:
            return None
        problem, hangs = f"it did not answer for {self._deadline_seconds:.0f} s", self.has_answered
        return Report(failure=ReplicaFailure(problem, "Check its node", hangs=hangs, is_lost=True))


def this_node() -> str:
    return str(ray.get_runtime_context().get_node_id())


def finished(calls: Sequence[Any], seconds: float = 0) -> set[Any]:
    """Those that have, once any has or the time is up."""
    if not calls:
        time.sleep(seconds)
        return set()
    if seconds:
        ray.wait([*calls], timeout=seconds)
    return set(ray.wait([*calls], num_returns=len(calls), timeout=0)[0])


def last_outcomes(generators: Sequence[Generator[Key]]) -> list[tuple[Key, Reply | Refusal]]:
    outcomes: list[tuple[Key, Reply | Refusal]] = []
    calls = [call for each in generators for call in each.last_calls()]
    for call in ray.wait(calls, num_returns=len(calls), timeout=_LAST_CALL_SECONDS)[0]:
        try:
            outcomes += ray.get(call, timeout=_LAST_CALL_SECONDS).outcomes
        except ray.exceptions.RayError:
            continue
    return outcomes


def close_all(generators: Sequence[Generator[Any]], has_servers: bool) -> None:
    """Gives their servers time to end."""
    closing = [each.begin_closing() for each in generators if each.has_answered and has_servers]
    if closing:
        ray.wait(closing, num_returns=len(closing), timeout=_CLOSE_SECONDS, fetch_local=False)
    for each in generators:
        each.end()


def _explained(error: Exception) -> ReplicaFailure:
    if getattr(error, "actor_init_failed", False):
        problem = f"its actor could not start ({str(error).strip().splitlines()[-1][:200]})"
        return ReplicaFailure(problem, "Install the same ksweep on every node")
    if isinstance(error, ray.exceptions.RayTaskError):
        return ReplicaFailure(f"it failed ({first_line(error)})")
    problem = "its process or its node died, or cannot be reached"
    return ReplicaFailure(problem, "Check the model and its memory", is_lost=True)
