"""A private Ray on loopback, which contacts nothing and lives as long as the sweep.

Ray's defaults ask cloud metadata addresses who they are, post usage reports, listen on every
interface and join whatever cluster they find. Each switch below stops one of those.
"""

import logging
import os
import secrets
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from ksweep._errors import KsweepError
from ksweep.cluster import janitor
from ksweep.cluster.stopping import signals_deferred

_PREFIX = "ksweep-ray-"
_LONGEST_FOLDER = 41  # Ray puts sockets inside, and their paths are limited.
_OBJECT_STORE_BYTES = 256 << 20
_SWITCHES = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "nowhere",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # On Linux too, this keeps Ray on loopback.
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    "RAY_AUTH_MODE": "token",  # Other users of this machine can reach loopback.
    "RAY_worker_niceness": "0",  # Sandboxes inherit it.
    "RAY_memory_monitor_refresh_ms": "0",  # It would kill executors for their neighbours' memory.
    "RAY_prestart_worker_first_driver": "0",  # One for each core would sit idle.
    "RAY_enable_worker_prestart": "0",
    "RAY_enable_metrics_collection": "0",
    "RAY_task_events_report_interval_ms": "0",
    "SPT_NOENV": "1",  # Renaming a process would otherwise wipe the janitor's mark.
    "OPENBLAS_NUM_THREADS": "1",
}
# Ray reads its token once a process, so every sweep of this process must use the same.
_TOKEN = secrets.token_hex(32)


@contextmanager
def private_ray(cpus: int) -> Iterator[None]:
    with _private_folder() as folder:
        # With this file in its home, Ray does not look for a cloud.
        (folder / "ray_bootstrap_config.yaml").write_text("{}\n")
        with _environment({**_SWITCHES, "HOME": str(folder), "RAY_AUTH_TOKEN": _TOKEN}):
            import ray

            if ray.is_initialized():
                raise KsweepError(
                    "Ray is already running in this process, and ksweep starts its own. "
                    "Call ray.shutdown() first, or run ksweep in another process."
                )
            try:
                with signals_deferred():  # A half-started Ray cannot be shut down.
                    _start(folder, cpus)
                yield
            finally:
                with signals_deferred():
                    ray.shutdown()


def _start(folder: Path, cpus: int) -> None:
    import ray
    from ray._private import node, ray_constants, utils

    # Read when Ray is imported, which the caller may have done before us.
    ray_constants.ENABLE_RAY_CLUSTER = False
    ray_constants.RAY_ENABLE_UV_RUN_RUNTIME_ENV = False
    # Ray has no switch for these. The three services each cost 80 MB and 0.7 s, for nothing.
    unwanted = [
        (utils, "set_sigterm_handler"),
        *((node.Node, f"start_{name}") for name in ("api_server", "monitor", "log_monitor")),
    ]
    with ExitStack() as undo:
        for owner, name in unwanted:
            undo.callback(setattr, owner, name, getattr(owner, name))
            setattr(owner, name, lambda *_, **__: None)
        os.environ[janitor.MARK] = str(folder)
        undo.callback(os.environ.pop, janitor.MARK)
        try:
            ray.init(
                address="local",
                num_cpus=cpus,
                num_gpus=0,
                resources={"TPU": 0},  # Ray asks a metadata address about any that it finds.
                object_store_memory=_OBJECT_STORE_BYTES,
                include_dashboard=False,
                log_to_driver=False,
                logging_level=logging.ERROR,
                _temp_dir=str(folder),
            )
        except Exception as error:
            raise KsweepError(
                f"Ray did not start: {error}\nIt needs loopback and room in {folder.parent}. "
                "`ksweep doctor` checks both."
            ) from error


@contextmanager
def _environment(values: dict[str, str]) -> Iterator[None]:
    """Also sets aside the user's own Ray settings, which are meant for another cluster."""
    before = dict(os.environ)
    for name in [name for name in before if name.startswith("RAY_")]:
        del os.environ[name]
    os.environ.update(values)
    try:
        yield
    finally:
        for name in os.environ.keys() - before.keys():
            del os.environ[name]
        os.environ.update(before)


@contextmanager
def _private_folder() -> Iterator[Path]:
    parent = tempfile.gettempdir()
    if len(os.fsencode(f"{parent}/{_PREFIX}12345678")) > _LONGEST_FOLDER:
        parent = "/tmp"
    folder = tempfile.mkdtemp(prefix=_PREFIX, dir=parent)
    with subprocess.Popen(
        [sys.executable, "-I", "-S", janitor.__file__, folder],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,  # It must outlive a signal to our whole group.
    ):
        yield Path(folder)
