"""One problem, with its visible and hidden cases."""

import re
from dataclasses import dataclass, field
from typing import Any

KINDS = ("tests", "call", "stdio", "answer")
GRADED_KINDS = ("tests", "call")
COMPARES = ("exact", "table", "unordered")


@dataclass(frozen=True)
class Task:
    task_id: str
    kind: str
    hidden: list[Any]
    visible: list[Any] = field(default_factory=list)
    prompt: str = ""
    entry_point: str = ""
    prefix: str = ""
    compare: str = "exact"
    tolerance: float | None = None
    checker: str | None = None
    starter: str | None = None
    reference: str | None = None
    family: str | None = None
    timeout: float | None = None
    memory: int | None = None
    shared_process: bool = False

    @property
    def continues(self) -> bool:
        """Whether the prefix opens the entry point, for a completion to finish."""
        return bool(re.search(rf"\b(def|class) {self.entry_point}\b", self.prefix))
