"""Making the models of a sweep reachable: starting their servers if asked, and checking them."""

import logging
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import IO, NamedTuple

from ksweep._errors import InputError
from ksweep.generation import custom, keeper
from ksweep.generation.access import Access, access_to
from ksweep.generation.arms import Model

_POLL_SECONDS = 0.25
_LOG_BYTES, _LOG_LINES = 4000, 12

_log = logging.getLogger("ksweep")


class _Server(NamedTuple):
    url: str
    keeper: subprocess.Popen[bytes]
    log: IO[bytes]


@contextmanager
def reachable(models: Sequence[Model]) -> Iterator[dict[str, Access]]:
    """Raises `InputError` for a model that cannot be used."""
    if not models:
        yield {}
        return
    from ksweep.generation import preflight  # aiohttp takes a fifth of a second to import.

    accesses = {}
    for model in models:  # The quick checks come before any server's slow start.
        accesses[model.key] = access_to(model, model.base_urls)
        if model.generator:
            custom.check(model)
        if model.base_urls:
            accesses[model.key] = preflight.check(accesses[model.key])
    with ExitStack() as stack:
        started = [
            (model, [stack.enter_context(_server(model, command)) for command in model.serve])
            for model in models
            if model.serve
        ]
        for model, servers in started:
            access = accesses[model.key] = access_to(model, [server.url for server in servers])
            for server in servers:
                _wait_for(access, server, preflight.is_ready)
            preflight.check(access)
        yield accesses


@contextmanager
def _server(model: Model, command: str) -> Iterator[_Server]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    _log.info("Starting a server for model %s on port %d.", model.key, port)
    with (
        tempfile.TemporaryFile() as log,  # Not in the run folder: servers print their keys.
        subprocess.Popen(
            [sys.executable, "-I", "-S", keeper.__file__, command.replace("{port}", str(port))],
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            cwd=model.folder,
            start_new_session=True,
        ) as process,
    ):
        try:
            yield _Server(f"http://127.0.0.1:{port}/v1", process, log)
        finally:
            process.communicate()


def _wait_for(access: Access, server: _Server, is_ready: Callable[[Access, str], bool]) -> None:
    model = access.model
    deadline = time.monotonic() + model.serve_timeout
    while not is_ready(access, server.url):
        if (status := server.keeper.poll()) is not None:
            problem = f'ended with status {status} before it was ready. Mend "serve"'
        elif time.monotonic() > deadline:
            problem = f"was not ready in {model.serve_timeout:g} s. Raise serve_timeout"
        else:
            time.sleep(_POLL_SECONDS)
            continue
        size = os.fstat(server.log.fileno()).st_size
        ending = os.pread(server.log.fileno(), _LOG_BYTES, max(size - _LOG_BYTES, 0))
        lines = access.masked(ending.decode(errors="replace")).splitlines()[-_LOG_LINES:]
        printed = "\n  ".join([" It printed:", *lines]) if lines else ""
        raise InputError(f"model {model.key}: its server {problem}.{printed}")
