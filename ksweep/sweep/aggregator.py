"""From stored texts to jobs, and from the jobs' outcomes to the run folder.

The driver's time goes here, so texts, jobs and results are handled as arrays. A text is known by
its ticket, which `store.writing.backlog` describes, and a job by its number in the index.
"""

import logging
import time
from collections import defaultdict, deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count

import numpy as np

from ksweep._signals import signals_deferred
from ksweep.cluster import extracting
from ksweep.cluster.extracting import Extracted, Page
from ksweep.executor.jobs import Grading, Job, Outcome, no_code
from ksweep.store.columns import Integers
from ksweep.store.samples import StoredText
from ksweep.store.writing.admission import save_with_references
from ksweep.store.writing.backlog import FLAG_BITS, IS_EXTRACTED, IS_ROW, Backlog
from ksweep.store.writing.job_batch import Jobs, Outcomes
from ksweep.store.writing.ledger import Ledger
from ksweep.sweep.references import References
from ksweep.sweep.sampling.drawing import Drawing
from ksweep.tasks.task import Task
from ksweep.tasks.verdicts import Failure, Judgement

_FEW_REPLIES = 64  # They are extracted here, so that their repairs need not wait for an actor.
_LEAST_PAGE_TEXTS = 256
_LONGEST_SEARCH_SECONDS = 0.25  # For jobs, among texts that turn out to need none.
_READING_SECONDS = 0.02
_MOST_WARNINGS = 20
_MOST_HELD_TEXTS = 20_000
_NO_TEXT = 0  # The ticket of a reference's job.

_log = logging.getLogger("ksweep")


@dataclass
class _Lane:
    """Texts on their way to an executor."""

    backlog: Backlog
    extracting: int = 0
    queued: int = 0
    _jobs: deque[Jobs] = field(default_factory=deque)

    def put(self, jobs: Jobs) -> None:
        if jobs:
            self._jobs.append(jobs)
            self.queued += len(jobs)

    def take(self, most: int) -> list[Jobs]:
        taken, most = [], min(most, self.queued)
        self.queued -= most
        while most:
            if len(jobs := self._jobs.popleft()) > most:
                self._jobs.appendleft(jobs[most:])
            taken.append(jobs[:most])
            most -= len(taken[-1])
        return taken


