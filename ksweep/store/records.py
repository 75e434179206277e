"""One task's attempts with what a report needs beside their verdicts, as columns."""

import json
from collections.abc import Sequence
from itertools import compress
from typing import Any, NamedTuple

from ksweep.tasks.verdicts import AttemptRow


class Records(NamedTuple):
    rows: Sequence[AttemptRow]
    texts: Sequence[int]
    facts: Sequence[dict[str, Any]]
    failed_assertions: Sequence[str | None]

    @classmethod
    def of(cls, stored: Sequence[tuple[Any, ...]]) -> "Records":
        """From an `AttemptRow`'s columns, followed by the other three."""
        if not stored:
            return cls([], [], [], [])
        *columns, texts, facts, assertions = zip(*stored, strict=True)
        rows = [*map(AttemptRow._make, zip(*columns, strict=True))]
        # One call for all takes half the time of one each.
        parsed = json.loads(f"[{','.join(facts)}]")
        return cls(rows, texts, parsed, assertions)

    def where(self, flags: Sequence[bool]) -> "Records":
        return self if all(flags) else Records._make([*compress(each, flags)] for each in self)
