"""The executors of a sweep, by node. This fleet is one machine's; a cluster's builds on it."""

import logging
import socket
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import ray

from ksweep._errors import KsweepError
from ksweep.cluster.executor_handle import Executor, close_all
from ksweep.cluster.protocols import Delivery, Loss
from ksweep.executor.backends.base import Backend
from ksweep.executor.backends.detection import usable_cores
from ksweep.store.status import NodeStatus, Rate

# An actor costs about 100 MB and a second to start; its one Python thread can feed this many.
_SANDBOXES_PER_ACTOR = 8
_MOST_LOSSES_IN_A_ROW = 3
_WAIT_SECONDS = 0.25
_LONGEST_STEP_SECONDS = 1.0  # Any longer, and it was we who were held up.

_log = logging.getLogger("ksweep")


@dataclass
class Node:
    """What one node has done for this command."""

    name: str
    address: str
    state: str = "starting"
    detail: str | None = None
    executed: int = 0
    losses: int = 0
    losses_in_a_row: int = 0
    rate: Rate = field(default_factory=Rate)


def cores_by_actor(sandboxes: int, usable: Sequence[int]) -> list[list[int | None]]:
    """Pinning makes forks and calls cheaper, but is fair only where we use every core."""
    cores: list[int | None] = [*usable] if sandboxes == len(usable) else [None] * sandboxes
    actors = -(-sandboxes // _SANDBOXES_PER_ACTOR)
    return [cores[number::actors] for number in range(actors)]


class Fleet:
    """Waits on the executors, and keeps each node's counts."""

    _is_surely_placed = False  # Or an executor that has not answered may never do so.

    def __init__(self) -> None:
        self.executors: list[Executor] = []
        self.nodes: dict[str, Node] = {}  # By Ray's id.
        self._ready: set[Any] = set()
        self._woke_at, self._step_seconds = time.monotonic(), 0.0

    def wait(self, generators: Sequence[Any]) -> list[Any]:
        """Waits briefly for any actor to answer. Returns the generators, which are all due."""
        calls = [each.call for each in self.executors] + [c for g in generators for c in g.calls]
        if calls:
            ray.wait(calls, timeout=_WAIT_SECONDS)
            self._ready = set(ray.wait(calls, num_returns=len(calls), timeout=0)[0])
        else:
            time.sleep(_WAIT_SECONDS)
        before, self._woke_at = self._woke_at, time.monotonic()
        self._step_seconds = min(self._woke_at - before, _LONGEST_STEP_SECONDS)
        return [*generators]

    def receive(self, executor: Executor) -> Delivery | Loss | None:
        """What the last wait brought from this executor, if anything."""
        if executor.call not in self._ready:
            return executor.note_silence(self._step_seconds)
        answer = executor.receive()
        if isinstance(answer, Delivery) and answer.finished:
            node = self.nodes[executor.node_id]
            node.executed += len(answer.finished)
            node.state, node.losses_in_a_row = "working", 0
        return answer

    def lose(self, executor: Executor, reason: str, is_nodes_fault: bool) -> None:
        self.executors.remove(executor)
        executor.end()
        node = self.nodes[executor.node_id]
        node.losses += 1
        node.losses_in_a_row += is_nodes_fault
        node.state, node.detail = "lost", f"an executor was lost: {reason}"

    def sandboxes_on(self, node_id: str) -> int:
        return sum(len(each.cores) for each in self.executors if each.node_id == node_id)

    def statuses(self) -> list[NodeStatus]:
        return [
            NodeStatus(
                name=node.name,
                address=node.address,
                state=node.state,
                sandboxes=self.sandboxes_on(node_id),
                executed=node.executed,
                rate=node.rate.at(node.executed),
                losses=node.losses,
                detail=node.detail,
            )
            for node_id, node in self.nodes.items()
        ]

    def close(self) -> None:
        """Safe to repeat."""
        still_open = [each for each in self.executors if not each.is_closed]
        close_all([each for each in still_open if each.has_answered or self._is_surely_placed])


class LocalFleet(Fleet):
    """Executors on this machine. A lost one is replaced at once."""

    _is_surely_placed = True

    def __init__(self, backend: Backend, workers: int) -> None:
        super().__init__()
        self._backend = backend
        self._node_id = ray.get_runtime_context().get_node_id()
        self.nodes[self._node_id] = Node(socket.gethostname(), "127.0.0.1")
        for cores in cores_by_actor(workers, usable_cores()):
            self._add(cores)

    def lose(self, executor: Executor, reason: str, is_nodes_fault: bool) -> None:
        most_losses = _MOST_LOSSES_IN_A_ROW * len(self.executors)
        super().lose(executor, reason, is_nodes_fault)
        if self.nodes[self._node_id].losses_in_a_row >= most_losses:
            raise KsweepError(
                f"the executors keep failing ({reason}). All verdicts so far are stored. "
                "Run `ksweep doctor`, then the same command again."
            )
        _log.warning("An executor was lost (%s). Its work goes to a new one.", reason)
        self._add(executor.cores)

    def _add(self, cores: Sequence[int | None]) -> None:
        # No core is reserved: a lost actor's may not have been given back yet.
        self.executors.append(Executor(self._node_id, self._backend, cores, reserved=0))
