"""One problem, with its visible and hidden cases."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

from ksweep.tasks.harness import HARNESSES, Harness
from ksweep.tasks.languages import PYTHON, split_form
from ksweep.tasks.syntax.items import open_braces

COMPARES = ("exact", "table", "unordered")
SNIPPET = "__snippet__"  # Where a test finds a program that it runs itself, as text.
MAX_TASK_BYTES = 256 << 20

_LATER_FIELDS = (
    *("language", "closing", "stop", "defined_by_tests", "used_by_tests", "example_tests"),
    "other_references",
)
_ADAPTER = """
def call(program, *args):
    if {condition}:
        return getattr(program["{owner}"](), {name!r})(*args)
    if {name!r} not in program:
        raise NameError("the program does not define {entry_point}")
    return program[{name!r}](*args)
"""


def function_or_method(entry_point: str, method: str | None = None) -> str:
    """An adapter for the sets that accept both. A function may be a method of `Solution`."""
    owner, name = (entry_point, method) if method else ("Solution", entry_point)
    condition = f"{owner!r} in program" if method else f'hasattr(program.get("{owner}"), {name!r})'
    return _ADAPTER.format(condition=condition, owner=owner, name=name, entry_point=entry_point)


@dataclass(frozen=True)
class Task:
    """A problem, in the one form that every task format is read into."""

    task_id: str
    kind: str
    hidden: Sequence[Any]
    visible: Sequence[Any] = field(default_factory=list)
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
    module: str = "solution"  # The name under which tests can import the program.
    files: dict[str, str] = field(default_factory=dict)
    language: str = PYTHON

    # The rest are the rules of public sets, which only their readers give.
    instruction: str | None = None  # The prompt for chat models, where a set has a second one.
    preamble: str = ""  # Runs before the prefix, and is not shown to the model.
    libraries: list[str] = field(default_factory=list)  # Modules, headers or crates that it needs.
    optional_libraries: list[str] = field(default_factory=list)  # Shown if they are installed.
    is_snippet: bool = False
    is_lenient: bool = False  # A script's exit status is ignored, and it may `return`.
    visible_counts: bool = False  # Towards the verdict.
    base_cases: int = 0  # The first hidden ones, which have a score of their own.
    relative_tolerance: float | None = None  # Then `tolerance` is absolute, and the two add up.
    has_default_limits: bool = False  # They are the set's, and a user's own replace them.
    reference_factor: float | None = None  # A case may also take the reference's time, times this.
    total_timeout: float | None = None  # For all cases together.
    # Source of `call(program, *args)`, which reaches the entry point through the program's globals.
    adapter: str | None = None
    choices: list[str] = field(default_factory=list)  # Then the expected answer is a letter.
    closing: str = ""  # The braces that a program leaves open, since its tests begin with them.
    stop: list[str] = field(default_factory=list)  # A completion ends before the first of these.

    defined_by_tests: list[str] = field(default_factory=list)  # Names that a program must not take.
    used_by_tests: list[str] = field(
        default_factory=list
    )  # Go's packages, which a program imports.
    example_tests: list[str] = field(default_factory=list)  # The prompt's examples, as cases.
    other_references: dict[str, str] = field(default_factory=dict)  # By language.

    @property
    def stored_fields(self) -> dict[str, Any]:
        """Later fields are left out where they say nothing, so that definitions stay the same."""
        unsaid = {name for name in _LATER_FIELDS if getattr(self, name) in ("", [], {}, PYTHON)}
        return {name: value for name, value in vars(self).items() if name not in unsaid}

    @property
    def is_python(self) -> bool:
        return self.language == PYTHON

    @property
    def harness(self) -> Harness:
        return HARNESSES[self.kind]

    @property
    def callee(self) -> str:
        """What a `call` case calls, as Python."""
        return f"{self.entry_point}().{self.method}" if self.method else self.entry_point

    @property
    def call_adapter(self) -> str | None:
        """The source that a `call` case goes through, if it does not call the entry point."""
        return function_or_method(self.entry_point, self.method) if self.method else self.adapter

    @property
    def lacks_expected_values(self) -> bool:
        """Then the reference makes them."""
        return self.compare == "python" and self.reference is not None

    @property
    def continues(self) -> bool:
        """Whether the prefix opens the entry point, for a completion to finish."""
        if not self.is_python:
            return bool(self.stop and self.prefix) or _is_left_open(self.prefix, self.language)
        opening = rf"\b(def|class) {self.entry_point}\b"
        return bool(self.entry_point and re.search(opening, self.prefix))

    def up_to_a_stop(self, completion: str) -> str:
        ends = (completion.find(stop) for stop in self.stop)
        return completion[: min((end for end in ends if end >= 0), default=None)]

    def whole_program(self, form: str, text: str) -> str:
        """A graded text as people and models should see it."""
        whole = self.prefix + text if split_form(form)[0] == "completion" else text
        return f"{whole}\n{self.closing}" if self.closing else whole

    def asked_in(self, language: str | None) -> "Task":
        """Only a `stdio` task can change its language. Its own code is then of no use."""
        if language in (None, self.language) or not self.harness.prints:
            return self
        return replace(
            self,
            language=language or PYTHON,
            preamble="",
            prefix="",
            starter=None,
            is_lenient=False,
            reference=self.other_references.get(language or PYTHON),
        )


@lru_cache(maxsize=1024)
def _is_left_open(prefix: str, language: str) -> bool:
    return open_braces(prefix, language) > 0
