"""A private Ray on loopback, which contacts nothing and lives as long as the sweep."""

import logging
import os
import secrets
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from ksweep._errors import KsweepError
from ksweep.cluster import errands, janitor, quiet
from ksweep.cluster.lean import without_extras
from ksweep.cluster.stopping import signals_deferred

_TOKEN = secrets.token_hex(32)  # Other users of this machine can reach loopback.


@contextmanager
def private_ray(cpus: int) -> Iterator[None]:
    with quiet.private_folder() as folder, ExitStack() as stack:
        with quiet.environment({**quiet.switches(_TOKEN), "HOME": str(folder)}):
            ray = quiet.import_ray()
            stack.callback(_stop, ray)
            with signals_deferred():  # A half-started Ray cannot be shut down.
                _start(ray, folder, cpus)
        yield


def _stop(ray: Any) -> None:
    with signals_deferred():
        errands.finish()
        ray.shutdown()


def _start(ray: Any, folder: Path, cpus: int) -> None:
    os.environ[janitor.MARK] = str(folder)
    try:
        with without_extras():
            ray.init(
                address="local",
                num_cpus=cpus,
                num_gpus=0,
                resources=quiet.NO_ACCELERATORS,
                object_store_memory=quiet.OBJECT_STORE_BYTES,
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
        del os.environ[janitor.MARK]
