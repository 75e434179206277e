"""Whether HumanEval's verdicts change under load, or under `--timeout auto`.

Run it with `make benchmark-steadiness`.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import ksweep

BUSY_PROCESSES = 4


def verdicts(data: Path, sandbox: str, timeout: str, busy: int) -> list[str | None]:
    with tempfile.TemporaryDirectory() as out, ExitStack() as stack:
        for _ in range(busy):
            spinner = stack.enter_context(subprocess.Popen([sys.executable, "-c", "while 1: pass"]))
            stack.callback(spinner.kill)
        command = [sys.executable, "-m", "ksweep", "run", "--tasks", data / "tasks.jsonl"]
        command += ["--samples", data / "codegen16b.jsonl", "--out", out]
        command += ["--sandbox", sandbox, "--timeout", timeout]
        subprocess.run(command, check=True, capture_output=True)
        return [attempt.verdict for attempt in ksweep.attempts(out)]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--sandbox", default="docker")
    flags = parser.parse_args()
    print("timeout  busy  seconds  pass  timeout  other verdict  other pass/fail")
    first, is_steady = None, True
    for timeout, busy in (("3", 0), ("3", BUSY_PROCESSES), ("auto", 0), ("auto", BUSY_PROCESSES)):
        started = time.perf_counter()
        found = verdicts(flags.data, flags.sandbox, timeout, busy)
        first, seconds = first or found, time.perf_counter() - started
        changed = [pair for pair in zip(first, found, strict=True) if pair[0] != pair[1]]
        flipped = sum("pass" in pair for pair in changed)
        is_steady &= not (flipped if timeout == "auto" else changed)
        print(
            f"{timeout:7}  {busy:4}  {seconds:7.1f}  {found.count('pass'):4}  "
            f"{found.count('timeout'):7}  {len(changed):13}  {flipped:15}",
            flush=True,
        )
    return 0 if is_steady else 1


if __name__ == "__main__":
    sys.exit(main())
