"""Cases that do not all fit in memory at once."""

import pickle
from dataclasses import replace

from helpers import RULES, calls, case, write_lines

import ksweep
from ksweep.cluster import executor_handle
from ksweep.executor import blobs
from ksweep.executor.jobs import grading_of
from ksweep.executor.runner.wire import unpack
from ksweep.executor.sent_gradings import SentGradings
from ksweep.sweep import run
from ksweep.tasks.task import Task

TASK = calls(*(case({n: 2**70}, "x" * 99) for n in range(99)), visible=[case(1)])


def test_cases_on_disk_are_the_same_cases(monkeypatch):
    monkeypatch.setattr(blobs, "_IN_MEMORY_BYTES", 0)
    packed = blobs.with_packed_cases(TASK, blobs.Spool())
    assert isinstance(packed.hidden, blobs.PackedCases)
    assert replace(packed, hidden=[*packed.hidden]) == TASK
    grading = grading_of(packed, RULES, None)
    assert grading.key == grading_of(TASK, RULES, None).key
    assert unpack(pickle.loads(pickle.dumps(grading)).parts[2], text_keys=False) == TASK.hidden
    key, parts = blobs.packed_definition(packed)
    assert Task(**unpack(b"".join(map(bytes, parts)), text_keys=False)) == TASK
    assert key == blobs.packed_definition(TASK)[0]


def test_the_task_longest_unused_is_forgotten_unless_it_is_in_use():
    a, b, c, d = (grading_of(replace(TASK, task_id=name), RULES, None) for name in "abcd")
    sent = SentGradings(2 * a.size)

    def admit(grading, *keep):
        new, forget = sent.admit({grading.key: grading}, [each.key for each in (grading, *keep)])
        return bool(new), forget

    assert [admit(a), admit(b), admit(a)] == [(True, []), (True, []), (False, [])]
    assert [admit(c), admit(d, a)] == [(True, [b.key]), (True, [c.key])]


def test_a_sweep_with_room_for_few_tasks(tmp_path, monkeypatch):
    for module, name in [
        (blobs, "_IN_MEMORY_BYTES"),
        (run, "_TASKS_THAT_FIT_BYTES"),
        *(
            (executor_handle, name)
            for name in ("_KEPT_TASK_BYTES", "_TASK_BYTES_PER_CALL", "_TASK_BYTES_PER_SANDBOX")
        ),
    ]:
        monkeypatch.setattr(module, name, 1)
    tasks = [
        {
            "task_id": n,
            "kind": "stdio",
            "hidden": [{"stdin": "x" * (9000 + n), "expected": 9000 + n}],
        }
        for n in range(12)
    ]
    samples = [
        {"task_id": n, "solution": f"print(len(input()) + {more})"}
        for more in range(3)
        for n in range(12)
    ]
    report = ksweep.run(
        tasks=write_lines(tmp_path / "t.jsonl", tasks),
        samples=write_lines(tmp_path / "s.jsonl", samples),
        out=tmp_path / "run", sandbox="native",
    )  # fmt: skip
    assert (report.complete, report.verdicts["pass"], report.verdicts["wrong"]) == (True, 12, 24)
