"""The public sets are graded as their own graders do it, on real rows."""

import gzip
import json
from collections import Counter

import pytest
from helpers import (
    DATA_STRIDE,
    SHARED,
    judge_in,
    ksweep_command,
    needs_shared_data,
    prepare_or_skip,
    read_lines,
    slow,
    write_lines,
)

import ksweep
from ksweep.executor.runtime.needs import Needs
from ksweep.executor.sandbox import Sandbox
from ksweep.tasks.reading import each_task
from ksweep.tasks.task import Task

CONTESTS, PLUS = SHARED / "contests", SHARED / "evalplus"
HUMANEVAL_PLUS, MBPP_PLUS = (
    PLUS / "HumanEvalPlus-v0.1.10.jsonl.gz",
    PLUS / "MbppPlus-v0.2.0.jsonl.gz",
)


@pytest.fixture(scope="module")
def sandbox():
    needs = Needs(libraries=["numpy"], task_imports=["numpy"])
    with Sandbox(prepare_or_skip("native", needs).backend) as opened:
        yield opened


@pytest.fixture(scope="module")
def mbpp_plus():
    return {task.task_id: task for task in [*each_task(MBPP_PLUS)]}


@needs_shared_data
@pytest.mark.parametrize(
    ("number", "program", "verdict"),
    [
        (82, "import math\ndef volume_sphere(r): return 4 / 3 * math.pi * r * r * r", "pass"),
        (82, "def volume_sphere(r): return 4 / 3 * 3.1416 * r**3", "wrong"),
        (2, "def similar_elements(a, b): return (x for x in a if x in b)", "pass"),
        (2, "def similar_elements(a, b): return (x for x in a)", "wrong"),
    ],
)
def test_evalplus_comparisons(sandbox, mbpp_plus, number, program, verdict):
    assert judge_in(sandbox, mbpp_plus[f"Mbpp/{number}"], program).verdict == verdict


def plus_task(body, base, plus, **more):
    fields = {"task_id": "H/0", "prompt": "def f(n):\n", "entry_point": "f", "atol": 0}
    return (
        fields
        | {"canonical_solution": f"    {body}\n", "base_input": base, "plus_input": plus}
        | more
    )


def read_one(tmp_path, row):
    return next(each_task(write_lines(tmp_path / "t.jsonl", [row])))


@pytest.mark.parametrize(
    ("reference", "output", "verdict"),
    [
        ("list(range(n))", "[float(x) for x in range(n)]", "pass"),
        ("list(range(n))", "[*range(n - 1), 0]", "wrong"),
        ("list(range(n))", "tuple(range(n))", "wrong"),
        ("[x / 3 for x in range(n)]", "[x / 3 + 1e-9 for x in range(n)]", "pass"),
        ("[x / 3 for x in range(n)]", "[x / 3 + 1e-3 for x in range(n)]", "wrong"),
        ("[1] * (n // 4)", "[1.0] * (n // 4)", "pass"),
        ("[1.0] * (n // 4)", "[1] * (n // 4)", "pass"),
        ("[(0.5, 1.5) * 20] * n", "[(0.5, 1.5) * 20] * n", "pass"),
        ("[(0.5, 1.5)] * n", "[(0.5, 1.25)] * n", "wrong"),
        ("(0.5,) * n", "(0.5 + 1e-9,) * n", "pass"),
        ("'ab' * n", "'ab' * n", "pass"),
        ("'ab' * n", "'ab'", "wrong"),
        ("10**9 + n", "10**9 + n + 1", "wrong"),
    ],
)
def test_large_and_inexact_outputs(sandbox, tmp_path, reference, output, verdict):
    task = read_one(tmp_path, plus_task(f"return {reference}", [[100_000]], []))
    assert judge_in(sandbox, task, f"def f(n): return {output}").verdict == verdict


def test_an_input_may_take_four_times_the_references_time(sandbox, tmp_path):
    spin = "from time import process_time as t; e = t() + {}; all(iter(lambda: t() < e, 0))"
    task = read_one(tmp_path, plus_task(spin.format("n"), [[0.5], [0]], []))
    outcome = judge_in(sandbox, task, f"def f(n): {spin.format(1.2)}")
    assert outcome.detail == "hidden case 2: used more than 1 s of CPU time"


