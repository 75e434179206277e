"""Starting one model server on this machine, so that only we can use it."""

import os
import re
import secrets
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from ksweep.generation.client.access import Access
from ksweep.generation.servers import ports, preflight, watchdog
from ksweep.generation.servers.failure import ReplicaFailure

# vLLM and llama.cpp read the first two by themselves.
_KEY_VARIABLES = ("VLLM_API_KEY", "LLAMA_API_KEY", "KSWEEP_SERVER_KEY")
_VLLMS_PORT = re.compile(r"\bvllm(?: +serve|\.entrypoints)\b[^;&|]*--port[ =]+\{port\}(?!\S)")
_POLL_SECONDS = 0.25
_LOG_BYTES, _LOG_LINES = 4000, 12
_WARM_UP_SECONDS = 120


def start_watchdog(folder: str, mode: str, target: str, **options: Any) -> subprocess.Popen[bytes]:
    """Closing its standard input, or dying, sets it off."""
    command = [sys.executable, "-I", "-S", watchdog.__file__, folder, mode, target]
    return subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True, **options)


def on_loopback(command: str) -> str:
    """Of the usual servers, only vLLM listens on every interface unless it is told otherwise."""
    return command if "--host" in command else _VLLMS_PORT.sub(r"\g<0> --host 127.0.0.1", command)


class Server:
    """A `serve` command that runs. `folder` is one that only this user can enter."""

    def __init__(
        self, access: Access, command: str, environment: Mapping[str, str], folder: str
    ) -> None:
        self._model = model = access.model
        self._port = ports.free_port()
        key, path = access.key or secrets.token_hex(24), os.path.join(folder, "server.sock")
        if "{socket}" in command:
            self.access = replace(access, urls=["http://localhost/v1"], key=key, socket=path)
        else:
            self.access = replace(access, urls=[f"http://127.0.0.1:{self._port}/v1"], key=key)
        keys = dict.fromkeys(filter(None, [*_KEY_VARIABLES, model.api_key_env]), key)
        command = on_loopback(command).replace("{port}", str(self._port))
        command = command.replace("{socket}", shlex.quote(path))
        # Not in the run folder: servers print their keys.
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self._watchdog = start_watchdog(
            *(folder, "serve", command),
            stdout=self._log,
            stderr=self._log,
            cwd=model.folder if os.path.isdir(model.folder) else None,
            # Go listens with multipath TCP, which cannot be locked. Ollama is written in Go.
            env={"GODEBUG": "multipathtcp=0", **environment, **keys},
        )

    @property
    def status(self) -> int | None:
        """None while it runs."""
        return self._watchdog.poll()

    def wait_until_ready(self) -> None:
        deadline = time.monotonic() + self._model.serve_timeout
        while True:
            is_ready = self.answers()
            if address := ports.address_beyond_loopback(self._port):
                raise ReplicaFailure(
                    f"its server listens on {address}, where other hosts can reach it",
                    'Give it 127.0.0.1 as its host in "serve", or {socket} in place of its port',
                )
            if (status := self.status) is not None:
                problem = f"its server ended with status {status} before it was ready"
                raise ReplicaFailure(problem, 'Fix the "serve" command', self.last_lines())
            if is_ready:
                break
            if time.monotonic() > deadline:
                problem = f"its server was not ready in {self._model.serve_timeout:g} s"
                raise ReplicaFailure(problem, "Raise serve_timeout", self.last_lines())
            time.sleep(_POLL_SECONDS)
        with suppress(*preflight.NO_ANSWER):  # Then its first requests will tell.
            if reason := preflight.problem_with(self.access, self.access.urls[0]):
                raise ReplicaFailure.of(reason)

    def answers(self) -> bool:
        return preflight.is_ready(self.access, self.access.urls[0])

    def shut_out_other_users(self) -> None:
        """Locks its port, unless its key already does the job."""
        if self.access.socket or self._model.open_port or not self._is_open():
            return
        # SGLang sends itself a first request, which the lock would stop.
        deadline = time.monotonic() + min(_WARM_UP_SECONDS, self._model.serve_timeout)
        url = self.access.urls[0]
        while preflight.is_warming_up(self.access, url) and time.monotonic() < deadline:
            time.sleep(_POLL_SECONDS)
        secret = secrets.token_bytes(32)
        try:
            ports.lock(self._port, secret, watchdog.descendants(self._watchdog.pid))
        except OSError as error:
            raise ReplicaFailure(
                "other users of its machine could use its server, whose port cannot be locked "
                f"({error.strerror or error})",
                "Give it {socket} in place of its port, as in vLLM's --uds {socket}. If nobody "
                "else uses the machine, set open_port = true",
            ) from None
        self.access = replace(self.access, tcp_secret=secret)

    def _is_open(self) -> bool:
        assert self.access.key
        for pid in watchdog.descendants(self._watchdog.pid):
            with suppress(OSError):  # Every user can read a process's arguments.
                if self.access.key.encode() in Path(f"/proc/{pid}/cmdline").read_bytes():
                    return True
        with suppress(*preflight.NO_ANSWER):
            return preflight.answers_without_key(self.access, self.access.urls[0])
        return True

    def last_lines(self) -> list[str]:
        size = os.fstat(self._log.fileno()).st_size
        ending = os.pread(self._log.fileno(), _LOG_BYTES, max(size - _LOG_BYTES, 0))
        return self.access.masked(ending.decode(errors="replace")).splitlines()[-_LOG_LINES:]

    def stop(self) -> None:
        """Returns once its processes have ended. Safe to repeat."""
        assert self._watchdog.stdin
        self._watchdog.stdin.close()
        self._watchdog.wait()
