"""Finding out what works on this machine, by doing it."""

import os
import platform
from dataclasses import dataclass

from ksweep._errors import KsweepError
from ksweep.cluster.local import private_ray
from ksweep.executor.backend import SandboxError
from ksweep.executor.choice import MENDS, Needs, prepare

_ACTOR_SECONDS = 60


@dataclass(frozen=True, kw_only=True)
class Check:
    name: str
    ok: bool
    detail: str
    mend: str | None = None


@dataclass(frozen=True, kw_only=True)
class Diagnosis:
    ok: bool  # A sweep can run: Ray works, and so does at least one sandbox.
    checks: list[Check]


def diagnose() -> Diagnosis:
    sandboxes = [_check_sandbox(name) for name in MENDS]
    ray_check = _check_ray()
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    machine = Check(
        name="machine",
        ok=platform.system() == "Linux",
        detail=f"{platform.system()} {platform.release()} on {platform.machine()}, "
        f"{cores} usable cores, Python {platform.python_version()}",
    )
    return Diagnosis(
        ok=ray_check.ok and any(check.ok for check in sandboxes),
        checks=[machine, *sandboxes, ray_check],
    )


def _check_sandbox(name: str) -> Check:
    try:
        choice = prepare(name, Needs())
    except SandboxError as error:
        return Check(name=name, ok=False, detail=str(error), mend=MENDS[name])
    detail = f"{choice.isolation}; its isolation, time and memory limits held when probed"
    return Check(name=name, ok=True, detail=detail)


def _check_ray() -> Check:
    try:
        with private_ray(1):
            import ray

            try:
                ray.get(ray.remote(lambda: None).remote(), timeout=_ACTOR_SECONDS)
            except ray.exceptions.RayError as error:
                raise KsweepError(f"a worker did not answer: {error}") from error
            return Check(name="ray", ok=True, detail=f"{ray.__version__} runs on loopback")
    except (KsweepError, ImportError) as error:
        mend = "Bring loopback up, free space in /tmp and /dev/shm, or reinstall ksweep."
        return Check(name="ray", ok=False, detail=str(error).split("\n")[0], mend=mend)
