"""One problem, with its visible and hidden cases."""

import re
from dataclasses import dataclass, field
from typing import Any

KINDS = ("tests", "call", "stdio", "answer")
KINDS_WITH_AN_ENTRY_POINT = ("tests", "call")
COMPARES = ("exact", "table", "unordered")
MAX_TASK_BYTES = 256 << 20
MAX_EXPECTED_OUTPUT_BYTES = 64 << 20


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
    ignore_case: bool = False
    method: str | None = None  # Of the entry point, which is then a class.
    # Source of `call(program, *args)`, which reaches the entry point through the program's globals.
    adapter: str | None = None
    choices: list[str] = field(default_factory=list)  # Then the expected answer is a letter.

    @property
    def callee(self) -> str:
        """What a `call` case calls, as Python."""
        return f"{self.entry_point}().{self.method}" if self.method else self.entry_point

    @property
    def lacks_expected_values(self) -> bool:
        """Then the reference makes them."""
        return self.kind == "call" and any("expected" not in case for case in self.hidden)

    @property
    def continues(self) -> bool:
        """Whether the prefix opens the entry point, for a completion to finish."""
        opening = rf"\b(def|class) {self.entry_point}\b"
        return bool(self.entry_point and re.search(opening, self.prefix))
