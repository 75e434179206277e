"""Where the time of one whole command goes, on HumanEval's samples that end, against a bare fork.

Phases are told from outside, by the clock at each line that ksweep logs or each call it reports.
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

BEGAN = time.perf_counter()
FORKS = 2000


def fork_seconds() -> float:
    """A fork, an exit and a wait, of an interpreter that has loaded nothing, on one core."""
    import subprocess

    script = (
        "import os, time\nos.sched_setaffinity(0, {min(os.sched_getaffinity(0))})\n"
        f"began = time.perf_counter()\nfor _ in range({FORKS}):\n"
        " if os.fork() == 0: os._exit(0)\n os.wait()\nprint(time.perf_counter() - began)"
    )
    return float(subprocess.check_output([sys.executable, "-I", "-S", "-c", script])) / FORKS


def main() -> None:
    import logging

    from humaneval_speed import write_samples

    import ksweep

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--sandbox", default="docker")
    parser.add_argument("--tests", action="store_true", help="with the generated tests")
    flags = parser.parse_args()
    marks = {"Importing ksweep": time.perf_counter()}

    def note(progress: ksweep.Progress) -> None:
        marks.setdefault("The references, and storing the samples", time.perf_counter())
        if progress.rate is not None:
            marks.setdefault("Starting Ray and the sandboxes", time.perf_counter())
        marks["Executing, and ending the sandboxes"] = time.perf_counter()

    logger = logging.getLogger("ksweep")
    logger.setLevel(logging.INFO)
    logger.addFilter(
        lambda _: (
            not marks.setdefault("Reading the files, and proving a sandbox", time.perf_counter())
        )
    )
    with tempfile.TemporaryDirectory() as folder:
        write_samples(flags.data / "codegen16b.jsonl", "ending", samples := Path(folder, "s.jsonl"))
        ksweep.run(
            tasks=flags.data / "tasks.jsonl",
            samples=samples,
            tests=flags.data / "generated-tests.jsonl" if flags.tests else None,
            out=Path(folder, "run"),
            sandbox=flags.sandbox,
            on_progress=note,
        )
        marks["Ending Ray, and the report"] = time.perf_counter()
        [node] = ksweep.status(Path(folder, "run")).nodes
    before = BEGAN
    for name, moment in sorted(marks.items(), key=lambda mark: mark[1]):
        print(f"{moment - before:6.1f} s  {name}")
        before = moment
    fork = fork_seconds()
    print(f"{before - BEGAN:6.1f} s  In all, for {node.executed:,} jobs on {node.sandboxes} cores")
    floor = fork * node.executed / node.sandboxes
    print(f"{floor:6.1f} s  A bare fork for each, at {fork * 1e3:.2f} ms")


if __name__ == "__main__":
    main()
