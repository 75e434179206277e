"""A model's set of replicas, without Ray: its actors are STAND-INS, and requests are numbers."""

import random
from collections import Counter
from pathlib import Path

import pytest

from ksweep.cluster.generators import replicas
from ksweep.cluster.generators.replicas import ReplicaSet
from ksweep.generation.arms import Model
from ksweep.generation.messages import Refusal, Reply
from ksweep.generation.replica import Report
from ksweep.generation.servers.failure import ReplicaFailure

REPLY = Reply(text="yes")
DEATH = ReplicaFailure("it died", is_lost=True)
MOST_STEPS = 5000


class StandIn:
    """One start of a replica. `script(self)` gives each report, and may take from `held`."""

    call, is_idle, leniency = None, True, 1

    def __init__(self, number, start, script):
        self.number, self.start, self.script = number, start, script
        self.held, self.asked, self.has_ended = [], [], False

    def send(self, requests, is_busy):
        self.held += dict(requests)
        self.asked += dict(requests)

    def receive(self, _):
        assert not self.has_ended
        return self.script(self)

    def answer(self, most=None, outcome=REPLY):
        answered, self.held = self.held[:most], self.held[most:] if most is not None else []
        return Report([(key, outcome) for key in answered], is_ready=True)

    def end(self):
        self.has_ended = True


class Cluster:
    def __init__(self, script, count, concurrency=8, **settings):
        fields = {"serve": ("serve",), "replicas": count, "concurrency": concurrency, **settings}
        self.set = ReplicaSet(Model(key="m", name="m", folder=Path(), **fields), (), self)
        self.script, self.starts, self.error = script, [], None

    def start_waiting(self):
        for replica in self.set.in_state("waiting"):
            earlier = sum(each.number == replica.number for each in self.starts)
            replica.generator = StandIn(replica.number, earlier, self.script)
            self.starts.append(replica.generator)
            replica.become("starting")

    def finished(self, calls, seconds=0):
        return set()

    def ask(self, count):
        outcomes, keys = {}, [*range(count)]
        for _ in range(MOST_STEPS):
            room = self.set.room()
            self.set.send([(key, None) for key in keys[:room]])
            del keys[:room]
            answered, self.error = self.set.receive()
            assert not outcomes.keys() & dict(answered), "a request has two outcomes"
            outcomes |= dict(answered)
            if self.error or len(outcomes) == count:
                return outcomes
        raise AssertionError("it never ends")


def test_requests_go_to_the_replicas_that_are_free():
    cluster = Cluster(lambda each: each.answer({1: None, 2: 1, 3: 0}[each.number]), 3, 12)
    with pytest.raises(AssertionError, match="never ends"):
        cluster.ask(900)
    fast, slow, stuck = (len(each.asked) for each in cluster.starts)
    assert (stuck, fast + slow, fast > 5 * slow) == (8, 892, True)


def test_a_few_requests_are_shared_out_and_so_is_the_concurrency():
    cluster = Cluster(lambda each: each.answer(), 3, 100)
    cluster.ask(9)
    assert [replica.share for replica in cluster.set.replicas] == [34, 33, 33]
    assert [len(each.asked) for each in cluster.starts] == [3, 3, 3]


@pytest.mark.parametrize("seed", range(20))
def test_every_request_gets_one_reply_through_losses_and_none_is_asked_after_it(seed):
    choices, answered = random.Random(seed), set()

    def script(each):
        assert not answered & {*each.held}
        if choices.random() < 0.3:
            return None
        report = each.answer(choices.randrange(6))
        answered.update(dict(report.outcomes))
        return report._replace(failure=DEATH) if choices.random() < 0.04 else report

    cluster = Cluster(script, 3)
    assert (cluster.ask(400), cluster.error) == (dict.fromkeys(range(400), REPLY), None)
    assert len(cluster.starts) > 3
    assert sum(not each.has_ended for each in cluster.starts) <= 3


@pytest.mark.parametrize(("count", "concurrency"), [(1, 1), (1, 32), (1, 512), (4, 128)])
@pytest.mark.parametrize("requests", [1, 3000])
def test_a_request_that_kills_every_replica_is_found_and_given_up_alone(
    count, concurrency, requests
):
    cluster = Cluster(
        lambda each: Report(failure=DEATH) if 0 in each.held else each.answer(), count, concurrency
    )
    outcomes = cluster.ask(requests)
    assert [key for key in outcomes if outcomes[key] != REPLY] == [0]
    assert (len(outcomes), cluster.error) == (requests, None)
    assert len(cluster.starts) <= count + 7


def test_a_replica_that_fails_what_others_answer_is_restarted_and_costs_no_draw(caplog):
    def script(each):
        is_broken = (each.number, each.start) == (1, 0)
        return each.answer(outcome=Refusal("CUDA error")) if is_broken else each.answer(1)

    cluster = Cluster(script, 2)
    assert cluster.ask(100) == dict.fromkeys(range(100), REPLY)
    assert [each.number for each in cluster.starts] == [1, 2, 1]
    assert "fails requests that other replicas answer" in caplog.text


