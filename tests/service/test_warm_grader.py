"""`ksweep.Grader`, on real sandboxes."""

import asyncio
import multiprocessing
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy
import psutil
import pytest
from helpers import (
    DATA,
    DATA_STRIDE,
    SHARED,
    case,
    is_alive,
    needs_shared_data,
    prepared,
    read_lines,
    slow,
    wait_until,
    write_lines,
)

import ksweep
from ksweep.executor.backends.base import SandboxError

DOUBLE = {
    "task_id": "double",
    "kind": "call",
    "entry_point": "f",
    "hidden": [case(2 * n, n) for n in range(4)],
}
RIGHT = {"task_id": "double", "solution": "def f(n): return 2 * n"}


@pytest.fixture(scope="module")
def grader():
    with ksweep.Grader([DOUBLE], sandbox="native", timeout=0.3, memory=128) as opened:
        yield opened


def test_results_come_in_the_order_of_the_samples(grader):
    samples = [
        {"task_id": "double", "solution": "def f(n):\n while True: pass"},
        {"task_id": "double", "reply": "So:\n```python\ndef f(n): return n + n\n```"},
        {"task_id": "double", "reply": "I cannot."},
        {"task_id": "double", "solution": "def f(n): return n * n"},
        {"task_id": "double", "reply": "[0, 2, 4, 6]", "role": "direct"},
        RIGHT,
        RIGHT,
    ]
    results = grader.grade(iter(samples))
    assert [(each.verdict, each.cases, each.cases_passed) for each in results] == [
        *[("timeout", 4, 0), ("pass", 4, 4), ("no_code", 4, 0), ("wrong", 4, 2)],
        *[("pass", 4, 4)] * 3,
    ]
    assert [each.passed for each in results] == [False, True, False, False, True, True, True]
    assert results[0].cpu_seconds >= 0.3 > results[1].cpu_seconds > 0
    assert results[3].detail == "hidden case 2: expected 2, got 1"
    assert grader.submit(RIGHT).result().passed
    assert grader.grade([]) == []


MISBEHAVES = """
def f(n):
    while n == 1: pass
    if n == 2: bytes(1 << 28) + b"x"
    if n == 3: __import__("os")._exit(0)
    return {4: 1 / (n - 4 or 1), 5: None}.get(n, 2 * n) if n != 4 else 1 / 0
"""


@pytest.mark.parametrize("count", [8, 70])
@pytest.mark.parametrize("kind", ["call", "tests", "stdio"])
def test_with_all_cases_none_is_skipped_and_the_verdict_is_the_same(grader, kind, count):
    shape = {
        "call": lambda n: case(2 * n, n),
        "tests": lambda n: f"assert f({n}) == {2 * n}",
        "stdio": lambda n: {"stdin": str(n), "expected": str(2 * n)},
    }[kind]
    task = DOUBLE | {"kind": kind, "hidden": [*map(shape, range(count))]}
    sample = {"task": task, "solution": MISBEHAVES + "print(f(int(input())))" * (kind == "stdio")}
    [whole], [usual] = grader.grade([sample], all_cases=True), grader.grade([sample])
    assert (whole.cases, whole.cases_passed) == (count, count - 5)
    assert (whole.verdict, whole.detail) == (usual.verdict, usual.detail)
    assert (usual.verdict, usual.cases_passed >= 1) == ("timeout", True)
    right = sample["solution"].replace("def f(n):", "def f(n):\n    return 2 * n")
    assert grader.submit({"task": task, "solution": right}).result().cases_passed == count


def test_a_task_that_needs_more_changes_no_other_verdict(grader):
    imports = {"task_id": "double", "solution": "import numpy\ndef f(n): return 2 * n"}
    with_numpy = DOUBLE | {"prefix": "import numpy", "hidden": numpy.array(DOUBLE["hidden"])}
    samples = [
        imports,
        {"task": with_numpy, "solution": imports["solution"]},
        {"task": {"question": "?", "answer": "1/2"}, "reply": r"\boxed{\frac{\sqrt{4}}{4}}"},
        {"task": with_numpy, "solution": imports["solution"] + "\n"},
        imports | {"solution": imports["solution"] + "\n"},
    ]
    verdicts = [each.verdict for each in grader.grade(samples)]
    assert verdicts == ["error", "pass", "pass", "pass", "error"]


