"""The parts that store texts and results by the batch, each against a plain way of doing it."""

import random
import sqlite3
import struct
from collections import Counter

import numpy as np
import pytest

from ksweep import InputError
from ksweep.cluster.held_jobs import HeldJobs
from ksweep.cluster.protocols import Answer
from ksweep.executor.jobs import Job, digest
from ksweep.store import folder
from ksweep.store.writing import intake, text_index
from ksweep.store.writing.backlog import Backlog
from ksweep.store.writing.digest_table import DigestTable
from ksweep.store.writing.job_batch import Jobs, Outcomes
from ksweep.store.writing.results import Results
from ksweep.store.writing.text_index import TextIndex
from ksweep.store.writing.writer import NULL, insert
from ksweep.tasks.samples.reading import Sample
from ksweep.tasks.verdicts import Failure, Judgement


@pytest.fixture
def database():
    connection = sqlite3.connect(":memory:", isolation_level=None)
    folder.create_tables(connection)
    return connection


def test_digests_are_numbered_as_by_a_dictionary_though_their_slots_collide():
    chance, table, known = random.Random(0), DigestTable(), {}
    words = [-(2**63), -1, 0, 1024, 2**63 - 1]

    def some_digest():
        return struct.pack(
            "<qq", chance.choice([*words, chance.getrandbits(63)]), chance.randrange(-400, 400)
        )

    for size in (0, 1, 5, 700, 1, 3000, 64):
        digests = [*dict.fromkeys(some_digest() for _ in range(size))]
        assert table.find(b"".join(digests)).tolist() == [known.get(each, 0) for each in digests]
        digests += digests[:9]
        for each, number in zip(digests, table.numbers_of(b"".join(digests)), strict=True):
            assert known.setdefault(each, number) == number
        for each in (some_digest() for _ in range(300)):
            assert table.number_of(each) == known.setdefault(each, len(known) + 1)
    assert table.find(b"".join(known)).tolist() == [*known.values()]
    assert sorted(known.values()) == [*range(1, len(table) + 1)]


@pytest.mark.parametrize("count", [0, 1, 63, 64, 200])
def test_columns_are_inserted_as_their_rows_would_be(count):
    connection = sqlite3.connect(":memory:")
    connection.execute("CREATE TABLE t (a, same, ends_alike, never, sometimes, minus_one)")
    columns = {
        "a": range(count),
        "same": ["x"] * count,
        "ends_alike": [min(n, count - 1 - n) for n in range(count)],
        "never": [NULL] * count,
        "sometimes": [NULL if n % 2 else "-1" for n in range(count)],
        "minus_one": [-1] * count,
    }
    insert(connection.executemany, "t", columns, nullable=["never", "sometimes"])
    assert connection.execute("SELECT * FROM t ORDER BY rowid").fetchall() == [
        (n, "x", min(n, count - 1 - n), None, None if n % 2 else "-1", -1) for n in range(count)
    ]


@pytest.mark.parametrize("seed", range(20))
def test_any_choice_of_jobs_from_several_buffers_is_those_jobs(seed):
    choices = random.Random(seed)
    # Of one size, so that a job of one buffer may start just where a job of another ends.
    jobs = [Job(digest(n), digest(0), "solution", f"{n:03}") for n in range(30)]
    joined = Jobs.joined(Jobs.of(jobs[start : start + 10]) for start in (0, 10, 20))
    places = [0, 11, 22, *sorted(choices.sample(range(30), choices.randrange(30)))]
    chosen = joined[np.array(places)]
    assert [*chosen] == [*chosen.copy()] == [jobs[place] for place in places]
    assert (chosen[-1], chosen.size()) == (jobs[places[-1]], len(chosen.packed()))


def test_a_text_keeps_its_id_whether_or_not_its_index_entry_was_saved(database, monkeypatch):
    monkeypatch.setattr(text_index, "_SAVED_AT_ONCE", 16)
    for names in (range(10), range(5, 90), range(100, 0, -3)):
        digests, bodies = [digest(n) for n in names], [str(n).encode() for n in names]
        index = TextIndex(database, database.executemany)
        ids = index.add_many(digests, ["reply"] * len(names), bodies).tolist()
        ids.append(index.add(digests[0], "reply", bodies[0]))
        stored = dict(database.execute("SELECT id, body FROM texts"))
        assert [stored[each] for each in ids] == [*bodies, bodies[0]]
        assert len({*stored.values()}) == len(stored)
    database.execute("DELETE FROM texts WHERE id > 70")
    with pytest.raises(sqlite3.DatabaseError, match="last rows of its table texts"):
        TextIndex(database, database.executemany)


