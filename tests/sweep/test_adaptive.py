"""Drawing that stops on its results."""

import random
import sqlite3
from collections import Counter
from dataclasses import replace

import pytest
from helpers import write_lines
from live import factor_in, is_repair, program, sweep_file, times
from scripted_server import ScriptedServer, error
from stand_ins import arm, judge_all, reply, sweep_parts, task

import ksweep
from ksweep.cli.main import main
from ksweep.generation.messages import Refusal
from ksweep.store.reading.stops import StopRule
from ksweep.sweep.sampling.quotas import Quotas
from ksweep.tasks.reading import each_task
from ksweep.tasks.samples.reading import read_samples

NOWHERE = "http://127.0.0.1:9/v1"  # Dry runs and refused settings contact nothing.


def draws_used(results, until_passes, min_draws):
    """The numbers up to the stop. A result of None is a refused draw."""
    for end in range(1, len(results) + 1):
        there = [each for each in results[:end] if each is not None]
        if len(there) >= min_draws and sum(there) >= until_passes:
            break
    return end


def drawn_in_any_order(quotas, result_of, chance, slots=32):
    """The draw numbers asked for by task and arm, and the mean share of the slots in use."""
    asked, in_flight, busy, left = {}, [], [], quotas.left().total()
    while True:
        while len(in_flight) < slots and (slot := quotas.peek("m") or quotas.peek_spare("m")):
            quotas.take(slot)
            in_flight.append(slot)
            asked.setdefault((slot.position, slot.arm), []).append(slot.draw)
        if not in_flight:
            assert (left, quotas.left()) == (0, {})
            return asked, len(busy) / slots / sum(1 / each for each in busy)
        busy.append(len(in_flight))
        slot = in_flight.pop(chance.randrange(len(in_flight)))
        left -= 1 + quotas.note_result(slot, result_of(slot))