@pytest.mark.parametrize(
    ("samples", "words"),
    [
        (RIGHT, "not a list"),
        (["def f(): pass"], r"samples\[0\]"),
        ([RIGHT, {"task_id": "double"}], r"samples\[1\]: there is no text"),
        ([{"solution": "x"}], '"task_id" is missing'),
        ([RIGHT | {"task_id": "triple"}], "no task triple. Use an id such as double"),
        ([RIGHT | {"language": "cpp"}], "are in python"),
        ([RIGHT | {"task": DOUBLE | {"language": "Rust?"}}], "one of python, cpp"),
        ([RIGHT | {"solution": 5}], '"solution"'),
        ([{"task": {"name": "x"}, "solution": "x"}], "not a task in a known format"),
        ([{"task": "double", "solution": "x"}], r"samples\[0\], task"),
        ([{"task": DOUBLE | {"checker": lambda: 1}, "solution": "x"}], "not plain data"),
        ([{"task": DOUBLE | {"prefix": "import absent"}, "solution": "x"}], "pip install absent"),
        ([RIGHT | {"task": DOUBLE | {"prefix": "1 / 0"}}], "cannot be judged: its prefix fails"),
    ],
)
def test_a_bad_sample_or_task_is_an_error_and_never_a_result(grader, samples, words):
    with pytest.raises(ksweep.InputError, match=words):
        grader.grade(samples)
    assert grader.grade([RIGHT])[0].passed


def test_bad_settings_are_refused_at_once(tmp_path):
    with pytest.raises(TypeError, match="timeout"):
        ksweep.Grader(timout=3)
    for arguments in ({"timeout": -1}, {"tasks": tmp_path / "absent"}, {"tasks": []}, {"tasks": 5}):
        with pytest.raises(ksweep.InputError):
            ksweep.Grader(**arguments)


def test_sandboxes_that_cannot_start_raise_and_then_recover(monkeypatch):
    def refuse(*_):
        raise SandboxError("out of order")

    before = set(psutil.Process().children())
    with ksweep.Grader([DOUBLE], sandbox="native", workers=1) as grader:
        with monkeypatch.context() as broken:
            broken.setattr("ksweep.executor.grader.JobGrader._open", refuse)
            for process in set(psutil.Process().children()) - before:
                process.kill()
            with pytest.raises(ksweep.KsweepError, match="out of order"):
                wait_until(lambda: not grader.grade([RIGHT])[0].passed)
        assert grader.grade([RIGHT])[0].passed
    assert set(psutil.Process().children()) == before
    with pytest.raises(ksweep.KsweepError, match="closed"):
        grader.grade([RIGHT])


def test_cancelled_samples_leave_the_queue(grader):
    sleepers = [RIGHT | {"solution": f"import time\ntime.sleep(1) # {n}"} for n in range(400)]

    async def give_up():
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(grader.agrade(sleepers), 0.5)

    asyncio.run(give_up())
    assert grader.submit(RIGHT).result(timeout=60).passed  # They would take 800 s.


ENDLESS = {"task_id": "double", "solution": "def f(n):\n while True: pass"}


def test_a_cancelled_sample_that_is_running_gives_up_its_sandbox():
    with ksweep.Grader([DOUBLE], sandbox="native", workers=1, timeout=600) as grader:
        first, endless = grader.submit(RIGHT), grader.submit(ENDLESS)
        assert first.result().passed
        time.sleep(0.5)
        assert endless.cancel()
        assert grader.submit(RIGHT).result(timeout=60).passed


