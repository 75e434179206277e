"""How an attempt did."""

from typing import NamedTuple

VERDICTS = ("pass", "wrong", "error", "timeout", "memory", "output_limit", "no_code")


class Judgement(NamedTuple):
    """One program's outcome on one task, under one set of limits."""

    verdict: str
    detail: str
    visible_passed: bool | None  # None: no visible case applies.
    visible_detail: str | None
    eligible: bool
    behaviour: bytes | None  # The digests of its hidden outputs in a row, if it gave them all.
    missing_module: str | None
    cases: bytes  # Each case's outcome, packed.
    outputs: dict[bytes, bytes]  # Digest: normal form, packed.


class Failure(NamedTuple):
    """A failure of ours, or of the task's own code. It is never a verdict."""

    reason: str
    of_task: bool


class AttemptRow(NamedTuple):
    """What the analysis needs of a stored attempt. An unjudged one has no verdict."""

    draw: int
    arm: str
    attempt: int
    verdict: str | None
    visible_passed: bool | None
    eligible: bool | None
    behaviour: bytes | None
    missing_module: str | None
    accepted: bool = False  # It ended its draw under an earlier grading.
