"""A script that tidies up after a private Ray, even when its driver was killed.

`janitor.py FOLDER` reads the ids of the driver's Ray processes from standard input. When that
closes, it ends those that remain (Ray's agents would linger for a minute) and removes FOLDER.
"""

import os
import shutil
import signal
import sys
from contextlib import suppress


def _start_time(pid: int) -> bytes | None:
    """Tells a process from a later one with the same id."""
    try:
        with open(f"/proc/{pid}/stat", "rb") as stat:
            return stat.read().rpartition(b")")[2].split()[19]
    except (OSError, IndexError):
        return None


def main() -> None:
    started = {pid: _start_time(pid) for pid in map(int, sys.stdin)}
    for pid, start_time in started.items():
        if start_time is not None and _start_time(pid) == start_time:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
    shutil.rmtree(sys.argv[1], ignore_errors=True)


if __name__ == "__main__":
    main()
