"""One sweep on STAND-IN sandboxes, for aggregator.py. It also runs under the last release.

Prints its readings as JSON. Progress is published just after each commit, so every count is of
durable verdicts.
"""

import json
import os
import resource
import sys
import time
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from unittest import mock

import psutil

if find_spec("ksweep.sweep"):
    from ksweep.cluster.bootstrap import environment
    from ksweep.sweep.run import run_sweep
    from ksweep.sweep.settings.options import sweep_from

    ACTOR, hooks_with = "ksweep.cluster.executor_handle.ExecutorActor", lambda note: note
else:
    from ksweep._api import hooks_with
    from ksweep.cluster.sweep import run_sweep
    from ksweep.settings.options import sweep_from

    from ksweep.cluster import quiet as environment

    ACTOR = "ksweep.cluster.executor.ExecutorActor"


def children_seconds() -> dict[str, float]:
    """CPU time. The process that reads the samples is a zombie once it is done."""
    seconds = {"actors": 0.0, "reader": 0.0}
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            if child.name().startswith("ray::"):
                seconds["actors"] += sum(child.cpu_times()[:2])
            elif child.status() == "zombie" or "reading_process" in " ".join(child.cmdline()):
                seconds["reader"] += sum(child.cpu_times()[:2])
    return seconds


def main() -> None:
    flags, total = json.loads(sys.argv[1]), int(sys.argv[2])
    os.environ["PYTHONPATH"] = str(Path(__file__).parent)  # The actors import their stand-in.
    with environment.environment(environment.switches(None)):
        import ray  # noqa: F401 (patching the actor imports it, and this is under our settings)
    from stand_in_executors import StandInActor

    readings = []

    def note(progress) -> None:
        is_first, is_last = not readings and progress.rate, progress.done == total
        if is_first or (is_last and len(readings) == 1):
            now = {"done": progress.done, "wall": time.monotonic(), "driver": time.process_time()}
            readings.append(now | children_seconds())

    with mock.patch(ACTOR, StandInActor):
        run_sweep(sweep_from(None, flags), hooks_with(note))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6
    print(json.dumps([*readings, peak]))


if __name__ == "__main__":
    main()
