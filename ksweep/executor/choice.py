"""Choosing a back end that works on this machine. There is no unsandboxed one."""

import logging
import os
import re
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace

from ksweep._errors import InputError
from ksweep.executor.backend import Backend, SandboxError
from ksweep.executor.native import NativeBackend
from ksweep.executor.probes import open_proven
from ksweep.executor.runtime import node_runtime
from ksweep.executor.sandbox import Sandbox
from ksweep.tasks.task import Task

MENDS = {
    "docker": "Start the Docker engine and join the docker group, or set DOCKER_HOST.",
    "native": "Use Linux 5.13 or later with Landlock on, or allow unprivileged user namespaces.",
}

_SLOW_IMPORT = re.compile(r"^(?:from|import) (datetime|decimal|fractions|statistics)\b", re.M)

_log = logging.getLogger("ksweep")


@dataclass(frozen=True)
class Needs:
    """What a sweep asks of its sandboxes."""

    memory: int = 1024
    image: str | None = None
    packages: Sequence[str] = ()
    preload: Sequence[str] = ()
    algebra: bool = False

    def for_tasks(self, tasks: Sequence[Task]) -> "Needs":
        # Importing these anew for each case would cost several times what most programs do.
        slow = {name for task in tasks for name in _SLOW_IMPORT.findall(task.prefix)}
        return replace(
            self,
            memory=max(task.memory or self.memory for task in tasks),
            preload=[*self.preload, *sorted(slow)],
            algebra=any(task.kind == "answer" for task in tasks),
        )


@dataclass(frozen=True)
class Choice:
    backend: Backend
    python: str
    isolation: str


def prepare(name: str, needs: Needs) -> Choice:
    """Starts one sandbox and probes it. Raises `SandboxError` if it does not hold."""
    with ExitStack() as stack:
        return _open(name, needs, stack)[0]


def _open(name: str, needs: Needs, stack: ExitStack) -> tuple[Choice, Sandbox]:
    if sys.platform != "linux":
        raise SandboxError("ksweep runs on Linux")
    runtime = node_runtime(needs.packages, needs.preload, needs.algebra)
    backend: Backend
    if name == "docker":
        from ksweep.executor.container import prepare_docker

        backend = prepare_docker(runtime, needs.image, needs.preload, needs.memory, needs.algebra)
    else:
        backend = NativeBackend(runtime, namespaces=not os.environ.get("KSWEEP_NO_NAMESPACES"))
    sandbox = stack.enter_context(open_proven(backend))
    facts = sandbox.facts
    oci_runtime = backend.identity.get("oci_runtime")
    walls = {
        "container": name == "docker",
        str(oci_runtime): oci_runtime,
        "namespaces": name == "native" and facts["private_root"],
        "Landlock": facts["landlock"] > (1 if facts["private_root"] else 0),
        "seccomp": True,
    }
    isolation = ", ".join(wall for wall, is_up in walls.items() if is_up)
    return Choice(backend, facts["python"], isolation), sandbox


def choose(names: Sequence[str], needs: Needs, stack: ExitStack) -> tuple[Choice, Sandbox]:
    """The first of the named back ends that works, with a sandbox that `stack` closes."""
    reasons = []
    for name in names:
        try:
            return _open(name, needs, stack)
        except SandboxError as error:
            if name != names[-1]:
                _log.info("The %s sandbox is passed over: %s.", name, error)
            reasons.append(f"  {name}: {error}. {_mend(name, needs, error)}")
    reasons += [f"  Or try --sandbox {other}." for other in MENDS if other not in names]
    raise InputError("no sandbox works, and programs never run without one.\n" + "\n".join(reasons))


def _mend(name: str, needs: Needs, error: SandboxError) -> str:
    if needs.preload and "No module named" in str(error):
        return "Check --preload, and name the module's package with --package."
    if "runtime" in str(error) and "KSWEEP_DOCKER_RUNTIME" in os.environ:
        return "Set KSWEEP_DOCKER_RUNTIME to a runtime that `docker info` lists, or unset it."
    if needs.image and "engine" not in str(error):
        return "The image needs python3, version 3.11 or later, on its PATH."
    return MENDS[name]