@pytest.mark.parametrize(("tasks", "least_busy"), [(1, 0), (3, 0), (12, 0.5), (100, 0.85)])
@pytest.mark.parametrize("rule", [StopRule(2, 1), StopRule(3, 8), StopRule(5, 20)])
def test_it_asks_for_all_that_it_uses_and_at_most_a_fifth_more(tasks, least_busy, rule):
    chance, listed = random.Random(tasks), [task(f"t{n}") for n in range(tasks)]
    for _ in range(300 // tasks // 10 + 1):
        rates = [chance.betavariate(0.3, 0.7) for _ in listed]
        results = [chance.choices([True, False, None], (p, 1 - p, 0.02), k=200) for p in rates]
        quotas = Quotas(sqlite3.connect(":memory:"), listed, [arm("a", 200)], 1, {"a": rule})
        asked, busy = drawn_in_any_order(quotas, lambda s, r=results: r[s.position][s.draw], chance)
        ends = [draws_used(each, *rule[:2]) for each in results]
        for position, end in enumerate(ends):
            assert asked[position, "a"][:end] == [*range(end)]
        assert sum(map(len, asked.values())) <= 1.2 * sum(ends)
        assert busy > least_busy


def test_a_vote_stops_all_its_arms_together():
    listed, arms, needs = (
        [task("s"), task("t"), task("u")],
        [arm("a", 60), arm("b", 50)],
        (4, 30, 99),
    )
    finished = {(position, name): set() for position in range(3) for name in "ab"}

    def result_of(slot):
        finished[slot.position, slot.arm].add(slot.draw)
        return False

    def vote(position):
        whole = min({*range(99)} - (finished[position, "a"] & finished[position, "b"]))
        return min(whole + 2, needs[position]), whole >= needs[position]

    quotas = Quotas(sqlite3.connect(":memory:"), listed, arms, 1, vote=vote)
    asked, _ = drawn_in_any_order(quotas, result_of, random.Random(0))
    least = {(0, "a"): 4, (0, "b"): 4, (1, "a"): 30, (1, "b"): 30, (2, "a"): 60, (2, "b"): 50}
    assert all(len(asked[key]) >= draws for key, draws in least.items())
    assert sum(map(len, asked.values())) <= 1.2 * sum(least.values())


def test_a_vote_that_cannot_be_counted_yet_asks_for_nothing():
    counts, database = [(4, False)], sqlite3.connect(":memory:")
    quotas = Quotas(database, [task("t")], [arm("a", 9)], 1, vote=lambda _: counts[-1])
    for _ in range(4):
        quotas.take(slot := quotas.peek("m"))
        quotas.note_result(slot, False)
    assert (quotas.peek("m"), quotas.peek_spare("m"), quotas.recount(0)) == (None, None, 0)
    counts.append((4, True))
    assert (quotas.recount(0), quotas.left()) == (5, {})


def ask(parts, *answers):
    """The draws and attempts that were due, which get these STAND-IN answers."""
    slots = [slot for slot, _ in parts.drawing.take("m", 99, True)]
    parts.aggregator.add_replies(parts.drawing.receive(zip(slots, answers, strict=True)))
    return [(slot.draw, slot.attempt) for slot in slots]


def test_draws_that_are_lost_or_lack_their_repair_hold_nothing_up():
    arms, rules = [arm("a", 50, repairs=1, concurrency=0)], {"a": StopRule(2, 3)}
    parts = sweep_parts([task("t")], arms, rules=rules)
    assert ask(parts, reply("lost"), reply("wrong"), reply("wrong", 1)) == [(0, 0), (1, 0), (2, 0)]
    judge_all(parts)
    too_long = Refusal("too long", too_long=True)
    assert ask(parts, too_long, Refusal("flagged")) == [(1, 1), (2, 1)]
    assert ask(parts, reply("right"), reply("right", 1)) == [(3, 0), (4, 0)]

    again = sweep_parts([task("t")], arms, rules=rules, resuming=parts)  # Those two are unjudged.
    judge_all(again)
    assert ask(again, reply("right", 2)) == [(2, 1)]
    judge_all(again)
    assert (again.drawing.has_work(), again.drawing.expected) == (False, 0)
    [planned] = again.reader.plan.tasks
    assert again.reader.stops(planned, again.reader.attempts(planned)) == {"a": 4}


def test_a_vote_goes_on_once_the_direct_answer_that_it_awaits_is_refused():
    arms = [arm("a", 9, concurrency=0), replace(arm("d", 1, concurrency=0), role="direct")]
    needed = [2]
    parts = sweep_parts([task("t")], arms, vote=lambda _: (needed[-1], False))
    first, direct, second = (slot for slot, _ in parts.drawing.take("m", 99, True))
    answers = [(first, reply("right")), (second, reply("wrong"))]
    parts.aggregator.add_replies(parts.drawing.receive(answers))
    judge_all(parts)
    assert (direct.arm, parts.drawing.has_work()) == ("d", False)
    needed.append(3)
    parts.drawing.receive([(direct, Refusal("flagged"))])
    assert ask(parts, reply("right")) == [(2, 0)]


def test_each_pass_stops_by_itself():
    drawn, rules = arm("a", 9, concurrency=0), {"a": StopRule(2, 2)}
    parts = sweep_parts([task("t")], [drawn], passes=2, rules=rules)
    ask(parts, reply("right"), reply("wrong"), reply("right"), reply("right"))
    judge_all(parts)
    assert (parts.drawing.expected, ask(parts, reply("right"))) == (7, [(2, 0)])
    [planned], readers = parts.reader.plan.tasks, [*map(parts.reader.of_pass, (1, 2))]
    assert [each.stops(planned, each.attempts(planned)) for each in readers] == [{"a": 3}, {"a": 2}]
    assert parts.drawing.expected == 0


def test_flags_override_arms_and_arms_the_top_of_the_file(tmp_path):
    arms = [{"name": "a", "draws": 50}, {"name": "b", "draws": 50, "target_error": 0.1}]
    arms.append({"name": "direct", "role": "direct"})
    path = sweep_file(tmp_path, NOWHERE, *arms, until_passes=3, min_draws=10)

    def rules(**flags):
        savings = ksweep.dry_run(path, **flags).adaptive
        return {name: (each.until_passes, each.min_draws) for name, each in savings.items()}

    assert rules() == {"a": (3, 10), "b": (rules()["b"][0], 10)}
    assert rules(until_passes=2, min_draws=4) == {"a": (2, 4), "b": (2, 4)}
    dry_run = ksweep.dry_run(path)
    assert (dry_run.arms["a"].calls, dry_run.arms["a"].most_calls) == (20, 100)
    assert 20 < dry_run.adaptive["a"].expected_draws < dry_run.adaptive["a"].draws_possible == 100
    assert dry_run.adaptive["b"].most_added_error <= 0.1 < dry_run.adaptive["a"].most_added_error


@pytest.mark.parametrize(
    ("keys", "flags", "message"),
    [
        ({}, {"until_passes": 1}, "--until-passes is 1. Make it a whole number .at least 2"),
        ({}, {"target_error": 1}, "such as 0.01 for one point"),
        ({}, {"min_draws": 5}, "min_draws needs until_passes"),
        ({}, {"until_passes": 2, "target_error": 0.01}, "only one of the two"),
        ({"until_passes": 2, "target_error": 0.01}, {}, "arm a: target_error chooses"),
        ({"until_passes": 2, "role": "direct"}, {}, 'role direct has no "until_passes"'),
        ({"role": "direct"}, {"until_passes": 2}, "only arms of programs"),
    ],
)
def test_bad_settings_are_refused_before_any_work(tmp_path, keys, flags, message):
    with pytest.raises(ksweep.InputError, match=message):
        ksweep.run(sweep_file(tmp_path, NOWHERE, {"name": "a"} | keys), **flags)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--until-passes", "2"], "go by hidden answers"),
        (["--stop-early", "95"], "between 0.5 and 1, such as 0.95"),
        (["--stop-early"], "a confidence such as 0.95"),
    ],
)
def test_select_refuses_what_it_cannot_stop_on(tmp_path, capsys, flags, message):
    assert main(["select", *flags, str(sweep_file(tmp_path, NOWHERE, {"name": "a"}))]) == 2
    assert message in " ".join(capsys.readouterr().err.split())


