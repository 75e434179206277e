"""One model's replicas: giving requests to those that are free, and replacing those that fail.

A request is with one replica at a time, and a replica that is given up is never heard again. So
each request has one outcome.
"""

import logging
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, Protocol

from ksweep.cluster.generators.refusals import Refusals
from ksweep.cluster.generators.unassigned import Unassigned
from ksweep.generation.arms import Model
from ksweep.generation.messages import FatalModelError, Refusal, Reply, Request
from ksweep.generation.replica import Report
from ksweep.generation.request_queue import Answers, Key
from ksweep.generation.servers.failure import ReplicaFailure

_PAUSES_SECONDS = (0, 0.5, 2, 4, 8)  # After each loss without a reply. One more is the last.
_MOST_FAILED_STARTS = 3
_STEADY_SECONDS = 60  # A replica that has idled so long has shown that it can stay up.
_WAIT_SECONDS = 0.25

_log = logging.getLogger("ksweep")


@dataclass(eq=False)
class Replica(Generic[Key]):
    """One of a model's replicas, over all its starts."""

    number: int  # From 1.
    share: int  # Of the model's concurrency.
    command: str | None = None
    only_on: str | None = None  # A node's name.
    state: str = "waiting"  # For a node; or starting, ready, failed or stopped.
    generator: Any = None  # While it is starting or ready.
    node_id: str = ""
    node_name: str = ""
    since: float = field(default_factory=time.monotonic)  # When its state last changed.
    due: float = 0.0  # It is not started before this.
    held: dict[Key, None] = field(default_factory=dict)
    unsent: list[Key] = field(default_factory=list)
    has_suspects: bool = False
    replies: int = 0
    losses: int = 0
    losses_in_a_row: int = 0
    failed_starts: list[str] = field(default_factory=list)  # The nodes, since it was last ready.
    failure: ReplicaFailure | None = None  # The latest.

    @property
    def is_steady(self) -> bool:
        return time.monotonic() - self.since > _STEADY_SECONDS

    def become(self, state: str) -> None:
        self.state, self.since = state, time.monotonic()


class Actors(Protocol):
    """What a set of replicas needs of Ray."""

    def start_waiting(self) -> None: ...
    def finished(self, calls: Sequence[Any], seconds: float = 0) -> set[Any]: ...
    def last_outcomes(self, generators: Sequence[Any]) -> list[Any]: ...
    def close_all(self, generators: Sequence[Any], has_servers: bool) -> None: ...


