"""What the benchmarks of public sets share."""

import gzip
import json
import subprocess
import sys
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

WITHOUT_NETWORK = ["unshare", "--user", "--map-root-user", "--net"]


def read_rows(path: Path) -> list[Any]:
    with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as lines:
        return [*map(json.loads, lines)]


def write_rows(path: Path, rows: Iterable[object]) -> Path:
    with path.open("w") as file:
        file.writelines(json.dumps(row) + "\n" for row in rows)
    return path


def time_ksweep(*arguments: object) -> float:
    """A whole `ksweep run`. It may end with tasks left out, which its report names."""
    command = [sys.executable, "-m", "ksweep", "run", *map(str, arguments)]
    started = time.perf_counter()
    finished = subprocess.run(command, capture_output=True, text=True, check=False)
    if not finished.stdout:
        sys.exit(finished.stderr)
    return time.perf_counter() - started


def build_the_image(*arguments: object) -> None:
    """That happens once on a machine, so it is not timed."""
    command = [sys.executable, "-m", "ksweep", "tasks", "check", "--limit", "1"]
    subprocess.run([*command, *map(str, arguments)], capture_output=True, check=False)
