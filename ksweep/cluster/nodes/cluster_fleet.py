"""Executors on every usable node of a cluster, as nodes come and go."""

import logging
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from ksweep._errors import KsweepError
from ksweep.cluster import background_calls
from ksweep.cluster.any_actor import first_line
from ksweep.cluster.executor_handle import Executor
from ksweep.cluster.fleet import Fleet, Node, cores_by_actor
from ksweep.cluster.nodes.inspection import NodeChecker, NodeRejected, Profile, RuntimeMismatch
from ksweep.cluster.nodes.monitor import NodeInfo, NodeMonitor

_HEAD_SILENCE_SECONDS = 25  # After a minute, Ray would end this process without a word from us.
_ALONE_SECONDS = 1800  # Without any node.
_SETTLING_SECONDS = 3  # Until Ray's count of free cores knows of our last executor.
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 5, 300
_SANDBOX_MEGABYTES = 64  # Beside its candidate's.

_log = logging.getLogger("ksweep")


@dataclass
class _Member:
    """How far a node is on its way to having executors."""

    check: Future[Profile] | None = None
    profile: Profile | None = None  # Once it has passed its check.
    starting: list[Future[Executor]] = field(default_factory=list)
    due: float = 0.0  # Nothing is tried on it before this.


class ClusterFleet(Fleet):
    """Checks each node that it sees, and fills its free cores with executors."""

    def __init__(
        self,
        checker: NodeChecker,
        checks: Mapping[str, Future[Profile]],
        workers: int | None,
        held_cores: Mapping[str, int],
    ) -> None:
        """`held_cores` names the driver's node, with the cores that Ray gave to its caller."""
        super().__init__()
        self._checker = checker
        self._workers = workers
        self._held_cores = held_cores
        self._members = defaultdict(_Member, {n: _Member(check) for n, check in checks.items()})
        self._monitor = NodeMonitor()
        self._seen_at = self._head_silent_for = self._alone_for = 0.0

    def wait(self, generators: Sequence[Any]) -> list[Any]:
        for node_id, member in self._members.items():
            for started in [each for each in member.starting if each.done()]:
                member.starting.remove(started)
                if error := started.exception():
                    why = f"an executor could not be started on it ({first_line(error)})."
                    self._reject(node_id, NodeRejected(why))
                else:
                    self.executors.append(started.result())
        seen_at, alive = self._monitor.latest
        self._head_silent_for += self._step_seconds
        if seen_at > self._seen_at:
            self._seen_at, self._head_silent_for = seen_at, 0.0
            for node_id, node in self.nodes.items():
                if node_id not in alive and node.state != "gone":
                    node.state = "gone"
                    _log.warning("Node %s has left the cluster.", node.name)
            for node_id, info in alive.items():
                self._update(node_id, info)
        self._give_up_if_stranded()
        return super().wait(generators)

    def lose(self, executor: Executor, reason: str, is_nodes_fault: bool) -> None:
        node, member = self.nodes[executor.node_id], self._members[executor.node_id]
        was = node.state
        super().lose(executor, reason, is_nodes_fault)
        if was == "gone":
            node.state = was
        elif was != "lost":
            _log.warning(
                "Node %s lost an executor (%s). Its work is sent again.", node.name, reason
            )
        member.due = max(member.due, time.monotonic() + _pause(node.losses_in_a_row))
        if is_nodes_fault:
            member.profile = None  # It is checked again, and rebuilds an image that was removed.

    def close(self) -> None:
        """The driver may live on in this Ray, so the actors are ended and their cores freed."""
        if self._head_silent_for > _HEAD_SILENCE_SECONDS:
            return
        for member in self._members.values():
            while member.starting:
                member.starting.pop().add_done_callback(_end_if_started)
        ending = [each for each in self.executors if not each.is_closed]
        super().close()
        for executor in ending:
            executor.is_closed = True
            executor.end()

    def _update(self, node_id: str, info: NodeInfo) -> None:
        node = self.nodes.setdefault(node_id, Node(info.name, info.address))
        member = self._members[node_id]
        if self._seen_at < member.due:
            return
        if member.profile is None and member.check is None:
            member.check = self._checker.check(node_id)
        if member.check and member.check.done():
            check, member.check = member.check, None
            try:
                member.profile = check.result()
                self._admit(node, member.profile)
            except NodeRejected as why:
                self._reject(node_id, why)
        if member.profile and not member.starting:
            self._fill(node_id, info, member.profile)

    def _admit(self, node: Node, profile: Profile) -> None:
        if not node.losses and (remarks := self._checker.remarks_on(profile)):
            _log.warning(
                "Node %s is used, though its %s. That can change a timing or a last digit.",
                *(node.name, remarks),
            )
            node.detail = f"its {remarks}"
        node.state = "starting"

    def _reject(self, node_id: str, why: NodeRejected) -> None:
        node, member = self.nodes[node_id], self._members[node_id]
        if node.detail != str(why):
            _log.warning("Node %s is left out: %s", node.name, why)
        node.state, node.detail = "refused", str(why)
        node.losses_in_a_row += 1
        is_final = isinstance(why, RuntimeMismatch)
        pause = float("inf") if is_final else _pause(node.losses_in_a_row + 2)
        member.profile, member.due = None, time.monotonic() + pause

    def _fill(self, node_id: str, info: NodeInfo, profile: Profile) -> None:
        """Also takes the cores that others give back."""
        member, ours, free = self._members[node_id], self.sandboxes_on(node_id), info.free_cores
        # More than fit could be killed for memory that is not theirs.
        fitting = info.memory / ((self._checker.needs.memory + _SANDBOX_MEGABYTES) << 20)
        # The caller's cores need no reserving. With none free, it may be holding them all.
        held = 0
        if not ours and node_id in self._held_cores:
            held = max(self._held_cores[node_id], not free)
        by_default = int(min(ours + free + held, info.cores, len(profile.cores), max(fitting, 1)))
        more = (self._workers or by_default) - ours
        if not ours and not free and not held:
            self.nodes[node_id].state = "busy"
        is_settling = any(not e.has_answered for e in self.executors if e.node_id == node_id)
        if more > 0 and (free or held) and not is_settling:
            member.due = time.monotonic() + _SETTLING_SECONDS
            free = min(free, max(more - held, 0))
            for cores in cores_by_actor(more, profile.cores):
                reserved = min(len(cores), free)
                free -= reserved
                backend, variables = profile.choice.backend, profile.variables
                start = partial(Executor, node_id, backend, cores, reserved, variables)
                member.starting.append(background_calls.start(start))

    def _give_up_if_stranded(self) -> None:
        stored = "All verdicts so far are stored."
        if self._head_silent_for > _HEAD_SILENCE_SECONDS:
            raise KsweepError(
                f"the cluster's head has not answered for {_HEAD_SILENCE_SECONDS} s. {stored} "
                "Start it again, then run the same command."
            )
        if self.executors or any(node.state == "starting" for node in self.nodes.values()):
            self._alone_for = 0.0
            return
        if self._alone_for <= _FIRST_PAUSE_SECONDS < self._alone_for + self._step_seconds:
            _log.warning("No node can take work. The sweep waits; `ksweep status` says why.")
        self._alone_for += self._step_seconds
        if self._alone_for > _ALONE_SECONDS:
            raise KsweepError(
                f"no node has taken work for {_ALONE_SECONDS // 60} minutes. {stored} "
                "Add one with `ksweep node`, then run the same command."
            )


def _end_if_started(start: Future[Executor]) -> None:
    if not start.exception():
        start.result().end()


def _pause(failures_in_a_row: int) -> float:
    if failures_in_a_row < 3:
        return 0.0
    return float(min(_FIRST_PAUSE_SECONDS << failures_in_a_row - 3, _LONGEST_PAUSE_SECONDS))
