"""EvalPlus 0.3.1 on a file of HumanEval+ samples, in its own environment: TASKS SAMPLES.

Its command waits up to 20 s at the end, so this makes the same calls in a pool of processes. The
clock starts once the expected outputs are made, as if they came from its cache.
"""

import gzip
import json
import os
import sys
import time
from concurrent.futures import ProcessPoolExecutor

from evalplus.eval import PASS, untrusted_check
from evalplus.gen.util import trusted_exec

PARTS = ("base_input", "plus_input")


def statuses(sample: dict[str, str]) -> list[str]:
    task = TASKS[sample["task_id"]]
    program, name = task["prompt"] + sample["completion"], task["entry_point"]
    return [
        untrusted_check("humaneval", program, task[part], name, outputs, task["atol"], times, True)[
            0
        ]
        for part, (outputs, times) in zip(PARTS, EXPECTED[sample["task_id"]], strict=True)
    ]


if __name__ == "__main__":
    with gzip.open(sys.argv[1]) as tasks, open(sys.argv[2]) as lines:
        TASKS = {task["task_id"]: task for task in map(json.loads, tasks)}
        samples = [*map(json.loads, lines)]
    EXPECTED = {
        name: [
            trusted_exec(
                task["prompt"] + task["canonical_solution"], task[part], task["entry_point"], True
            )
            for part in PARTS
        ]
        for name in {sample["task_id"] for sample in samples}
        for task in [TASKS[name]]
    }
    started = time.perf_counter()
    with ProcessPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        passes = [[each == PASS for each in pair] for pair in pool.map(statuses, samples)]
    print(json.dumps({"seconds": time.perf_counter() - started, "passes": passes}))
