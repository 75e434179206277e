"""ksweep beside human-eval, on the same samples and cores, timing whole commands.

Run it with `make benchmark`, on a machine that is doing nothing else. human-eval has no
sandbox, so it runs in a network namespace of its own with no way out.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from itertools import product
from pathlib import Path

from commands import WITHOUT_NETWORK
from memory import PeakMemory

import ksweep

# By set of samples: each command's further flags, and the speed-up that it must reach.
TARGETS = {
    "ending": {"": 20, "--tests {data}/generated-tests.jsonl": 3},
    "all": {"--timeout auto": 15},
}
MEMORY_TARGET_MB = 1500

Results = dict[tuple[str, int], bool]


def write_samples(source: Path, which: str, target: Path) -> int:
    samples = [json.loads(line) for line in source.read_text().split("\n") if line]
    lines = [
        json.dumps({"task_id": sample["task_id"], "completion": sample["completion"]}) + "\n"
        for sample in samples
        if which == "all" or not sample["recorded"]["timed_out"]
    ]
    target.write_text("".join(lines))
    return len(lines)


def time_human_eval(program: Path, tasks: Path, samples: Path) -> tuple[float, Results]:
    command = [*WITHOUT_NETWORK, str(program), str(samples), f"--problem_file={tasks}"]
    folder = str(samples.parent)
    started = time.perf_counter()
    subprocess.run(
        command,
        check=True,
        capture_output=True,
        stdin=subprocess.DEVNULL,
        cwd=folder,
        env={"PATH": os.environ["PATH"], "HOME": folder, "TMPDIR": folder},
    )
    seconds = time.perf_counter() - started
    by_task = defaultdict(list)
    with open(f"{samples}_results.jsonl") as lines:
        for row in map(json.loads, lines):
            by_task[row["task_id"]].append(row["passed"])
    return seconds, {
        (task, draw): passed for task in by_task for draw, passed in enumerate(by_task[task])
    }


def time_ksweep(flags: list[str], tasks: Path, samples: Path) -> tuple[float, float, Results]:
    with tempfile.TemporaryDirectory() as out:
        command = [sys.executable, "-m", "ksweep", "run", *flags, "--out", out]
        command += ["--tasks", str(tasks), "--samples", str(samples)]
        started = time.perf_counter()
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
        with PeakMemory(process.pid) as peak:
            _, errors = process.communicate()
            seconds = time.perf_counter() - started
        if process.returncode:
            sys.exit(errors.decode())
        results = {(row.task_id, row.draw): bool(row.passed) for row in ksweep.attempts(out)}
    return seconds, peak.megabytes, results


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="tasks.jsonl, codegen16b.jsonl")
    parser.add_argument("--human-eval", type=Path, required=True, help="its evaluation program")
    parser.add_argument("--sandboxes", nargs="+", default=["docker"])
    parser.add_argument("--sets", nargs="+", choices=list(TARGETS), default=list(TARGETS))
    flags = parser.parse_args()
    tasks = (flags.data / "tasks.jsonl").resolve()
    ksweep.doctor()  # Builds the sandbox image, which happens once for an installation.
    print(f"{len(os.sched_getaffinity(0))} cores, Python {sys.version.split()[0]}")
    print(f"samples  {'runner':30}  seconds  speed-up  target  peak MB  results that differ")
    all_met = True
    for which in flags.sets:
        with tempfile.TemporaryDirectory() as folder:
            samples = Path(folder, "samples.jsonl")
            count = write_samples(flags.data / "codegen16b.jsonl", which, samples)
            baseline, theirs = time_human_eval(flags.human_eval.absolute(), tasks, samples)
            print(f"{count:7,}  {'human-eval':30}  {baseline:7.1f}", flush=True)
            for sandbox, (more, target) in product(flags.sandboxes, TARGETS[which].items()):
                words = [
                    "--sandbox",
                    sandbox,
                    *(word.format(data=flags.data) for word in more.split()),
                ]
                seconds, megabytes, ours = time_ksweep(words, tasks, samples)
                name = f"ksweep {sandbox} {more.partition('{')[0]}"
                differing = sorted(key for key in theirs | ours if theirs.get(key) != ours.get(key))
                print(
                    f"{count:7,}  {name:30}  {seconds:7.1f}  "
                    f"{baseline / seconds:7.1f}x  {target:5}x  {megabytes:7.0f}  {len(differing)}",
                    *differing[:5],
                    flush=True,
                )
                fast = baseline / seconds >= target
                all_met &= fast and megabytes < MEMORY_TARGET_MB and not differing
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main())