def test_base_and_plus_and_a_reference_that_runs_once(tmp_path):
    body = "import os; return n if n != 5 else os.urandom(8)"  # A second run would give another.
    rows = [
        plus_task("return n", [[n] for n in range(5)], [[n] for n in range(5, 90)]),
        plus_task(body, [[5]], [], task_id="H/1"),
        plus_task("return 1 / n", [[0]], [], task_id="H/2"),
    ]
    samples = [
        {"task_id": "H/0", "completion": f"    return n + (n == {n})"} for n in (-1, 3, 5, 89)
    ]
    samples += [
        {"task_id": name, "completion": "    return 0"} for name in ("H/1", "H/2", "H/9", "H/9")
    ]
    flags = {
        "tasks": write_lines(tmp_path / "t.jsonl", rows),
        "out": tmp_path / "run",
        "sandbox": "native",
    }
    report = ksweep.run(samples=write_lines(tmp_path / "s.jsonl", samples), **flags)
    assert (report.pass_at_k[1], report.pass_at_k_base[1]) == pytest.approx((0.25 / 2, 0.75 / 2))
    assert "its reference fails" in report.failures["H/2"]
    assert "Skipped: 2 samples of 1 task that the task file lacks (H/9)." in report.notes
    more = write_lines(tmp_path / "more.jsonl", [{"task_id": "H/1", "completion": "    return 1"}])
    ksweep.run(samples=more, **flags)
    expected = {
        each.detail.partition(", got")[0]
        for each in ksweep.attempts(flags["out"])
        if each.task_id == "H/1"
    }
    assert len(expected) == 1
    assert "f(89)" in ksweep_command("show", flags["out"], "H/0", "--all").stdout


def test_samples_that_all_lack_their_task_are_refused(tmp_path):
    samples = write_lines(tmp_path / "s.jsonl", [{"task_id": "H/7", "solution": ""}])
    tasks = write_lines(tmp_path / "t.jsonl", [plus_task("pass", [[1]], [])])
    with pytest.raises(ksweep.InputError, match=r"line 1: unknown task id H/7, .* such as H/0"):
        ksweep.dry_run(tasks=tasks, samples=samples, out=tmp_path / "run")


def test_a_users_limit_replaces_a_sets_own_but_not_a_native_tasks(tmp_path):
    cases = json.dumps({"inputs": [""], "outputs": [""]})
    rows = [
        {"id": "apps", "question": "Q", "input_output": cases},
        {
            "task_id": "own",
            "kind": "stdio",
            "hidden": [{"stdin": "", "expected": ""}],
            "timeout": 2,
        },
    ]
    program = "import time\nwhile time.process_time() < 0.4: pass"
    samples = write_lines(
        tmp_path / "s.jsonl", [{"task_id": name, "solution": program} for name in ("apps", "own")]
    )
    tasks = write_lines(tmp_path / "t.jsonl", rows)
    assert next(each_task(tasks)).timeout == 4
    ksweep.run(tasks=tasks, samples=samples, out=tmp_path / "run", sandbox="native", timeout=0.1)
    assert [each.verdict for each in ksweep.attempts(tmp_path / "run")] == ["timeout", "pass"]


@pytest.mark.parametrize(
    ("expected", "printed", "verdict"),
    [
        ("1\n2\n", " 1 \r\n2", "pass"),
        ("1\n2\n", "1 2", "wrong"),
        ("1\n2\n", "1\n\n2", "wrong"),
        ("0.50 100 0", "+.5  1e2 -0.0", "pass"),
        ("0.5", "0.50000000000000001", "wrong"),
        ("50000000000000000", "50000000000000001.0", "wrong"),
        ("a b", "a  b", "wrong"),
        ("a 1", "a 1.0", "wrong"),
        ("010", "10", "wrong"),
    ],
)
def test_livecodebench_compares_by_line(sandbox, expected, printed, verdict):
    task = Task("t", "stdio", [{"stdin": "", "expected": expected}], compare="lines")
    outcome, model = (judge_in(sandbox, task, f"print({text!r})") for text in (printed, expected))
    assert (outcome.verdict, outcome.behaviour == model.behaviour) == (verdict, verdict == "pass")


def contest_rows(public, private):
    def listed(outputs):
        return json.dumps([{"input": "", "output": each, "testtype": "stdin"} for each in outputs])

    def paired(outputs):
        return {"input": [""] * len(outputs), "output": outputs}

    return {
        "livecodebench": {
            "public_test_cases": listed(public),
            "private_test_cases": listed(private),
        },
        "codecontests": {"public_tests": paired(public), "private_tests": paired(private)},
        "apps": {"input_output": json.dumps({"inputs": [""], "outputs": private})},
    }


@pytest.mark.parametrize("name", ["livecodebench", "codecontests"])
def test_public_cases_count(sandbox, tmp_path, name):
    task = read_one(tmp_path, contest_rows(["1"], ["2"])[name])
    assert judge_in(sandbox, task, "print(2)").detail.startswith(
        ("line 1: expected '1'", "token 1: expected '1'")
    )
    assert (
        judge_in(sandbox, read_one(tmp_path, contest_rows(["1"], [])[name]), "print(1)").verdict
        == "pass"
    )


