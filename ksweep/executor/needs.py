"""What a sweep asks of its sandboxes."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from ksweep.tasks.task import Task

_SLOW_IMPORT = re.compile(r"^(?:from|import) (datetime|decimal|fractions|statistics)\b", re.M)


def allows_namespaces() -> bool:
    return not os.getenv("KSWEEP_NO_NAMESPACES")


@dataclass(frozen=True)
class Needs:
    memory: int = 1024
    image: str | None = None
    packages: Sequence[str] = ()
    preload: Sequence[str] = ()
    algebra: bool = False
    # Read in the driver, so that they hold on every node.
    namespaces: bool = field(default_factory=allows_namespaces)
    oci_runtime: str | None = field(
        default_factory=lambda: os.getenv("KSWEEP_DOCKER_RUNTIME") or None
    )

    def for_tasks(self, tasks: Sequence[Task]) -> "Needs":
        # Importing these anew for each case would cost several times what most programs do.
        slow = {name for task in tasks for name in _SLOW_IMPORT.findall(task.prefix)}
        return replace(
            self,
            memory=max(task.memory or self.memory for task in tasks),
            preload=[*self.preload, *sorted(slow)],
            algebra=any(task.kind == "answer" for task in tasks),
        )