@pytest.mark.slow
def test_a_live_sweep_resumes_and_takes_new_settings_without_paying_twice(tmp_path):
    rates, refused = {2: 1, 3: 0.4, 5: 0.1, 7: 0}, []

    def script(body):
        if factor_in(body) == 3 and not refused:
            refused.append(body["seed"])
        if body["seed"] in refused and len(refused) == 1:
            return error(400, "flagged")
        luck = random.Random(body["seed"]).random()
        return program(body, luck < rates[factor_in(body)] * (0.5 if is_repair(body) else 1))

    def run(draws, **flags):
        drawn = {"name": "a", "draws": draws, "repairs": 1}
        path = sweep_file(tmp_path, server.url, drawn, task_list=[*map(times, rates)], workers=1)
        return ksweep.run(path, **flags)

    def first_attempts():
        return sum(not is_repair(body) for body in server.answered)

    with ScriptedServer(script) as server:
        first = run(12, until_passes=3, min_draws=5)
        assert [(each.task_id, each.count) for each in first.missing] == [("times-3", 1)]
        assert (first.adaptive.draws_possible, first.behaviours.candidates) == (47, 20)
        refused.append(None)
        second = run(30, until_passes=3, min_draws=5)
        assert second.complete and ksweep.status(tmp_path / "run").state == "finished"
        assert second.adaptive.draws_used <= first_attempts() <= 1.2 * second.adaptive.draws_used
        whole = run(30)
        assert (whole.complete, whole.adaptive, first_attempts()) == (True, None, 120)
        assert max(Counter(body["seed"] for body in server.answered).values()) == 1
    again = run(30, until_passes=3, min_draws=5)  # The server is gone.
    for name in ("adaptive", "pass_at_k", "selectors", "by_task", "verdicts"):
        assert getattr(again, name) == getattr(second, name)
    passes = {f"times-{factor}": [] for factor in rates}
    for row in filter(lambda row: row.is_candidate, ksweep.attempts(tmp_path / "run")):
        passes[row.task_id].append(row.passed)
    assert again.adaptive.draws_used == sum(draws_used(each, 3, 5) for each in passes.values()) < 99
    assert again.coverage == whole.coverage


