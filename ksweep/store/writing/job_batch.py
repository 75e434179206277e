"""Jobs as the driver holds them: packed, in arrays. It opens one only for a caller that looks."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ksweep.executor.jobs import Job, Outcome
from ksweep.store.columns import Integers
from ksweep.store.writing.results import HEAD, PackedJobs, Results, unpack_jobs
from ksweep.tasks.verdicts import Failure, Judgement

_SIZE, _END, _BUFFER_ID = 4, 5, 6  # The columns of a head, after its two keys.


class Jobs(Sequence[Job]):
    """A slice, or an array of places or of flags, gives other `Jobs`.

    Jobs that came together share the buffer that holds their bodies, and any one keeps it alive.
    """

    def __init__(self, heads: Integers, buffers: NDArray[np.object_]) -> None:
        self._heads, self._buffers = heads, buffers

    @classmethod
    def of(cls, jobs: Sequence[Job]) -> "Jobs":
        return jobs if isinstance(jobs, Jobs) else cls.opened(PackedJobs.of(jobs))

    @classmethod
    def opened(cls, packed: PackedJobs) -> "Jobs":
        heads = np.frombuffer(packed.heads, "<i8").reshape(-1, HEAD.size // 8)
        buffers, ids = np.empty(len(heads), np.object_), np.full(len(heads), id(packed.bodies))
        buffers.fill(packed.bodies)
        return cls(np.column_stack([heads, heads[:, _SIZE].cumsum(), ids]), buffers)

    @classmethod
    def joined(cls, parts: Iterable[Sequence[Job]]) -> "Jobs":
        first, *others = [*map(cls.of, filter(None, parts))] or [_NO_JOBS]
        if not others:
            return first
        heads = np.concatenate([each._heads for each in (first, *others)])
        return cls(heads, np.concatenate([each._buffers for each in (first, *others)]))

    def __len__(self) -> int:
        return self._buffers.size

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, int):
            return next(iter(self[[index]]))
        return Jobs(self._heads[index], self._buffers[index])

    def __iter__(self) -> Iterator[Job]:
        return iter(unpack_jobs(self.packed()) if self else ())

    def packed(self) -> bytes:
        """Neighbours in a buffer are copied together."""
        ends, ids = self._heads[:, _END], self._heads[:, _BUFFER_ID]
        starts, is_first = ends - self._heads[:, _SIZE], np.ones(len(self), np.bool_)
        is_first[1:] = (starts[1:] != ends[:-1]) | (ids[1:] != ids[:-1])
        spans = starts[is_first].tolist(), ends[np.roll(is_first, -1)].tolist()
        runs = zip(self._buffers[is_first].tolist(), *spans, strict=True)
        return b"".join([memoryview(buffer)[start:end] for buffer, start, end in runs])

    def copy(self) -> "Jobs":
        """In a buffer of their own."""
        return Jobs.opened(PackedJobs(self._heads[:, :_END].tobytes(), self.packed()))

    def keys(self) -> bytes:
        """Joined."""
        return self._heads[:, :2].tobytes()

    @cached_property
    def gradings(self) -> dict[bytes, int]:
        """The key of each, in order, with the place of its first job."""
        words = self._heads[:, 2:4]
        is_first = np.ones(len(self), np.bool_)
        is_first[1:] = (words[1:, 0] != words[:-1, 0]) | (words[1:, 1] != words[:-1, 1])
        firsts: dict[bytes, int] = {}
        keys = np.frombuffer(words[is_first].tobytes(), "V16").tolist()
        for key, place in zip(keys, np.flatnonzero(is_first).tolist(), strict=True):
            firsts.setdefault(key, place)
        return firsts

    def size(self) -> int:
        """In bytes."""
        return int(self._heads[:, _SIZE].sum())


_NO_JOBS = Jobs.of([])


@dataclass(frozen=True)
class Outcomes(Sequence[tuple[Job, Outcome]]):
    """Jobs with their outcomes."""

    judged: Jobs
    results: Results
    failed: list[tuple[Job, Failure]]

    @classmethod
    def of(cls, pairs: Iterable[tuple[Job, Outcome]]) -> "Outcomes":
        if isinstance(pairs, Outcomes):
            return pairs
        pairs = [*pairs]
        judged = [(job, outcome) for job, outcome in pairs if isinstance(outcome, Judgement)]
        failed = [(job, outcome) for job, outcome in pairs if isinstance(outcome, Failure)]
        results = Results.of([(job.key, judgement) for job, judgement in judged])
        return cls(Jobs.of([job for job, _ in judged]), results, failed)

    @classmethod
    def joined(cls, parts: Sequence[Sequence[tuple[Job, Outcome]]]) -> "Outcomes":
        if len(batches := [*map(cls.of, parts)]) == 1:
            return batches[0]
        return cls(
            Jobs.joined(each.judged for each in batches),
            Results.joined([each.results for each in batches]),
            [pair for each in batches for pair in each.failed],
        )

    def __len__(self) -> int:
        return len(self.judged) + len(self.failed)

    def __getitem__(self, index: Any) -> Any:
        return self._pairs[index]

    @cached_property
    def _pairs(self) -> list[tuple[Job, Outcome]]:
        return [*zip(self.judged, self.results.judgements(), strict=True), *self.failed]