class Aggregator:
    """Sees that each distinct program runs once, and that every text gets its result."""

    def __init__(
        self,
        ledger: Ledger,
        tasks: Sequence[tuple[Task, Grading]],
        matrices: Mapping[str, Grading],
        references: References,
        drawing: Drawing,
    ) -> None:
        self.gradings = {each.key: each for each in (*(g for _, g in tasks), *matrices.values())}
        self.has_started = False  # A model or an executor has delivered.
        self._ledger = ledger
        self._tasks = tasks
        self._matrices = matrices
        self._references = references
        self._drawing = drawing
        self._positions = {task.task_id: position for position, (task, _) in enumerate(tasks)}
        # Texts of tasks whose expected values their reference has yet to make.
        self._held: defaultdict[str, list[int]] = defaultdict(list)
        self._awaits_expected = any(task.lacks_expected_values for task, _ in tasks)
        for name in references.expected:
            self._take_expected(name)
        # New replies and references go first, since a server or a task may be waiting on them.
        self._urgent, self._stored = _Lane(Backlog()), _Lane(ledger.backlog)
        self._contexts: dict[int, bytes] = {}
        self._pages: dict[int, tuple[_Lane, Integers]] = {}  # Those that are being extracted.
        self._page_numbers = count()
        # By job, the texts besides the one that claimed it.
        self._sharing: dict[int, list[int]] = {}
        self._warnings = 0

    @property
    def queued(self) -> int:
        """Programs that wait for an executor."""
        return self._urgent.queued + self._stored.queued

    @property
    def queued_replies(self) -> int:
        return len(self._urgent.backlog) + self._urgent.extracting + self._urgent.queued

    def search(self) -> bool:
        """Looks for a job, unless one is queued. False if there is nowhere left to look."""
        if self.queued:
            return False
        if self._extract_here(_LEAST_PAGE_TEXTS) or self._start_references(1):
            return True
        if self._ledger.plan.is_being_read:
            time.sleep(_READING_SECONDS)
        return self._ledger.plan.is_being_read

    def take_jobs(self, most: int) -> Jobs:
        deadline = time.monotonic() + _LONGEST_SEARCH_SECONDS
        while self.queued < most and not self._pages and time.monotonic() < deadline:
            if not self._extract_here(_LEAST_PAGE_TEXTS):
                break
        if not self._pages and not self._next_lane():
            self._start_references(most - self.queued)
        rest = max(most - self._urgent.queued, 0)
        return Jobs.joined([*self._urgent.take(most), *self._stored.take(rest)])

    def take_page(self, most: int, stock: int) -> Page | None:
        """Texts for an actor to extract, unless `stock` jobs are queued or on their way."""
        if not self._urgent.backlog and self.queued + self._stored.extracting >= stock:
            return None
        return self._next_page(max(most, _LEAST_PAGE_TEXTS))

    def add_extracted(self, extracted: Extracted) -> None:
        """Queues each job that cannot be settled without a sandbox."""
        lane, tickets = self._pages.pop(extracted.number)
        lane.extracting -= tickets.size
        if extracted.failures:
            for place, failure in extracted.failures.items():
                self._give_up([tickets.item(place)], failure)
            tickets = np.delete(tickets, [*extracted.failures])
        jobs, kinds = Jobs.opened(extracted.jobs), np.frombuffer(extracted.kinds, np.uint8)
        tickets = tickets | (kinds == extracting.EXTRACTED) * IS_EXTRACTED
        index = self._ledger.index
        numbers = index.numbers_of(jobs.keys())
        if (is_judged := index.are_judged(numbers)).any():
            self._share(jobs[is_judged], tickets[is_judged], numbers[is_judged])
        is_first, lacks_code = index.claim(numbers, tickets), kinds == extracting.NO_CODE
        shares = ~is_first & ~is_judged
        for number, ticket in zip(numbers[shares].tolist(), tickets[shares].tolist(), strict=True):
            self._sharing.setdefault(number, []).append(ticket)
        is_to_run = is_first & ~lacks_code
        lane.put(jobs if is_to_run.all() else jobs[is_to_run].copy())
        if unrun := jobs[is_first & lacks_code]:
            self._store(Outcomes.of((j, no_code(self.gradings[j.grading], j.form)) for j in unrun))

    def commit(self) -> None:
        self._ledger.commit()

    def add_replies(self, texts: Sequence[StoredText]) -> None:
        """They are paid for, so they are committed before anything else."""
        self.commit()
        self.has_started |= bool(texts)
        tickets = self._ledger.add_replies(texts)
        self._urgent.backlog.add(tickets, np.zeros_like(tickets))
        self._note_verdicts([text.id for text in texts])
        if 0 < len(self._urgent.backlog) <= _FEW_REPLIES:
            self._extract_here(_FEW_REPLIES)

    def record(self, outcomes: Sequence[tuple[Job, Outcome]]) -> None:
        self.has_started |= bool(outcomes)
        batch, running = Outcomes.of(outcomes), self._references.running
        keys = np.frombuffer(batch.judged.keys(), "V16").tolist() if running else []
        if not running.keys().isdisjoint([*keys, *(job.key for job, _ in batch.failed)]):
            batch = Outcomes.of(
                each for each in batch if each[0].key not in running or self._end_reference(*each)
            )
        if batch.judged:
            self._store(batch)
        for job, failure in batch.failed:
            number = self._ledger.index.numbers_of(job.key)
            first = self._ledger.index.release(number).item()
            tickets = [first, *self._sharing.pop(number.item(), ())]
            self._give_up([each for each in tickets if each != _NO_TEXT], failure)

    def _next_lane(self) -> _Lane | None:
        if self._urgent.backlog:
            return self._urgent
        may_take = self._stored.backlog and sum(map(len, self._held.values())) < _MOST_HELD_TEXTS
        return self._stored if may_take else None

    def _next_page(self, most: int) -> Page | None:
        if (lane := self._next_lane()) is None:
            return None
        tickets = self._runnable(lane.backlog.take(most))
        texts, fitting = extracting.packed_texts(self._ledger.texts_of(tickets))
        lane.backlog.put_first(tickets[fitting:])
        tickets, number = tickets[:fitting], next(self._page_numbers)
        self._pages[number] = lane, tickets
        lane.extracting += fitting
        contexts = self._ledger.positions_of(tickets) << 1 | tickets & IS_ROW
        needed = {each: self._context(each) for each in np.unique(contexts).tolist()}
        return Page(number, texts, needed, contexts.tobytes())

    def _context(self, number: int) -> bytes:
        if number not in self._contexts:
            task, grading = self._tasks[number >> 1]
            grading = self._matrices[task.task_id] if number & IS_ROW else grading
            tags = self._ledger.plan.reasoning_tags
            self._contexts[number] = extracting.context_of(task, grading, tags)
        return self._contexts[number]

    def _extract_here(self, most: int) -> bool:
        """False if no text can be taken for now."""
        if page := self._next_page(most):
            self.add_extracted(extracting.extract_page(page))
        return page is not None

    def _store(self, batch: Outcomes) -> None:
        """Stores new results, and gives them to their texts."""
        with signals_deferred():  # Or a result could get its id, and never be written.
            tickets, numbers = self._ledger.add_results(batch.judged, batch.results)
        self._link(tickets[tickets != _NO_TEXT], numbers[tickets != _NO_TEXT])
        listed = enumerate(numbers.tolist() if self._sharing else ())
        if pairs := [(place, each) for place, job in listed for each in self._sharing.pop(job, ())]:
            places, others = np.array(pairs).T
            self._share(batch.judged[places], others, numbers[places])

    def _share(self, jobs: Jobs, tickets: Integers, numbers: Integers) -> None:
        """Gives texts the results that others have had."""
        self._ledger.keep_programs(jobs, tickets, numbers)
        self._link(tickets, numbers)

    def _link(self, tickets: Integers, jobs: Integers) -> None:
        texts = self._ledger.link(tickets, jobs)
        if self._drawing.awaits_verdicts():
            self._note_verdicts(texts.tolist())

    def _note_verdicts(self, texts: Sequence[int]) -> None:
        for text in texts if self._drawing.awaits_verdicts() else ():
            if (fails_visible := self._ledger.fails_a_visible_case(text)) is not None:
                self._drawing.note_verdict(text, fails_visible)

    def _give_up(self, tickets: Sequence[int], failure: Failure) -> None:
        for ticket in tickets:
            self._ledger.add_failure(ticket, failure)
            if not ticket & IS_ROW:
                self._drawing.note_verdict(ticket >> FLAG_BITS, fails_visible=False)
        is_row = tickets[0] & IS_ROW
        if failure.of_task and not is_row:
            self._drawing.close_task(self._ledger.positions_of(np.array(tickets)).item(0))
        elif not failure.of_task and self._warnings < _MOST_WARNINGS:
            self._warnings += 1
            what = "results on the written tests" if is_row else "verdict"
            attempt = self._ledger.first_attempt_with(tickets[0])
            _log.warning("No %s for %s: %s. The sweep goes on.", what, attempt, failure.reason)

    def _start_references(self, most: int) -> bool:
        """Those that no text has asked for. False if there was none."""
        started = 0
        while started < most and self._references.unstarted:
            self._start_reference(next(iter(self._references.unstarted)))
            started += 1
        return started > 0

    def _start_reference(self, name: str) -> None:
        job, grading = self._references.start(name)
        self.gradings.setdefault(grading.key, grading)
        index = self._ledger.index  # A sample may be the very same program.
        index.claim(index.numbers_of(job.key), np.array([_NO_TEXT]))
        self._urgent.put(Jobs.of([job]))

    def _runnable(self, tickets: Integers) -> Integers:
        """Starts their tasks' references. A text that needs the values of one is held back."""
        references = self._references
        if not references.unstarted and not self._awaits_expected:
            return tickets
        positions, may_run = self._ledger.positions_of(tickets), np.ones(tickets.size, np.bool_)
        for position in dict.fromkeys(positions.tolist()):
            task, _ = self._tasks[position]
            if (name := task.task_id) in references.unstarted:
                self._start_reference(name)
            if not task.lacks_expected_values or name in references.expected:
                continue
            waits = (positions == position) & (tickets & IS_ROW == 0)
            may_run &= ~waits
            if name not in references.runs:
                self._held[name] += tickets[waits].tolist()
                continue
            failure = references.runs[name].failure or Failure("its reference fails", of_task=True)
            for ticket in tickets[waits].tolist():
                self._give_up([ticket], failure)
        return tickets[may_run]

    def _end_reference(self, job: Job, outcome: Outcome) -> bool:
        """Whether it is also a verdict that a sample may have."""
        references, ledger = self._references, self._ledger
        name = references.finish(job, outcome)
        references.save(ledger.writer)
        position = self._positions[name]
        if name in references.expected:
            self._take_expected(name)
        if references.runs[name].task_fault:
            self._drawing.close_task(position)
        held = np.array(self._held.pop(name, []), np.int64)
        self._urgent.backlog.add(held, np.zeros_like(held))
        if not references.running and not references.unstarted:
            ledger.plan = save_with_references(ledger.writer, ledger.plan, references.runs)
        is_a_verdict = type(outcome) is Judgement and job.grading == self._tasks[position][1].key
        if ledger.index.are_judged(number := ledger.index.numbers_of(job.key)).item():
            return False
        if is_a_verdict or number.item() in self._sharing:
            return True
        ledger.index.release(number)
        return False

    def _take_expected(self, name: str) -> None:
        key = self._tasks[self._positions[name]][1].key
        self.gradings[key] = self.gradings[key].with_expected(self._references.expected[name])
