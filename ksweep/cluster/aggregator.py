"""The one writer. It lives with the driver, next to the run folder."""

import logging
import time
from collections import Counter, deque
from collections.abc import Callable, Iterable, Sequence

from ksweep.cluster.drawing import Drawing
from ksweep.cluster.progress import Progress, Rate
from ksweep.cluster.stopping import signals_deferred
from ksweep.cluster.totals import RunningTotals
from ksweep.executor.jobs import Grading, Job, failed_throughout, job_for
from ksweep.executor.pool import Outcome
from ksweep.generation.extraction import extract
from ksweep.generation.messages import Refusal, Reply
from ksweep.store.backlog import Slot
from ksweep.store.ledger import Ledger, Text
from ksweep.store.reader import Reader
from ksweep.store.verdict_index import StoredVerdict
from ksweep.tasks.task import Task
from ksweep.tasks.verdicts import VERDICTS, Failure

_COMMIT_SECONDS = 0.5
_SCORING_SHARE = 0.04  # Of the driver's time: what the running totals may take.
_FEW_TEXTS, _PAGE_TEXTS = 16, 256
_LONGEST_SEARCH_SECONDS = 0.25  # For jobs, among texts that turn out to need none.
_NAMED_FAILURES = 20

_log = logging.getLogger("ksweep")


class Aggregator:
    def __init__(
        self,
        ledger: Ledger,
        reader: Reader,
        tasks: Sequence[tuple[Task, Grading]],
        drawing: Drawing,
        on_progress: Callable[[Progress], None],
    ) -> None:
        self.drawing = drawing
        self.gradings = {grading.key: grading for _, grading in tasks}
        self._ledger = ledger
        self._tasks = tasks
        self._on_progress = on_progress
        # By job: whether extraction made it, and its texts. Equal programs run once.
        self._in_flight: dict[bytes, tuple[bool, list[Text]]] = {}
        self._ready: deque[Job] = deque()
        self._stored = ledger.total
        self._verdicts = Counter(ledger.verdicts_at_start)
        self._done = self._verdicts.total()
        self._failures = 0
        self._totals = RunningTotals(reader, stale=range(len(tasks)) if self._done else [])
        self._committed_at = self._may_score_at = time.monotonic()
        self._is_flowing = False
        self._rate = Rate()

    @property
    def queued(self) -> int:
        """Programs that wait for an executor."""
        return len(self._ready)

    def has_work(self) -> bool:
        while not self._ready and self._ledger.has_pending():
            self._queue(self._ledger.take_pending(_FEW_TEXTS))
            self.tick()
        return bool(self._ready) or self.drawing.has_work()

    def take_jobs(self, most: int) -> list[Job]:
        """New replies go first, since a server may be waiting on their repairs."""
        ready, deadline = self._ready, time.monotonic() + _LONGEST_SEARCH_SECONDS
        while len(ready) < most and self._ledger.has_pending() and time.monotonic() < deadline:
            self._queue(self._ledger.take_pending(min(most - len(ready), _PAGE_TEXTS)))
        return [ready.popleft() for _ in range(min(most, len(ready)))]

    def store_answers(self, answers: Sequence[tuple[Slot, Reply | Refusal]]) -> None:
        stored = []
        for slot, answer in answers:
            if isinstance(answer, Refusal):
                self.drawing.refuse(slot, answer, self._tasks[slot.position][0].task_id)
            else:
                stored.append(self.drawing.receive(slot, answer))
        if answers:
            self._ledger.commit()
        self._stored += len(stored)
        self._is_flowing |= bool(stored)
        self._queue(stored)

    def _queue(self, texts: Sequence[tuple[Text, str, str]]) -> None:
        """Makes a job of each text that is not settled without a sandbox."""
        programs = [
            extract(self._tasks[text.position][0], form, body) for text, form, body in texts
        ]
        jobs = [
            job_for(self._tasks[text.position][1], *(program or (form, "")))
            for (text, form, _), program in zip(texts, programs, strict=True)
        ]
        found = self._ledger.find([job.key for job in jobs])
        with signals_deferred():
            for (text, form, _), program, job, stored in zip(
                texts, programs, jobs, found, strict=True
            ):
                if stored:
                    self._link(text, stored)
                elif job.key in self._in_flight:
                    self._in_flight[job.key][1].append(text)
                elif program:
                    self._in_flight[job.key] = job.form != form, [text]
                    self._ready.append(job)
                else:
                    self._link(text, self._ledger.find([job.key])[0] or self._no_code(text, job))
        self._ledger.flush()

    def _no_code(self, text: Text, job: Job) -> StoredVerdict:
        task, grading = self._tasks[text.position]
        is_answer = job.form == "direct" or task.kind == "answer"
        why = "the reply holds no answer" if is_answer else "the text holds no code"
        judgement = failed_throughout(grading, job.form, "no_code", why)
        return self._ledger.add_verdict(job.key, None, judgement)

    def record(self, outcomes: Iterable[tuple[Job, Outcome]]) -> None:
        failed = []
        with signals_deferred():  # Or a verdict could get its number, and never its row.
            for job, outcome in outcomes:
                self._is_flowing = True
                was_extracted, texts = self._in_flight.pop(job.key)
                if isinstance(outcome, Failure):
                    failed.append((texts, outcome))
                    continue
                program = (job.form, job.text) if was_extracted else None
                stored = self._ledger.add_verdict(job.key, program, outcome)
                for text in texts:
                    self._link(text, stored)
        self._ledger.flush()
        for texts, failure in failed:
            self._leave_unjudged(texts, failure)

    def _leave_unjudged(self, texts: Sequence[Text], failure: Failure) -> None:
        for text in texts:
            self._ledger.add_failure(text, failure)
            self._done += text.attempts
            self.drawing.note_verdict(text, fails_a_visible_case=False)
        if failure.of_task:
            self.drawing.note_broken_task(texts[0].position)
        elif (count := self._failures + 1) <= _NAMED_FAILURES:
            self._failures = count
            attempt = self._ledger.first_attempt_with(texts[0])
            _log.warning("No verdict for %s: %s. The sweep goes on.", attempt, failure.reason)

    def tick(self) -> None:
        now = time.monotonic()
        if now - self._committed_at >= _COMMIT_SECONDS:
            self.commit()
            self.publish(_SCORING_SHARE * _COMMIT_SECONDS if now >= self._may_score_at else 0)

    def commit(self) -> None:
        self._ledger.commit()
        self._committed_at = time.monotonic()

    def publish(self, scoring_seconds: float) -> None:
        if scoring_seconds:
            before = time.monotonic()
            self._totals.refresh(scoring_seconds)  # One large task can take much longer.
            self._may_score_at = before + (time.monotonic() - before) / _SCORING_SHARE
        if not self._is_flowing:
            self._rate = Rate()  # It would measure Ray's start.
        rate, total = self._rate.at(self._done), self._stored + self.drawing.expected
        progress = Progress(
            done=self._done,
            total=total,
            rate=rate,
            seconds_left=(total - self._done) / rate if rate else None,
            verdicts={name: self._verdicts[name] for name in VERDICTS},
            tasks=self._totals.tasks,
            selectors=self._totals.correct(),
            tokens=round(self.drawing.budget.tokens),
        )
        self._on_progress(progress)

    def _link(self, text: Text, stored: StoredVerdict) -> None:
        self._ledger.link(text, stored)
        self._verdicts[stored.verdict] += text.attempts
        self._done += text.attempts
        self._totals.mark_stale(text.position)
        self.drawing.note_verdict(text, stored.fails_a_visible_case)
