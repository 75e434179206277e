"""The KTH Challenge's Python programs in ksweep, beside a new Python for each case.

The jury wrote them. The plain runs have no network, and stop at a program's first failure.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from commands import WITHOUT_NETWORK, build_the_image, read_rows, time_ksweep

import ksweep

SECONDS = 3


def is_right(printed: bytes, expected: str) -> bool:
    tokens, wanted = printed.decode(errors="replace").lower().split(), expected.lower().split()
    try:
        pairs = zip(tokens, wanted, strict=True)
        return all(a == b or ("." in a + b and abs(float(a) - float(b)) <= 1e-5) for a, b in pairs)
    except ValueError:
        return False


def passes(task: dict[str, dict[str, list[str]]], program: str) -> bool:
    for tests in (task["public_tests"], task["private_tests"]):
        for given, expected in zip(tests["input"], tests["output"], strict=True):
            command = [sys.executable, "-c", program]
            try:
                ended = subprocess.run(
                    command, input=given.encode(), capture_output=True, timeout=SECONDS, check=True
                )
            except subprocess.SubprocessError:
                return False
            if not is_right(ended.stdout, expected):
                return False
    return True


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--plain", action="store_true", help=argparse.SUPPRESS)
    flags = parser.parse_args()
    tasks, samples = flags.data / "kth-tasks.jsonl.gz", flags.data / "kth-python.jsonl"
    rows = read_rows(samples)
    if flags.plain:
        by_name = {task["name"]: task for task in read_rows(tasks)}
        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            print(sum(pool.map(lambda row: passes(by_name[row["task_id"]], row["solution"]), rows)))
        return
    started = time.perf_counter()
    passed = int(subprocess.check_output([*WITHOUT_NETWORK, sys.executable, *sys.argv, "--plain"]))
    print(f"A new Python for each case: {time.perf_counter() - started:.0f} s, and {passed} pass.")
    build_the_image(tasks, "--sandbox", "docker")
    with tempfile.TemporaryDirectory() as out:
        seconds = time_ksweep(
            "--tasks",
            tasks,
            "--samples",
            samples,
            "--out",
            out,
            "--sandbox",
            "docker",
            "--timeout",
            SECONDS,
        )
        by_task = sorted(ksweep.attempts(out), key=lambda each: (each.task_id, each.draw))
    print(f"ksweep: {seconds:.0f} s, and {sum(each.passed for each in by_task)} pass.")
    for each, row in zip(by_task, sorted(rows, key=lambda row: row["task_id"]), strict=True):
        if each.passed != row["recorded"]["passed"]:
            print(f"{each.task_id}, draw {each.draw}: {each.detail}; recorded as {row['recorded']}")


if __name__ == "__main__":
    main()
