"""A script that ends a replica's processes with the replica, however that ends.

`watchdog.py FOLDER serve COMMAND` runs a server, and ends all that it started once its own standard
input closes. If the command fails first, it exits with the same status. `watchdog.py FOLDER group
ID` ends that process group instead. Either way, it then removes FOLDER.
"""

import ctypes
import os
import select
import shutil
import signal
import subprocess
import sys
import time
from collections import defaultdict
from contextlib import suppress

_GRACE_SECONDS = 10
_SET_CHILD_SUBREAPER = 36


def _adopt_orphans() -> None:
    """So that a process which leaves its session stays among our descendants."""
    ctypes.CDLL(None).prctl(_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def _has_children(statuses: dict[int, int]) -> bool:
    """Notes the status of those that have ended, as a shell would give it."""
    try:
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            code = os.waitstatus_to_exitcode(ended[1])
            statuses[ended[0]] = code if code >= 0 else 128 - code
    except ChildProcessError:
        return False
    return True


def descendants(root: int) -> list[int]:
    children = defaultdict(list)
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError, IndexError), open(f"/proc/{pid}/stat", "rb") as stat:
            children[int(stat.read().rpartition(b")")[2].split()[1])].append(int(pid))
    found = children.pop(root, [])
    for parent in found:
        found += children.pop(parent, [])
    return found


def _end_descendants() -> None:
    for stops, seconds in (
        ((signal.SIGTERM, signal.SIGCONT), _GRACE_SECONDS),
        *[((signal.SIGKILL,), 0.2)] * 5,
    ):
        for pid in descendants(os.getpid()) if _has_children({}) else ():
            with suppress(OSError):
                for stop in stops:
                    os.kill(pid, stop)
        deadline = time.monotonic() + seconds
        while _has_children({}) and time.monotonic() < deadline:
            time.sleep(0.02)


def _serve(command: str) -> int:
    _adopt_orphans()
    server = subprocess.Popen(command, shell=True, stdin=subprocess.DEVNULL, process_group=0)
    statuses: dict[int, int] = {}
    while _has_children(statuses) and not statuses.get(server.pid):
        if select.select([sys.stdin], [], [], 0.1)[0]:
            break
    return statuses.get(server.pid, 0)


def _end_group(group: int) -> int:
    sys.stdin.read()
    with suppress(OSError):
        os.killpg(group, signal.SIGKILL)
    return 0


def main(folder: str, mode: str, target: str) -> int:
    _adopt_orphans()
    # When a job ends, every process gets this. The server does too, and we wait for it.
    signal.signal(signal.SIGTERM, lambda *_: None)
    try:
        # Ray kills a worker's own children as it exits. Either of these two finishes for the other.
        if os.fork():
            return abs(os.waitstatus_to_exitcode(os.wait()[1]))
        return _serve(target) if mode == "serve" else _end_group(int(target))
    finally:
        _end_descendants()
        shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
