"""A small clean interpreter that forks one process for each candidate.

It never sees a test, a program or an output, so a candidate finds nothing in its memory.
Each request carries a socket: end the last child, and fork a new one on this socket.
"""

import _socket
import gc
import os
import resource
import struct
import sys
from contextlib import suppress
from importlib import import_module
from typing import NoReturn

from . import confine
from .protocol import MAX_SCRATCH_BYTES, Settings

CONTROL_DESCRIPTOR = 3
# The new child's id (0 if the last one left processes), the last one's status and peak kilobytes.
REPLY = struct.Struct("iiq")

_SIGKILL = 9
_WAIT_ALL = 0x40000000  # __WALL: also children that were cloned without an exit signal.
_USUAL_MODULES = (
    *("bisect", "collections", "copy", "functools", "heapq", "itertools", "json", "math"),
    *("operator", "re", "string", "time", "typing"),
)


def main(settings: Settings) -> None:
    control = _socket.socket(fileno=CONTROL_DESCRIPTOR)
    _import_random_without_fork_hook()
    from .candidate import Candidate

    for name in (*_USUAL_MODULES, *settings["preload"]):
        import_module(name)
    _set_limits()
    confine.confine_candidates(settings)
    _hide_runner(settings)
    gc.collect()
    gc.freeze()  # A collection in a child would otherwise copy every page.
    os.dup2(1, 2)  # From here on, standard error is discarded like standard output.
    os.write(CONTROL_DESCRIPTOR, b"ready")

    child = status = peak = 0
    while True:
        try:
            _, rights, _, _ = control.recvmsg(1, _socket.CMSG_SPACE(4))
        except OSError:
            rights = []
        if not rights:
            _end_group()
        descriptor = int.from_bytes(rights[0][2], sys.byteorder)
        if child:
            _, status, usage = os.wait4(child, 0)
            peak = usage.ru_maxrss
        child = 0
        if not _has_children():
            child = os.fork()
            if child == 0:
                try:
                    control.close()
                    Candidate(descriptor).serve_forever()
                finally:
                    os._exit(1)
        os.close(descriptor)
        os.write(CONTROL_DESCRIPTOR, REPLY.pack(child, status, peak))


def _end_group() -> NoReturn:
    """The judge is gone, so nothing would stop a candidate that is still running."""
    os.kill(0, _SIGKILL)
    os._exit(1)


def _has_children() -> bool:
    try:
        while os.waitpid(-1, os.WNOHANG | _WAIT_ALL)[0]:
            pass
    except ChildProcessError:
        return False
    return True


def _import_random_without_fork_hook() -> None:
    """The hook reseeds from the kernel, at a third of a fork's cost; we seed every case anyway."""
    register = os.register_at_fork
    os.register_at_fork = lambda **_: None
    try:
        import_module("random")
    finally:
        os.register_at_fork = register


def _set_limits() -> None:
    _, most = resource.getrlimit(resource.RLIMIT_DATA)
    resource.setrlimit(resource.RLIMIT_DATA, (most, most))  # Undo the judge's.
    for limit, value in (
        (resource.RLIMIT_CORE, 0),
        (resource.RLIMIT_FSIZE, MAX_SCRATCH_BYTES),
        (resource.RLIMIT_NOFILE, 256),
    ):
        with suppress(ValueError):  # Already lower.
            resource.setrlimit(limit, (value, value))


def _hide_runner(settings: Settings) -> None:
    """Leaves what a plain interpreter has, and the packages that the user named."""
    for name in list(settings["modules"]):
        if name not in settings["packages"]:
            del settings["modules"][name]
            for loaded in [module for module in sys.modules if module.split(".")[0] == name]:
                del sys.modules[loaded]
    sys.argv[:] = ["candidate"]
