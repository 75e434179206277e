"""The executor actor. It imports no numpy, which would slow its start."""

import sys
import time
from array import array
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import count

from ksweep.cluster.extracting import Page, extract_page
from ksweep.cluster.protocols import Answer
from ksweep.executor.backends.base import Backend
from ksweep.executor.grader import JobGrader
from ksweep.executor.jobs import Grading
from ksweep.store.writing.results import Results, unpack_jobs
from ksweep.tasks.verdicts import Failure, Judgement

CLOSE_SECONDS = 10

_SWITCH_SECONDS = 0.001  # The threads that feed sandboxes wait no longer for extraction.


class ExecutorActor:
    """Owns a grader. One plain call takes jobs and texts, and returns results and new jobs."""

    def __init__(self, backend: Backend, cores: Sequence[int | None]) -> None:
        sys.setswitchinterval(_SWITCH_SECONDS)
        self._grader = JobGrader(backend, cores)
        self._gradings: dict[bytes, Grading] = {}
        self._extractor = ThreadPoolExecutor(1)
        self._numbers: dict[bytes, int] = {}  # Of the jobs that it holds.
        self._next_numbers = count()

    def exchange(
        self,
        gradings: Mapping[bytes, Grading],
        jobs: bytes,
        wait: float,
        forget: Sequence[bytes] = (),
        page: Page | None = None,
    ) -> Answer:
        for key in forget:
            del self._gradings[key]
        self._gradings.update(gradings)
        work = [(job, self._gradings[job.grading]) for job in unpack_jobs(jobs)]
        self._numbers.update(zip((job.key for job, _ in work), self._next_numbers, strict=False))
        extracted = self._extractor.submit(extract_page, page) if page else None
        began = time.monotonic()
        outcomes, returned = self._grader.exchange(work, wait)
        seconds = time.monotonic() - began
        judged, number_of = [(k, e) for k, e in outcomes if type(e) is Judgement], self._numbers.pop
        return Answer(
            array("q", [number_of(key) for key, _ in judged]),
            Results.of(judged),
            {number_of(key): each for key, each in outcomes if type(each) is Failure},
            [*map(number_of, returned)],
            extracted.result() if extracted else None,
            seconds,
        )

    def close(self) -> None:
        self._grader.close(CLOSE_SECONDS)