def test_recorded_samples_are_graded_little_past_their_stop_and_merge(tmp_path):
    results = {2: [1] * 40, 3: [0, 0, 1] * 13, 5: [0] * 22 + [1] * 18, 7: [0] * 39 + [1]}
    tasks = write_lines(tmp_path / "tasks.jsonl", [*map(times, results)])
    rows = [
        {"task_id": f"times-{factor}", "solution": f"def f(x): return x * {factor * right} # {n}"}
        for factor, own in results.items()
        for n, right in enumerate(own)
    ]
    flags = {"tasks": tasks, "samples": write_lines(tmp_path / "a.jsonl", rows)}
    flags |= {"sandbox": "native", "workers": 1, "until_passes": 2, "min_draws": 4}
    seen = []
    report = ksweep.run(**flags, out=tmp_path / "run", limit=3, on_progress=seen.append)
    assert (report.complete, report.unjudged, seen[-1].done) == (True, 0, seen[-1].total)
    assert (report.adaptive.draws_used, report.adaptive.draws_possible) == (4 + 6 + 24, 119)
    assert report.pass_at_k[1] == pytest.approx((1 + 1 / 5 + 1 / 23) / 3)
    graded = Counter(row.task_id for row in ksweep.attempts(tmp_path / "run") if row.verdict)
    assert [*graded.values()] == [4, 6, 27]
    assert ksweep.run(**flags, out=tmp_path / "run", limit=3) == report
    ksweep.run(**flags | {"min_draws": 5}, out=tmp_path / "last", only="times-7")
    merged = ksweep.merge([tmp_path / "last", tmp_path / "run"], tmp_path / "merged")
    assert (merged.complete, merged.adaptive.draws_used) == (True, 34 + 40)


def test_an_export_is_graded_again_without_bias(tmp_path, caplog):
    with ScriptedServer(lambda body: program(body, body["seed"] % 4 == 0)) as server:
        drawn, tasks = {"name": "a", "draws": 20}, [*map(times, (2, 3, 5, 7))]
        path = sweep_file(tmp_path, server.url, drawn, task_list=tasks, workers=1)
        original = ksweep.run(path, until_passes=2, min_draws=3)
    first = [row.passed for row in ksweep.attempts(tmp_path / "run") if row.draw < 3]
    flags = {"tasks": write_lines(tmp_path / "tasks.jsonl", tasks), "sandbox": "native"}
    assert original.pass_at_k[1] != pytest.approx(sum(first) / 12)
    for name in ("again.jsonl", "again.csv"):
        ksweep.export(tmp_path / "run", tmp_path / name)
    flags |= {"samples": tmp_path / "again.jsonl", "out": tmp_path / "again"}
    report = ksweep.run(**flags, workers=1)
    assert (report.candidates, report.pass_at_k[1]) == (12, pytest.approx(sum(first) / 12))
    assert "rows past min_draws are skipped" in caplog.text
    read = [*each_task(flags["tasks"])]
    from_csv = read_samples([tmp_path / "again.csv"], read, {t.task_id for t in read}, Counter())
    assert len([*from_csv]) == 12
    report = ksweep.run(**flags, workers=1, until_passes=2, min_draws=3)
    assert report.pass_at_k[1] == original.pass_at_k[1]
    assert ksweep.run(**flags, workers=1).pass_at_k == report.pass_at_k


def test_select_stops_drawing_on_a_settled_vote(tmp_path):
    def script(body):
        factor = factor_in(body)
        return f"```python\ndef f(x): return x * {factor} + (x > 2) * {body['seed'] % factor}\n```"

    with ScriptedServer(script) as server:
        drawn, tasks = {"name": "a", "draws": 30}, [times(1), times(2)]
        path = sweep_file(tmp_path, server.url, drawn, task_list=tasks, workers=1)
        sure, split = ksweep.select(path, stop_early=0.95)
        asked = len(server.requests)
        assert ksweep.select(path, stop_early=0.95) == [sure, split]
    assert (sure.selector, sure.settled, sure.candidates, sure.support) == ("majority", True, 4, 4)
    assert (split.settled, split.candidates, split.support) == (False, 30, 15)
    assert 34 <= asked == len(server.requests) <= 1.2 * 34
    assert ksweep.select(tmp_path / "run", stop_early=0.95) == [sure, split]