def test_an_interrupt_while_submitting_cancels_what_was_submitted(monkeypatch):
    def extract(task, form, text, tags):
        if text == "Ctrl-C":
            raise KeyboardInterrupt
        return form, text

    monkeypatch.setattr("ksweep.service.grader.extract", extract)
    with ksweep.Grader([DOUBLE], sandbox="native", workers=1, timeout=600) as grader:
        with pytest.raises(KeyboardInterrupt):
            grader.grade([ENDLESS, RIGHT | {"solution": "Ctrl-C"}])
        assert grader.submit(RIGHT).result(timeout=60).passed


def test_a_call_that_is_given_up_before_it_gets_a_thread_is_not_read(grader):
    samples, is_free = iter([RIGHT]), threading.Event()

    async def give_up():
        loop = asyncio.get_running_loop()
        loop.set_default_executor(ThreadPoolExecutor(1))
        loop.run_in_executor(None, is_free.wait)
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(grader.agrade(samples), 0.01)
        is_free.set()

    asyncio.run(give_up())
    assert [*samples] == [RIGHT]


def test_a_future_keeps_its_grader_open():
    slow_one = RIGHT | {"solution": "import time\ndef f(n): return time.sleep(0.1) or 2 * n"}
    future = ksweep.Grader([DOUBLE], sandbox="native", workers=1).submit(slow_one)
    assert future.result().passed


def test_close_also_ends_the_sandboxes_that_were_replaced():
    before = set(psutil.Process().children())
    with ksweep.Grader(sandbox="native", workers=1, timeout=600) as grader:
        endless = grader.submit(ENDLESS | {"task": DOUBLE | {"memory": 2000}})
        assert grader.submit(RIGHT | {"task": DOUBLE | {"memory": 3000}}).result().passed
    assert isinstance(endless.exception(timeout=60), ksweep.KsweepError)
    assert set(psutil.Process().children()) <= before


def test_rows_with_the_gaps_and_the_numbers_of_a_table():
    gaps = {"prefix": float("nan"), "base_input": None, "memory": 512.0}
    question = {"kind": None, "hidden": float("nan"), "question": "6 x 7?", "answer": "42"}
    samples = [
        {"task_id": numpy.int64(7), "task": float("nan"), "solution": RIGHT["solution"]},
        {"task": question, "solution": float("nan"), "reply": "#### 42"},
    ]
    with ksweep.Grader([DOUBLE | gaps | {"task_id": 7}], sandbox="native", workers=1) as grader:
        assert [each.verdict for each in grader.grade(samples)] == ["pass", "pass"]


def test_the_auto_limit_and_a_reference_that_makes_the_expected_values():
    plus = {
        "task_id": "HumanEval/900",
        "prompt": "def f(n):\n",
        "canonical_solution": "    return 2 * n\n",
        "entry_point": "f",
        "base_input": [[1]],
        "plus_input": [[2], [3]],
        "atol": 0,
    }
    spins = "import time\ndef f(n):\n while time.process_time() < 0.6: pass\n return 2 * n"
    with ksweep.Grader(sandbox="native", timeout="auto") as grader:
        results = grader.grade(
            [
                {"task": plus, "completion": "    return n + n"},
                {"task": plus, "completion": "    return n * n"},
                {"task": DOUBLE | {"reference": RIGHT["solution"]}, "solution": spins},
                {"task": DOUBLE, "solution": spins},
            ]
        )
        assert [each.verdict for each in results] == ["pass", "wrong", "timeout", "pass"]
        with pytest.raises(ksweep.InputError, match="reference fails"):
            grader.submit({"task": plus | {"canonical_solution": "    1 / 0"}, "solution": "f = 1"})


def test_a_forked_process_grades_on_sandboxes_of_its_own(grader):
    def grade():
        sys.exit(0 if grader.grade([RIGHT])[0].passed else 1)

    child = multiprocessing.get_context("fork").Process(target=grade)
    child.start()
    child.join(60)
    assert child.exitcode == 0
    assert grader.grade([RIGHT])[0].passed


