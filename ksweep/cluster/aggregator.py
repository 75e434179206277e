"""The one writer. It lives with the driver, next to the run folder."""

import time
from collections import Counter, deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import islice, starmap

from ksweep.cluster.drawing import Drawing
from ksweep.cluster.progress import Progress
from ksweep.cluster.totals import RunningTotals
from ksweep.executor.jobs import Grading, Job, failed_throughout, job_for
from ksweep.generation.extraction import extract
from ksweep.generation.messages import Refusal, Reply
from ksweep.store.backlog import Slot
from ksweep.store.ledger import Ledger, StoredVerdict, Text
from ksweep.store.reader import Reader
from ksweep.tasks.task import Task
from ksweep.tasks.verdicts import VERDICTS, Failure, Judgement

_COMMIT_SECONDS = 0.5
_SCORING_SECONDS = 0.02  # A commit: what the running totals may take.
_RATE_COMMITS = 40


@dataclass
class _InFlight:
    texts: list[Text]  # Equal programs run once, whichever texts they came from.
    was_extracted: bool


class Aggregator:
    def __init__(
        self,
        ledger: Ledger,
        reader: Reader,
        tasks: Sequence[tuple[Task, Grading]],
        drawing: Drawing,
        on_progress: Callable[[Progress], None] | None,
    ) -> None:
        self.drawing = drawing
        self.gradings = {grading.key: grading for _, grading in tasks}
        self._ledger = ledger
        self._tasks = tasks
        self._on_progress = on_progress
        self._in_flight: dict[bytes, _InFlight] = {}
        self._ready: deque[Job] = deque()
        self._stored_jobs = filter(None, starmap(self._job_for, ledger.pending()))
        self._stored = ledger.total
        self._verdicts = Counter(ledger.verdicts_at_start)
        self._done = self._verdicts.total()
        self._totals = RunningTotals(reader, stale=range(len(tasks)) if self._done else [])
        self._committed_at = time.monotonic()
        self._is_flowing = False
        self._history: deque[tuple[float, int]] = deque(maxlen=_RATE_COMMITS)

    @property
    def queued(self) -> int:
        """Programs that wait for an executor."""
        return len(self._ready)

    def has_work(self) -> bool:
        if not self._ready:
            self._ready.extend(islice(self._stored_jobs, 1))
        return bool(self._ready) or self.drawing.has_work()

    def take_jobs(self, most: int) -> list[Job]:
        """New replies go first, since a server may be waiting on their repairs."""
        jobs = [self._ready.popleft() for _ in range(min(most, len(self._ready)))]
        return [*jobs, *islice(self._stored_jobs, most - len(jobs))]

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
        self._ready.extend(filter(None, starmap(self._job_for, stored)))

    def _job_for(self, text: Text, form: str, body: str) -> Job | None:
        """None if the text is settled without a sandbox, or waits for an equal program."""
        task, grading = self._tasks[text.position]
        program = extract(task, form, body)
        job = job_for(grading, *(program or (form, "")))
        if job.key in self._in_flight:
            self._in_flight[job.key].texts.append(text)
        elif stored := self._ledger.find(job.key):
            self._link(text, stored)
        elif program is None:
            is_answer = form == "direct" or task.kind == "answer"
            why = "the reply holds no answer" if is_answer else "the text holds no code"
            judgement = failed_throughout(grading, form, "no_code", why)
            self._link(text, self._ledger.add_verdict(job.key, None, judgement))
        else:
            self._in_flight[job.key] = _InFlight([text], job.form != form)
            return job
        return None

    def record(self, job: Job, outcome: Judgement | Failure) -> None:
        self._is_flowing = True
        waiting = self._in_flight.pop(job.key)
        if isinstance(outcome, Failure):
            for text in waiting.texts:
                self._ledger.add_failure(text, outcome)
                self._done += text.attempts
                self.drawing.note_verdict(text, fails_a_visible_case=False)
                if outcome.of_task:
                    self.drawing.note_broken_task(text.position)
            return
        program = (job.form, job.text) if waiting.was_extracted else None
        stored = self._ledger.add_verdict(job.key, program, outcome)
        for text in waiting.texts:
            self._link(text, stored)

    def tick(self) -> None:
        if time.monotonic() - self._committed_at >= _COMMIT_SECONDS:
            self.commit()
            self.publish(_SCORING_SECONDS)

    def commit(self) -> None:
        self._ledger.commit()
        self._committed_at = time.monotonic()

    def publish(self, scoring_seconds: float) -> None:
        self._totals.refresh(scoring_seconds)
        now = time.monotonic()
        if not self._is_flowing:
            self._history.clear()  # The rate would measure Ray's start.
        self._history.append((now, self._done))
        since, done_then = self._history[0]
        rate = (self._done - done_then) / (now - since) if now > since else None
        total = self._stored + self.drawing.expected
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
        if self._on_progress:
            self._on_progress(progress)

    def _link(self, text: Text, stored: StoredVerdict) -> None:
        self._ledger.link(text, stored)
        self._verdicts[stored.verdict] += text.attempts
        self._done += text.attempts
        self._totals.mark_stale(text.position)
        self.drawing.note_verdict(text, stored.visible_passed not in (True, None))
