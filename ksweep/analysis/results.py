"""The figures of a report. A figure that cannot be computed is None, with a reason."""

import dataclasses
import json
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, kw_only=True)
class SelectorResult:
    """Counts are of tasks, and whole numbers but for `random`, whose counts are expectations."""

    correct: float
    accuracy: float
    commits: float
    commit_correct: float
    recoveries: float | None
    losses: float | None
    recovered_headroom: float | None
    recovered_headroom_unstable: bool | None
    recovered_over_direct: float | None
    recovered_over_direct_unstable: bool | None
    deployable: bool


@dataclass(frozen=True, kw_only=True)
class ArmResult:
    """`passed` counts candidates; `tasks`, `solved` and `rescues` count tasks."""

    role: str
    tasks: int
    candidates: int
    passed: int
    solved: int
    rescues: int
    pass_at_k: dict[int, float] | None
    attempts: int = 0
    truncated: int | None = None
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    cost: float | None = None


@dataclass(frozen=True, kw_only=True)
class PortfolioResult:
    """`premium`, by member arm: coverage minus that arm's alone at the same total of draws."""

    draws: dict[str, int]
    tasks: int
    coverage: float
    premium: dict[str, float]


@dataclass(frozen=True, kw_only=True)
class Missing:
    """Attempts that were asked for and are not there. None of them is scored."""

    task_id: str
    arm: str
    pass_number: int
    attempt: int
    draws: list[tuple[int, int]]  # Ranges, with both ends.
    count: int
    reason: str
    final: (
        bool  # No rerun brings it: a repair that does not fit, or a recorded request that failed.
    )


@dataclass(frozen=True, kw_only=True)
class Report:
    """What `ksweep report` prints. docs/report.md defines each field."""

    complete: bool
    pass_number: int
    tasks: int
    tasks_without_samples: int
    tasks_without_programs: int
    candidates: int
    program_candidates: int
    attempts: int
    unjudged: int
    draws_finished: int | None
    verdicts: dict[str, int]
    coverage: float | None
    pass_at_k: dict[int, float] | None
    pass_at_k_first_attempts: dict[int, float] | None
    selectors: dict[str, SelectorResult | None]
    arms: dict[str, ArmResult]
    portfolios: dict[str, PortfolioResult | None]
    passes: list["Report"]
    missing: list[Missing]
    failed_imports: dict[str, int]
    failed_references: dict[str, str]
    failures: dict[str, str]
    reasons: dict[str, str]
    notes: list[str]
    settings: dict[str, Any]

    def to_json(self) -> str:
        return json.dumps(dataclasses.asdict(self), indent=2, allow_nan=False)
