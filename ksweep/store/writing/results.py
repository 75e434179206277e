"""Jobs and judgements by the batch, as an actor packs them for the driver. It needs no numpy."""

import struct
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple

import msgpack

from ksweep.executor.jobs import Job
from ksweep.executor.runner.wire import PACKING, pack, unpack
from ksweep.store.writing.writer import NULL
from ksweep.tasks.verdicts import VERDICTS, Judgement

HEAD = struct.Struct("<16s16sq")  # A job's key, its grading's, and its size.
FAILS_VISIBLE = 0x80
# A byte that says all that scheduling needs of a verdict, and whether it passed the visible cases.
STATES = {
    (verdict, visible_passed): number + FAILS_VISIBLE * (visible_passed is False)
    for number, verdict in enumerate(VERDICTS)
    for visible_passed in (True, False, None)
}

_COLUMNS = {  # A judgement's fields but the last, each with its type here and for sqlite3.
    "verdict": (str, str),
    "detail": (str, str),
    "visible_passed": (bool, int),
    "visible_detail": (str, str),
    "eligible": (bool, int),
    "behaviour": (bytes, bytearray),
    "missing_module": (str, str),
    "cases": (bytes, bytearray),
}


class PackedJobs(NamedTuple):
    """Each job, and apart from it all that the driver needs to know of it."""

    heads: bytes
    bodies: bytes

    @classmethod
    def of(cls, jobs: Sequence[Job]) -> "PackedJobs":
        bodies = [*map(msgpack.Packer(**PACKING).pack, jobs)]
        pairs = zip(jobs, bodies, strict=True)
        heads = [HEAD.pack(job.key, job.grading, len(body)) for job, body in pairs]
        return cls(b"".join(heads), b"".join(bodies))


def unpack_jobs(bodies: bytes) -> list[Job]:
    unpacker = msgpack.Unpacker(
        use_list=False, unicode_errors="surrogatepass", max_buffer_size=max(len(bodies), 1)
    )
    unpacker.feed(bodies)
    return [tuple.__new__(Job, fields) for fields in unpacker]


class Results(NamedTuple):
    """The judgements of some jobs, as columns that sqlite3 takes as they are."""

    states: bytes
    columns: dict[str, list[Any]]  # Of the table `verdicts`.
    outputs: dict[bytes, bytes]  # Of them all.
    output_digests: list[bytes]  # Of each, packed many at a time.

    @classmethod
    def of(cls, judged: Sequence[tuple[bytes, Judgement]]) -> "Results":
        keys, judgements = [key for key, _ in judged], [each for _, each in judged]
        columns: dict[str, list[Any]] = {"job": [*map(bytearray, keys)]}
        for place, (name, (_, bound)) in enumerate(_COLUMNS.items()):
            values = [each[place] for each in judgements]
            # Equal values become one object, which is pickled once.
            shared = {value: NULL if value is None else bound(value) for value in {*values}}
            columns[name] = [*map(shared.__getitem__, values)]
        return cls(
            bytes([STATES[each.verdict, each.visible_passed] for each in judgements]),
            columns,
            {digest: body for each in judgements for digest, body in each.outputs.items()},
            [pack([[*each.outputs] for each in judgements])],
        )

    @classmethod
    def joined(cls, parts: Sequence["Results"]) -> "Results":
        columns: dict[str, list[Any]] = {name: [] for name in ("job", *_COLUMNS)}
        outputs, digests = dict[bytes, bytes](), list[bytes]()
        for part in parts:
            for name, values in part.columns.items():
                columns[name] += values
            outputs |= part.outputs
            digests += part.output_digests
        return cls(b"".join(part.states for part in parts), columns, outputs, digests)

    def judgements(self) -> Iterator[Judgement]:
        fields: list[list[Any]] = [
            [None if value == NULL else own(value) for value in self.columns[name]]
            for name, (own, _) in _COLUMNS.items()
        ]
        digests = chain.from_iterable(map(unpack, self.output_digests))
        outputs = [{key: self.outputs[key] for key in keys} for keys in digests]
        return map(Judgement._make, zip(*fields, outputs, strict=True))
