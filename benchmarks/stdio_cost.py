"""What a `stdio` case costs in a warm sandbox, beside starting `python` for it.

Both run the same small program on the same cases, one at a time on one core, in alternating rounds.
`python` is this interpreter's own binary, with no launcher, and with -S so that what is installed
in it does not slow its start.
Run it with `make benchmark-stdio`, on a machine that is doing nothing else.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from ksweep.executor.choice import Needs, prepare
from ksweep.executor.jobs import Rules, grading_of, job_for
from ksweep.executor.sandbox import Sandbox
from ksweep.tasks.task import Task

PROGRAM = "count = int(input())\nprint(sum(int(input()) for _ in range(count)))\n"  # Our own.
CASES = [{"stdin": f"3\n{n}\n1\n2\n", "expected": f"{n + 3}\n"} for n in range(100)]
ROUNDS, TARGET = 9, 0.2


def with_python(script: Path) -> None:
    command = [os.path.realpath(sys._base_executable), "-S", script]
    for case in CASES:
        printed = subprocess.run(
            command, input=case["stdin"].encode(), stdout=subprocess.PIPE, check=True
        )
        if printed.stdout.decode() != case["expected"]:
            sys.exit("python gave a wrong output")


def with_ksweep(sandbox: Sandbox) -> None:
    grading = grading_of(Task("sum", "stdio", CASES), Rules(), None)
    if sandbox.judge(job_for(grading, "solution", PROGRAM), grading).verdict != "pass":
        sys.exit("ksweep failed a right program")


def milliseconds_a_case(run, argument) -> float:
    started = time.perf_counter()
    run(argument)
    return (time.perf_counter() - started) * 1000 / len(CASES)


def main() -> int:
    core = min(os.sched_getaffinity(0))
    os.sched_setaffinity(0, {core})
    print(f"Medians of {ROUNDS} rounds of {len(CASES)} cases\nsandbox  python ms  ksweep ms  share")
    shares = []
    for name in sys.argv[1:] or ["docker", "native"]:
        backend = prepare(name, Needs()).backend
        with tempfile.TemporaryDirectory() as folder, Sandbox(backend, core) as sandbox:
            script = Path(folder, "main.py")
            script.write_text(PROGRAM)
            rounds = [
                (
                    milliseconds_a_case(with_python, script),
                    milliseconds_a_case(with_ksweep, sandbox),
                )
                for _ in range(ROUNDS)
            ]
        theirs, ours = map(statistics.median, zip(*rounds, strict=True))
        shares.append(ours / theirs)
        print(f"{name:7}  {theirs:9.2f}  {ours:9.2f}  {shares[-1]:5.1%}")
    return 0 if max(shares) <= TARGET else 1


if __name__ == "__main__":
    sys.exit(main())