class ReplicaSet(Generic[Key]):
    """Keeps each replica full, with as many requests again waiting in its actor."""

    def __init__(self, model: Model, node_names: Sequence[str], actors: Actors) -> None:
        self.model = model
        self.held: dict[Key, Request] = {}
        names: Sequence[str | None] = node_names or [None] * (model.replicas or 1)
        commands: Sequence[str | None] = model.serve or [None]
        places = [(command, name) for name in names for command in commands]
        share, rest = divmod(model.concurrency, len(places))
        self.replicas: list[Replica[Key]] = [
            Replica(number, max(share + (number <= rest), 1), *place)
            for number, place in enumerate(places, 1)
        ]
        self.failures: Counter[str] = Counter()  # By node.
        self.leniency = 1  # It doubles whenever a replica seems to hang, as it may only be slow.
        self.working_commands: set[str | None] = set()
        self.has_ended = False
        self.printed = ""  # By a server that cannot start. Not in the error, which may be stored.
        self._actors = actors
        self._unassigned: Unassigned[Key] = Unassigned()
        self._refusals: Refusals[Key] = Refusals(len(places) > 1, can_restart=not model.base_urls)
        self._outcomes: list[tuple[Key, Reply | Refusal]] = []
        self._error: FatalModelError | None = None
        self._was_asked = False
        self._had_a_node_at = time.monotonic()

    @property
    def calls(self) -> list[Any]:
        return [r.generator.call for r in self.replicas if r.generator and r.generator.call]

    @property
    def places(self) -> list[tuple[str, float]]:
        """The node and the GPUs of each replica that runs."""
        return [(r.node_id, self.model.gpus or 0) for r in self.in_state("starting", "ready")]

    def in_state(self, *states: str) -> list[Replica[Key]]:
        return [replica for replica in self.replicas if replica.state in states]

    def room(self) -> int:
        """It always takes one, and so knows when it is needed."""
        window = sum(2 * replica.share for replica in self.in_state("ready"))
        return max(max(window, 1) - len(self.held), 0)

    def send(self, requests: Sequence[tuple[Key, Request]]) -> None:
        self.held.update(requests)
        self._was_asked |= bool(requests)
        self._unassigned.add(key for key, _ in requests)
        self._deal()
        self._actors.start_waiting()
        for replica in self.replicas:
            if replica.generator and replica.generator.is_idle:
                unsent = [(key, self.held[key]) for key in replica.unsent]
                replica.generator.send(unsent, len(replica.held) > replica.share)
                replica.unsent = []

    def wait(self) -> None:
        self._actors.finished(self.calls, _WAIT_SECONDS)

    def receive(self) -> Answers[Key]:
        finished = self._actors.finished(self.calls)
        for replica in self.replicas:
            generator = replica.generator
            if generator and (report := generator.receive(generator.call in finished)):
                self._hear(replica, report)
        outcomes = [*self._outcomes, *self._refusals.final]
        self._outcomes, self._refusals.final = [], []
        for key, _ in outcomes:
            del self.held[key]
        self._unassigned.forget(key for key, _ in outcomes)
        return Answers(outcomes, self._error or self._why_stranded())

    def last_answers(self) -> Answers[Key]:
        """What has arrived by now, when the sweep is being stopped."""
        busy = [replica.generator for replica in self.replicas if replica.held]
        return Answers(self._actors.last_outcomes(busy) if busy else [], None)

    def end(self) -> None:
        """Replicas that have done all their work stay up, for whoever asks this model next."""
        if self.held or self._error:
            self.close()

    def close(self) -> None:
        self.has_ended = True
        running = self.in_state("starting", "ready")
        self._actors.close_all([replica.generator for replica in running], bool(self.model.serve))
        for replica in running:
            replica.generator, replica.held = None, {}
            replica.become("stopped")

    def barred_nodes(self, replica: Replica[Key]) -> list[str]:
        """A command that has never worked gets one try on a node: it may take minutes to fail."""
        return [] if replica.command in self.working_commands else replica.failed_starts

    def note_no_node(self, replica: Replica[Key]) -> None:
        """It waits for one, unless its command has failed wherever it was tried."""
        may_work = any(each.command == replica.command for each in self.in_state("starting"))
        if self.barred_nodes(replica) and not may_work:
            self._give_up(replica)

    def _give_up(self, replica: Replica[Key]) -> None:
        replica.become("failed")
        assert replica.failure
        failure, where = replica.failure, self._where(replica)
        reason = f"{where.lstrip()}, {failure.problem}" if where else failure.problem
        alike = [each for each in self.replicas if each.command == replica.command]
        is_untried = replica.command not in self.working_commands
        if is_untried and not self._was_asked and all(each.state == "failed" for each in alike):
            self._error = FatalModelError(f"{reason}. {failure.fix}", is_setting=True)
            self.printed = failure.printed
        elif not is_untried or self._was_asked or any(e.state == "starting" for e in alike):
            _log.warning(
                "Model %s: replica %d%s is given up, as %s.%s",
                *(self.model.key, replica.number, where, failure.problem, failure.printed),
            )
            if len(self.in_state("failed")) == len(self.replicas):
                self._error = FatalModelError(f"it keeps failing: {reason}. {failure.fix}")

    def _deal(self) -> None:
        ready = self.in_state("ready")
        for replica in ready:
            replica.has_suspects &= bool(replica.held)
            if self._unassigned.has_suspects and not replica.held:
                self._give(replica, self._unassigned.take_suspects(2 * replica.share))
                replica.has_suspects = True
        free = [replica for replica in ready if not replica.has_suspects]
        if self._unassigned.has_suspects and len(free) == len(ready):
            free = free[1:]  # It takes them once it has finished the rest.
        self._deal_refused(free)
        for depth in (1, 2):  # Every free slot is filled before a request waits in an actor.
            rooms = sorted(
                ((depth * replica.share - len(replica.held), replica) for replica in free),
                key=lambda pair: (pair[0], -pair[1].replies),
            )
            for turn, (room, replica) in enumerate(rooms):
                fair = len(self._unassigned) // (len(rooms) - turn)
                self._give(replica, self._unassigned.take(min(room, fair)))

    def _deal_refused(self, free: Sequence[Replica[Key]]) -> None:
        refused, self._refusals.for_another = self._refusals.for_another, []
        for key, refuser in refused:
            if others := [replica for replica in free if replica.generator is not refuser]:
                self._give(min(others, key=lambda replica: len(replica.held)), [key])
            elif any(each.generator is not refuser for each in self.in_state("starting", "ready")):
                self._refusals.for_another.append((key, refuser))
            else:
                self._unassigned.add([key])

    def _give(self, replica: Replica[Key], keys: list[Key]) -> None:
        replica.held.update(dict.fromkeys(keys))
        replica.unsent += keys

    def _hear(self, replica: Replica[Key], report: Report[Key]) -> None:
        start, refusals = replica.generator, self._refusals
        for key, outcome in report.outcomes:
            del replica.held[key]
            if isinstance(outcome, Refusal):
                refusals.note_refusal(start, key, outcome)
                continue
            replica.replies += 1
            replica.losses_in_a_row = 0
            refusals.note_reply(start, key)
            self._outcomes.append((key, outcome))
        self._error = self._error or report.error
        if report.failure:
            self._lose(replica, report.failure)
        elif problem := refusals.why_broken(start, 2 * replica.share, not replica.held):
            self._lose(replica, ReplicaFailure(problem))
        elif report.is_ready and replica.state == "starting":
            self._admit(replica)
        elif report.is_ready and not replica.held:
            is_waiting = self._unassigned or refusals.for_another
            if not (is_waiting or any(each.held for each in self.replicas)):
                refusals.believe(start)  # No request is left that could show it to be broken.
            if replica.is_steady:
                replica.losses_in_a_row = 0

    def _admit(self, replica: Replica[Key]) -> None:
        replica.become("ready")
        replica.failed_starts = []
        self.working_commands.add(replica.command)
        if not self.model.base_urls:
            where = self._where(replica)
            _log.info("Model %s: replica %d is ready%s.", self.model.key, replica.number, where)

    def _lose(self, replica: Replica[Key], failure: ReplicaFailure) -> None:
        generator, was_ready = replica.generator, replica.state == "ready"
        generator.end()
        self._unassigned.add(self._refusals.note_loss(generator))
        for key in self._unassigned.note_loss(replica.held):
            self._refusals.forget(key)
            why = f"its replica was lost again and again while it answered ({failure.problem})"
            self._outcomes.append((key, Refusal(why)))
        replica.generator, replica.held, replica.unsent = None, {}, []
        replica.failure = failure
        replica.losses += 1
        replica.losses_in_a_row += 1
        self.failures[replica.node_id] += 1
        if failure.hangs:
            self.leniency = max(self.leniency, 2 * generator.leniency)
        if not (was_ready or failure.is_lost):
            replica.failed_starts.append(replica.node_id)
        if len(replica.failed_starts) >= _MOST_FAILED_STARTS or replica.losses_in_a_row > len(
            _PAUSES_SECONDS
        ):
            self._give_up(replica)
            return
        replica.become("waiting")
        replica.due = replica.since + _PAUSES_SECONDS[replica.losses_in_a_row - 1]
        if replica.command in self.working_commands:
            _log.warning(
                "Model %s: replica %d%s is lost, as %s. It is started again.%s",
                *(self.model.key, replica.number, self._where(replica), failure.problem),
                failure.printed if replica.losses == 1 else "",
            )

    def _why_stranded(self) -> FatalModelError | None:
        now, seconds = time.monotonic(), self.model.serve_timeout
        is_needed = self.held or not self.working_commands
        if self.in_state("starting", "ready") or not is_needed:
            self._had_a_node_at = now
        elif now - max(self._had_a_node_at, *(each.due for each in self.replicas)) > seconds + 1:
            self._error = FatalModelError(
                f"no node has had room for it for {seconds:g} s. Add a node or free its GPUs"
            )
        return self._error

    def _where(self, replica: Replica[Key]) -> str:
        return f" on {replica.node_name}" if replica.node_name else ""