def test_the_backlog_gives_the_lowest_round_first_whenever_it_came():
    backlog = Backlog()
    backlog.add(np.array([1, 2, 3, 4]), np.array([5, 0, 5, 9]))
    assert backlog.take(2).tolist() == [2, 1]
    backlog.add(np.array([5, 6]), np.array([9, 0]))
    backlog.put_first(np.array([1]))
    assert (len(backlog), backlog.take(99).tolist(), len(backlog)) == (5, [1, 6, 3, 4, 5], 0)


def test_outcomes_come_out_of_their_columns_as_they_went_in():
    outcomes = [
        Judgement("pass", "ok", True, "ok", True, b"ab", None, b"\x90", {b"a": b"1", b"b": b"2"}),
        Judgement("error", "-1", None, None, False, None, "numpy", b"", {}),
        Judgement("wrong", "", False, "no", False, b"", None, b"\0", {b"b": b"2"}),
        Failure("lost", of_task=False),
    ]
    pairs = [
        (Job(digest(n), digest("g"), "solution", "\ud800"), each) for n, each in enumerate(outcomes)
    ]
    assert repr([*Outcomes.of(pairs)]) == repr(pairs)
    assert repr([*Outcomes.joined([pairs[:2], [], pairs[2:]])]) == repr(pairs)


def test_an_executors_answers_are_matched_to_its_jobs_in_any_order():
    jobs, held = (
        [Job(digest(n), digest(n % 4 // 2), "solution", str(n)) for n in range(7)],
        HeldJobs(),
    )
    held.add(Jobs.of(jobs[:4]))
    held.deliver(Answer([], Results.of([]), {}, [1], None))
    held.add(Jobs.of(jobs[4:]))
    lost = Failure("lost", of_task=False)
    finished, returned, _ = held.deliver(Answer([5, 0], Results.of([]), {3: lost}, [6], None))
    assert ([*finished.judged], finished.failed) == ([jobs[5], jobs[0]], [(jobs[3], lost)])
    assert ([*returned], [*held.jobs]) == ([jobs[6]], [jobs[2], jobs[4]])
    assert Jobs.of(jobs).gradings == {digest(0): 0, digest(1): 2}


def batches(*rows):
    samples = [
        Sample(f"line {n}", "t", "a", "program", draw, attempt, "reply", text, {})
        for n, (draw, attempt, text) in enumerate(rows, 1)
    ]
    return [*intake.batches_of(lambda _: samples)]


@pytest.mark.parametrize("batch_bytes", [1, 600, 1 << 20])
def test_samples_are_checked_against_those_of_other_batches(batch_bytes, monkeypatch, caplog):
    monkeypatch.setattr(intake, "_BATCH_BYTES", batch_bytes)
    found = batches((1, 1, "r"), (0, 0, "\ud800"), (1, 0, "y"), (0, 0, "\ud800"), (2, 0, "y"))
    assert [
        (draw, attempt, intake.decode(each.bodies[text]), each.digests[text])
        for each in found
        for draw, attempt, text in zip(each.draws, each.attempts, each.text_numbers, strict=True)
    ] == [
        (*key, text, digest("t", "reply", text))
        for *key, text in [(1, 1, "r"), (0, 0, "\ud800"), (1, 0, "y"), (2, 0, "y")]
    ]
    assert sum((Counter(each.series) for each in found), Counter()) == {("a", "t"): 3}
    assert "line 4 repeats an earlier line" in caplog.text
    with pytest.raises(InputError, match=r"line 4: .* draw 0, attempt 0 is already at line 1"):
        batches((0, 0, "x"), (1, 0, "y"), (2, 0, "z"), (0, 0, "other"))
    with pytest.raises(InputError, match=r"line 1: .* draw 7, attempt 1 has no attempt 0"):
        batches((7, 1, "x"), (1, 0, "y"), (2, 0, "z"), (3, 0, "w"))