@pytest.mark.parametrize(
    "program",
    [
        "print(np.sum([1, 1]), end='')\nsys.exit(3)",
        "print(gcd(4, 6))\nreturn\nprint(0)",
        "n = 1\ndef add():\n    nonlocal n\n    n += 1\nadd()\nprint(n)",
        "from __future__ import annotations\nimport numpy\nprint(Counter('aa')['a'])",
    ],
)
def test_what_livecodebench_and_apps_allow_a_script(sandbox, tmp_path, program):
    rows = contest_rows([], ["2"])
    verdicts = {
        name: judge_in(sandbox, read_one(tmp_path, row), program).verdict
        for name, row in rows.items()
    }
    assert verdicts == {"livecodebench": "pass", "codecontests": "error", "apps": "pass"}


def test_codecontests_tolerance_is_absolute(sandbox, tmp_path):
    task = read_one(tmp_path, contest_rows([], ["1000.5"])["codecontests"])
    assert [judge_in(sandbox, task, f"print({x})").verdict for x in (1000.500001, 1000.501)] == [
        "pass",
        "wrong",
    ]


@pytest.mark.parametrize(
    ("statement", "verdict"),
    [
        ("Be correct to within an absolute or relative error of at most $10^{-6}$.", "pass"),
        ("Its relative or absolute error must not exceed 10 - 6.", "pass"),
        ("A relative error of 1e-6 is allowed.", "pass"),
        ("Its absolute or relative error must not exceed 10^{-9}.", "wrong"),
        ("Its absolute error must not exceed 10^{-6}.", "wrong"),
        ("A relative made an error. He wrote 10 - 6.", "wrong"),
    ],
)
def test_codecontests_allows_the_stated_relative_error(sandbox, tmp_path, statement, verdict):
    row = contest_rows([], ["1000.5"])["codecontests"] | {"description": statement}
    task = read_one(tmp_path, row)
    found = [judge_in(sandbox, task, f"print({x})").verdict for x in (1000.5005, 1000.51)]
    assert found == [verdict, "wrong"]


@needs_shared_data
def test_real_livecodebench_files_load(tmp_path):
    outputs = CONTESTS / "livecodebench-o1-mini_eval_all.json.gz"
    report = ksweep.run(
        tasks=CONTESTS / "livecodebench-3-rows.jsonl",
        samples=outputs,
        out=tmp_path,
        sandbox="native",
    )
    marks = {
        row["question_id"]: row["graded_list"]
        for row in json.loads(gzip.decompress(outputs.read_bytes()))
    }
    ours = {each.task_id: [each.passed] for each in ksweep.attempts(tmp_path)}
    assert ours == {name: marks[name] for name in ours} and ours
    assert len(report.settings["samples_of_unknown_tasks"]) == 880 - len(ours)


@needs_shared_data
@slow
def test_apps_programs_equal_their_marks(tmp_path):
    samples = CONTESTS / "apps-5-samples.jsonl"
    ksweep.run(
        tasks=CONTESTS / "apps-5-rows.jsonl", samples=samples, out=tmp_path, sandbox="native"
    )
    ours, draws = (
        {(e.task_id, e.arm, e.draw): e.passed for e in ksweep.attempts(tmp_path)},
        Counter(),
    )
    marks = {}
    for row in read_lines(samples):
        key = str(row["task_id"]), row["arm"]
        marks[*key, draws[key]] = row["mark"] is True
        draws[key] += 1
    assert ours == marks


@needs_shared_data
@slow
@pytest.mark.parametrize(("path", "count"), [(HUMANEVAL_PLUS, 164), (MBPP_PLUS, 377)])
def test_evalplus_references_pass_as_samples(tmp_path, path, count):
    """All but Mbpp/599's, which adds up 100 million numbers in many of its cases."""
    references = {task.task_id: task.reference for task in each_task(path)}
    references.pop("Mbpp/599", None)
    assert len(references) == count
    references = dict([*references.items()][::DATA_STRIDE])
    rows = [{"task_id": name, "solution": text} for name, text in references.items()]
    samples = write_lines(tmp_path / "s.jsonl", rows)
    report = ksweep.run(tasks=path, samples=samples, only=[*references], out=tmp_path / "run")
    assert [(e.task_id, e.detail) for e in ksweep.attempts(tmp_path / "run") if not e.passed] == []
    assert report.verdicts["pass"] == len(references)