@pytest.mark.parametrize("is_cured", [True, False])
def test_a_lone_replica_that_begins_to_fail_everything_is_restarted_if_that_helps(is_cured):
    def script(each):
        is_broken = len(each.asked) > 20 if not each.start else not is_cured
        return each.answer(outcome=Refusal("the engine is dead") if is_broken else REPLY)

    cluster = Cluster(script, 1)
    outcomes = [*cluster.ask(200).values()]
    assert (len(outcomes), outcomes.count(REPLY)) == (200, 200 if is_cured else 16)
    assert len(cluster.starts) == 2


@pytest.mark.parametrize("seed", range(30))
@pytest.mark.parametrize(("count", "concurrency"), [(1, 2), (2, 2), (2, 4), (3, 24)])
def test_replicas_that_break_in_turn_or_all_at_once_cost_no_draw(seed, count, concurrency):
    choices, broken, replied = random.Random(seed), set(), Counter()

    def script(each):
        if choices.random() < 0.02 and replied.total() < 500:
            working = [start for start in cluster.starts if replied[start]]
            broken.update(choices.sample(working[-count:], min(len(working), count)))
        if choices.random() < 0.3:
            return None
        report = each.answer(choices.randrange(4), Refusal("CUDA") if each in broken else REPLY)
        replied[each] += len(report.outcomes) * (each not in broken)
        return report

    cluster = Cluster(script, count, concurrency)
    assert (cluster.ask(600), cluster.error) == (dict.fromkeys(range(600), REPLY), None)
    assert len(cluster.starts) > count


@pytest.mark.parametrize("count", [1, 3])
def test_bursts_of_requests_that_are_always_refused_cost_one_restart_each_at_most(count):
    def script(each):
        return each.answer(1, Refusal("no") if each.held and each.held[0] // 50 % 2 else REPLY)

    cluster = Cluster(script, count)
    outcomes = cluster.ask(600)
    assert {key for key in outcomes if outcomes[key] != REPLY} == {
        key for key in range(600) if key // 50 % 2
    }
    assert (len(outcomes), len(cluster.starts) <= 2 * count) == (600, True)


def test_a_lone_replica_is_not_restarted_for_refusals_among_its_replies():
    def script(each):
        return each.answer(1, Refusal("no") if each.held and each.held[0] % 5 else REPLY)

    cluster = Cluster(script, 1)
    assert ([*cluster.ask(101).values()].count(REPLY), len(cluster.starts)) == (21, 1)


@pytest.mark.parametrize(("refusal", "times"), [(Refusal("no"), 2), (Refusal("long", True), 1)])
def test_a_request_that_no_replica_answers_is_refused(refusal, times):
    cluster = Cluster(lambda each: each.answer(outcome=refusal), 3)
    assert cluster.ask(30) == dict.fromkeys(range(30), refusal)
    assert {*Counter(key for each in cluster.starts for key in each.asked).values()} == {times}
    assert len(cluster.starts) == 3


def test_a_server_that_no_longer_starts_ends_with_its_log_which_is_not_stored(caplog):
    def script(each):
        if each.start:
            return Report(failure=ReplicaFailure("it ended", "Fix it", ["out of memory"]))
        return Report(failure=DEATH) if len(each.asked) > 20 else each.answer()

    cluster = Cluster(script, 1)
    assert len(cluster.ask(100)) == 16
    assert (cluster.error.reason, len(cluster.starts)) == ("it keeps failing: it ended. Fix it", 4)
    assert "It printed:\n  out of memory" in caplog.text


def test_a_replica_that_never_starts_leaves_the_work_to_the_others():
    failure = ReplicaFailure("it ended")
    cluster = Cluster(lambda e: Report(failure=failure) if e.number == 1 else e.answer(1), 2)
    assert (len(cluster.ask(50)), cluster.error) == (50, None)
    assert [replica.state for replica in cluster.set.replicas] == ["failed", "ready"]


def test_a_model_that_dies_on_every_request_is_stopped():
    cluster = Cluster(lambda each: Report(failure=DEATH) if each.held else each.answer(), 2)
    assert REPLY not in cluster.ask(100).values()
    assert ("keeps failing: it died" in cluster.error.reason, len(cluster.starts)) == (True, 12)


def test_a_model_without_a_node_does_not_wait_for_ever(monkeypatch):
    cluster = Cluster(None, 1, serve_timeout=1000)
    assert cluster.set.receive().error is None
    later = replicas.time.monotonic() + 2000
    monkeypatch.setattr(replicas.time, "monotonic", lambda: later)
    assert "no node has had room for it for 1000 s" in cluster.set.receive().error.reason
