"""One replica of a model, on the node where it runs: its server or generator, and its requests."""

import os
import tempfile
import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Generic, NamedTuple

from ksweep.generation.client.access import Access
from ksweep.generation.messages import FatalModelError, Refusal, Reply, Request
from ksweep.generation.request_queue import Key, RequestQueue
from ksweep.generation.servers.failure import ReplicaFailure
from ksweep.generation.sources import Sources

if TYPE_CHECKING:  # aiohttp takes a fifth of a second to import.
    from ksweep.generation.servers.starting import Server

_POLL_SECONDS = 0.25
_LOADING_WAIT_SECONDS = 1.0


@dataclass(frozen=True, repr=False)
class Launch:
    """All that a node needs to start a replica."""

    access: Access  # Its model's concurrency is this replica's share.
    command: str | None = None
    sources: Sources | None = None
    leniency: int = 1  # Multiplies the time after which it is taken to hang.
    variables: Mapping[str, str] = field(default_factory=dict)  # The driver's, on its own node.


class Report(NamedTuple, Generic[Key]):
    """A replica's answer to one call."""

    outcomes: Sequence[tuple[Key, Reply | Refusal]] = ()
    is_ready: bool = False
    failure: ReplicaFailure | None = None  # Another start may do better.
    error: FatalModelError | None = None  # No other replica would.


class RunningReplica(Generic[Key]):
    """Starts in the background, and then watches for its server or generator to die or hang."""

    def __init__(self, launch: Launch, environment: Mapping[str, str], scratch: str) -> None:
        self._launch, self._model = launch, launch.access.model
        self._server: Server | None = None
        self._queue: RequestQueue[Key] | None = None  # While it is ready.
        self._failure: ReplicaFailure | None = None
        self._is_failing = False
        self._has_started = threading.Event()
        self._held, self._heard_at, self._silent_for = 0, time.monotonic(), 0.0
        self._access = launch.access
        if self._model.serve or self._model.generator:
            self._start(environment, tempfile.mkdtemp(prefix="ksweep-", dir=scratch))
        threading.Thread(target=self._run, daemon=True).start()

    def exchange(self, requests: Sequence[tuple[Key, Request]], wait: float) -> Report[Key]:
        """It is sent requests only once it has said that it is ready."""
        if self._queue is None:
            self._has_started.wait(wait and _LOADING_WAIT_SECONDS)
            return Report((), self._queue is not None, self._failure)
        outcomes, error = self._queue.exchange(requests, wait)
        now = time.monotonic()
        if outcomes or not self._held:
            self._heard_at = now
        self._held += len(requests) - len(outcomes)
        self._silent_for = now - max(self._heard_at, self._queue.last_token_at)
        if self._server and error and not error.is_setting and not self._is_failing:
            self._fail(ReplicaFailure.of(error.reason))
        if self._is_failing or (self._server and self._server.status is not None):
            # What fails now is not the request's fault.
            replies = [each for each in outcomes if isinstance(each[1], Reply)]
            return Report(replies, True, self._failure)
        return Report(outcomes, True, None, error)

    def close(self) -> None:
        if self._server:
            self._server.stop()

    def _start(self, environment: Mapping[str, str], folder: str) -> None:
        from ksweep.generation.servers.starting import Server, start_watchdog

        if command := self._launch.command:
            # Ray's token is not for the server, and vLLM must not join our cluster.
            others = {name: v for name, v in environment.items() if not name.startswith("RAY_")}
            self._server = Server(self._access, command, others, folder)
            self._access = self._server.access
            return
        if sources := self._launch.sources:
            model = replace(self._model, folder=sources.folder_here(Path(folder)))
            self._access = replace(self._access, model=model)
        for name in os.environ.keys() - environment.keys():
            del os.environ[name]
        os.environ.update(environment)
        # An engine's own processes would hold on to its GPUs.
        if os.getpgrp() != os.getpid():
            os.setpgid(0, 0)
        self._watchdog = start_watchdog(folder, "group", str(os.getpid()))
        assert self._watchdog.stdin
        os.register_at_fork(after_in_child=self._watchdog.stdin.close)

    def _run(self) -> None:
        try:
            self._queue = self._ready_queue()
            self._has_started.set()
            while self._model.serve or self._model.generator:
                time.sleep(_POLL_SECONDS)
                self._check()
        except ReplicaFailure as failure:
            self._fail(failure)
        except Exception as error:
            self._fail(ReplicaFailure(self._access.masked(f"it failed with {error!r:.300}")))

    def _ready_queue(self) -> RequestQueue[Key]:
        if self._server:
            self._server.wait_until_ready()
            self._server.shut_out_other_users()
            self._access = self._server.access
        queue: RequestQueue[Key] = RequestQueue(self._access)
        if not queue.has_started.wait(seconds := self._model.serve_timeout):
            raise ReplicaFailure(f"it was not imported in {seconds:g} s", "Raise serve_timeout")
        if error := queue.exchange([], 0).error:
            raise ReplicaFailure.of(error.reason)
        return queue

    def _check(self) -> None:
        model, server, leniency = self._model, self._server, self._launch.leniency
        if server and (status := server.status) is not None:
            raise ReplicaFailure(f"its server ended with status {status}")
        # A generator shows no sign of life within a batch.
        if self._silent_for > (seconds := model.request_timeout * (1 if server else leniency)):
            problem, fix = f"it gave no reply for {seconds:g} s", "Raise request_timeout"
            raise ReplicaFailure(problem, fix, hangs=True)
        seconds = model.patience * leniency
        # The silence may end while it is asked.
        if server and self._silent_for > seconds and not server.answers():  # noqa: SIM102
            if self._silent_for > seconds:
                problem = f"its server answered nothing for {seconds:g} s"
                raise ReplicaFailure(problem, "Raise patience", hangs=True)

    def _fail(self, failure: ReplicaFailure) -> None:
        """It is reported only once its GPUs are free for the next one."""
        if self._is_failing:
            return
        self._is_failing = True
        if self._server and self._queue:
            failure = replace(failure, log=self._server.last_lines())

        def stop() -> None:
            self.close()
            self._failure = failure
            self._has_started.set()

        threading.Thread(target=stop, daemon=True).start()
