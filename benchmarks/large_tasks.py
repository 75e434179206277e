"""The driver's memory on a large made-up file of contest tasks."""

import argparse
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from commands import write_rows

CASES = 40
RIGHT = "import sys\nprint(sys.stdin.read().count('7'))"
DRIVER = """
import resource, sys, ksweep
report = ksweep.run(tasks=sys.argv[1], samples=sys.argv[2], out=sys.argv[3], sandbox="docker")
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
print(f"{report.tasks} tasks, pass@1 {report.pass_at_k[1]:.0%} (of 50%), driver's peak {peak} MB")
"""


def task(number: int, megabytes: int) -> dict[str, object]:
    inputs = (random.randbytes((megabytes << 19) // CASES).hex() for _ in range(CASES))
    cases = [{"stdin": text, "expected": str(text.count("7"))} for text in inputs]
    return {"task_id": number, "kind": "stdio", "hidden": cases}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=4096)
    flags = parser.parse_args()
    random.seed(0)
    sizes: list[int] = []
    while sum(sizes) < flags.megabytes:
        sizes.append(100 if len(sizes) % 50 == 7 else 10)
    with tempfile.TemporaryDirectory() as folder:
        tasks = write_rows(Path(folder, "tasks.jsonl"), (task(*each) for each in enumerate(sizes)))
        rows = (
            {"task_id": n, "solution": text}
            for n in range(len(sizes))
            for text in (RIGHT, "print(0)")
        )
        samples, started = write_rows(Path(folder, "samples.jsonl"), rows), time.perf_counter()
        subprocess.run(
            [sys.executable, "-c", DRIVER, tasks, samples, Path(folder, "run")], check=True
        )
        print(f"{tasks.stat().st_size >> 20:,} MB in {time.perf_counter() - started:.0f} s")


if __name__ == "__main__":
    main()