def test_nothing_outlives_a_killed_owner_even_beside_its_fork(sandbox_name):
    script = f"""
import ksweep, os, sys
grader = ksweep.Grader([{DOUBLE!r}], sandbox={sandbox_name!r}, timeout=99, workers=1)
grader.submit({{"task_id": "double", "solution": "import subprocess, sys\\n"
    "subprocess.run([sys.executable, '-S', '-c', 'while True: pass', 'owned-%d'])" % os.getpid()}})
assert "ray" not in sys.modules
os.fork()
sys.stdin.read()
"""
    with subprocess.Popen([sys.executable, "-c", script], stdin=subprocess.PIPE) as owner:

        def find():
            found = psutil.process_iter(["cmdline"])
            return [each for each in found if f"owned-{owner.pid}" in (each.info["cmdline"] or [])]

        [spinner] = wait_until(find)
        inside = [spinner, *spinner.parents()[:3]]
        owner.kill()
        assert wait_until(lambda: not any(map(is_alive, inside)))


def test_it_works_inside_a_ray_worker():
    script = f"""
import ksweep
from ksweep.cluster.bootstrap.local import private_ray
with private_ray(1):
    import ray
    reward = ksweep.Reward([{DOUBLE!r}], sandbox="native")
    task = ray.remote(lambda: reward(completions=["def f(n): return 2 * n"], task_id=["double"]))
    def grade():
        with ksweep.Grader([{DOUBLE!r}], sandbox="native") as grader:
            return grader.grade([{RIGHT!r}])[0].verdict
    print(ray.get([task.remote(), ray.remote(grade).remote()]))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[[1.0], 'pass']\n"


def test_its_verdicts_are_a_sweeps(tmp_path):
    prepared("native")
    tasks, samples = (
        DATA / "verdicts" / "tasks.jsonl",
        read_lines(DATA / "verdicts" / "samples.jsonl"),
    )
    # Time enough to fill the memory, also where fresh pages are slow.
    flags = {"sandbox": "native", "timeout": 1, "memory": 128}
    rows = [row | {"arm": "a", "draw": n, "attempt": 0} for n, row in enumerate(samples)]
    rows = [row | {"arm": row.get("role", "program")} for row in rows]
    ksweep.run(
        tasks=tasks, samples=write_lines(tmp_path / "a.jsonl", rows), out=tmp_path / "run", **flags
    )
    swept = {each.draw: each.verdict for each in ksweep.attempts(tmp_path / "run")}
    with ksweep.Grader(tasks, **flags) as grader:
        assert dict(enumerate(each.verdict for each in grader.grade(samples))) == swept


@needs_shared_data
@pytest.mark.parametrize(
    ("tasks", "samples", "stride"),
    [
        ("mbpp/tasks.json", "mbpp/chatgpt.jsonl", 1),
        ("humaneval/tasks.jsonl", "humaneval/codegen16b.jsonl", 41),
        pytest.param(
            "humaneval/tasks.jsonl", "humaneval/codegen16b.jsonl", DATA_STRIDE, marks=slow
        ),
    ],
)
def test_the_recorded_marks_from_four_threads_and_from_asyncio(tasks, samples, stride):
    rows = read_lines(SHARED / samples)[::stride]
    parts = [rows[n::8] for n in range(8)]

    async def gathered():
        return await asyncio.gather(*map(grader.agrade, parts[4:]))

    # No right sample needs 0.1 s, and this spares the endless ones.
    with (
        ksweep.Grader(
            SHARED / tasks, sandbox="native", timeout=0.5 if "human" in tasks else 3
        ) as grader,
        ThreadPoolExecutor(4) as threads,
    ):
        results = [*threads.map(grader.grade, parts[:4]), *asyncio.run(gathered())]
    assert [[each.passed for each in part] for part in results] == [
        [row["recorded"]["passed"] for row in part] for part in parts
    ]
