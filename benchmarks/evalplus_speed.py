"""ksweep beside EvalPlus 0.3.1 on HumanEval+, and whether their passes and fails agree.

EvalPlus has no sandbox, so it runs in a network namespace of its own with no way out.
"""

import argparse
import json
import subprocess
import tempfile
from collections import defaultdict
from pathlib import Path

from commands import WITHOUT_NETWORK, build_the_image, read_rows, time_ksweep, write_rows

import ksweep

# The 14 whose references are slowest. Each of the others takes about 0.02 s or less.
SLOW = {15, 24, 25, 31, 32, 36, 59, 83, 94, 96, 100, 116, 130, 139}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--evalplus", type=Path, required=True, help="its environment's Python")
    parser.add_argument("--start", type=int, default=0, help="the first task, to time others")
    flags = parser.parse_args()
    tasks = (flags.data / "evalplus" / "HumanEvalPlus-v0.1.10.jsonl.gz").resolve()
    by_task = defaultdict(list)
    for row in read_rows(flags.data / "humaneval" / "codegen16b.jsonl"):
        by_task[row["task_id"]].append({name: row[name] for name in ("task_id", "completion")})
    workloads = {
        "mixed": (range(flags.start, 164, 6), 20, 1.5),
        "light": ([n for n in range(164) if n not in SLOW][flags.start :: 5], 100, 2.5),
    }
    build_the_image(tasks, "--sandbox", "docker")
    for name, (numbers, draws, aim) in workloads.items():
        ids = [f"HumanEval/{number}" for number in numbers]
        with tempfile.TemporaryDirectory() as folder:
            rows = [row for task_id in ids for row in by_task[task_id][:draws]]
            samples, out = write_rows(Path(folder, "samples.jsonl"), rows), Path(folder, "run")
            peer = [
                flags.evalplus.absolute(),
                Path(__file__).with_name("evalplus_peer.py").resolve(),
            ]
            theirs = json.loads(
                subprocess.check_output([*WITHOUT_NETWORK, *peer, tasks, samples], cwd=folder)
            )
            only = [part for task_id in ids for part in ("--only", task_id)]
            seconds = time_ksweep(
                "--tasks", tasks, "--samples", samples, "--out", out, "--sandbox", "docker", *only
            )
            ours, report = [*ksweep.attempts(out)], ksweep.report(out)
        print(
            f"{name}: {len(rows):,} samples. EvalPlus {theirs['seconds']:.1f} s, ksweep "
            f"{seconds:.1f} s: {theirs['seconds'] / seconds:.2f}x (aim {aim}x)"
        )
        their_base = sum(base for base, _ in theirs["passes"]) / len(rows)
        print(f"  base pass@1: EvalPlus {their_base:.4f}, ksweep {report.pass_at_k_base[1]:.4f}")
        pairs = zip(ours, map(all, theirs["passes"]), strict=True)
        differing = [each for each, passed in pairs if each.passed != passed]
        print(f"  {len(differing)} differ")
        for each in differing:
            print(f"    {each.task_id}, draw {each.draw}: {each.verdict}, {each.detail}")


if __name__ == "__main__":
    main()
