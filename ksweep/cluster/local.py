"""A private Ray on loopback, which contacts nothing and lives as long as the sweep.

Ray's defaults ask cloud metadata addresses who they are, post usage reports, listen on every
interface and join whatever cluster they find. Each switch below stops one of those.
"""

import logging
import os
import secrets
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ksweep._errors import KsweepError
from ksweep.cluster import janitor
from ksweep.executor.runner import processes

_PREFIX = "ksweep-ray-"
_LONGEST_FOLDER = 41  # Ray puts sockets inside, and their paths are limited.
_OBJECT_STORE_BYTES = 256 << 20
_UNNEEDED_SERVICES = ("start_api_server", "start_monitor", "start_log_monitor")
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
    "OPENBLAS_NUM_THREADS": "1",
}
# Ray reads its token once a process, so every sweep of this process must use the same.
_TOKEN = secrets.token_hex(32)


@contextmanager
def private_ray(cpus: int) -> Iterator[None]:
    with _private_folder() as (folder, tidier):
        # With this file in its home, Ray does not look for a cloud.
        (folder / "ray_bootstrap_config.yaml").write_text("{}\n")
        in_main_thread = threading.current_thread() is threading.main_thread()
        on_terminate = signal.getsignal(signal.SIGTERM)
        switches = {**_SWITCHES, "HOME": str(folder), "RAY_AUTH_TOKEN": _TOKEN}
        with _environment(switches):
            import ray
            from ray._private import ray_constants

            if ray.is_initialized():
                raise KsweepError(
                    "Ray is already running in this process, and ksweep starts its own. "
                    "Call ray.shutdown() first, or run ksweep in another process."
                )
            # Read when Ray is imported, which the caller may have done before us.
            ray_constants.ENABLE_RAY_CLUSTER = False
            ray_constants.RAY_ENABLE_UV_RUN_RUNTIME_ENV = False
            try:
                _start(folder, cpus)
                if tidier.stdin:
                    tidier.stdin.write(b"".join(b"%d\n" % pid for pid in _ray_processes()))
                if in_main_thread and on_terminate is not None:
                    signal.signal(signal.SIGTERM, on_terminate)  # Ray has replaced it.
                yield
            finally:
                ray.shutdown()


def _start(folder: Path, cpus: int) -> None:
    import ray
    from ray._private.node import Node

    # Ray has no switch for these. A private one needs none, and each costs 80 MB and 0.7 s.
    skipped = {name: getattr(Node, name) for name in _UNNEEDED_SERVICES}
    try:
        for name in skipped:
            setattr(Node, name, lambda *_, **__: None)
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
    finally:
        for name, method in skipped.items():
            setattr(Node, name, method)


def _ray_processes() -> list[int]:
    from ray._private import worker

    node: Any = worker._global_node
    services = [info.process.pid for infos in node.all_processes.values() for info in infos]
    return services + [child for pid in services for child in processes.children(pid)]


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
def _private_folder() -> Iterator[tuple[Path, subprocess.Popen[bytes]]]:
    parent = tempfile.gettempdir()
    if len(os.fsencode(f"{parent}/{_PREFIX}12345678")) > _LONGEST_FOLDER:
        parent = "/tmp"
    folder = tempfile.mkdtemp(prefix=_PREFIX, dir=parent)
    with subprocess.Popen(
        [sys.executable, "-I", "-S", janitor.__file__, folder],
        bufsize=0,
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,  # It must outlive a signal to our whole group.
    ) as process:
        yield Path(folder), process
