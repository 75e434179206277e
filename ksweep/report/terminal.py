"""A report as tables for a terminal."""

from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from ksweep.analysis.figures import STABLE_TASKS
from ksweep.analysis.results import Report, SelectorResult

_MISSING = "-"
_LISTED = 5


def printable(text: str) -> str:
    """Ids and messages come from outside, and may hold terminal escapes."""
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)


def show(report: Report, console: Console) -> None:
    def say(text: str, style: str = "") -> None:
        console.print(Text(printable(text), style), soft_wrap=not console.is_terminal)

    def section(title: str, table: Table) -> None:
        say(f"\n{title}", "bold")
        console.print(table)

    for line in _heading(report):
        say(line)
    if not report.complete:
        say(_unfinished(report), "bold yellow")
    if report.tasks:
        section(f"Selectors, on {report.tasks:,} tasks", _selector_table(report))
        for line in _selector_legend(report):
            say(line, "dim")
    if report.pass_at_k:
        tasks = report.tasks - report.tasks_without_programs
        title = f"pass@k, on {tasks:,} tasks: a ceiling on selection, not what a deployment gets"
        section(title, _curve_table(report.pass_at_k, report.pass_at_k_first_attempts))
    if report.tasks:
        section("Arms", _arm_table(report))
    for number, line in enumerate(_warnings(report)):
        say(line if number else f"\n{line}", "yellow")


def _heading(report: Report) -> Iterable[str]:
    settings = report.settings
    left_out = report.tasks_without_samples
    denominator = f" ({left_out:,} more left out for having no sample)" if left_out else ""
    yield f"{report.tasks:,} tasks{denominator}, {report.candidates:,} candidates"
    counts = ", ".join(f"{count:,} {name}" for name, count in report.verdicts.items() if count)
    yield f"{report.attempts:,} attempts: {counts or 'none judged'}"
    yield (
        f"Sandbox {settings['sandbox']} ({settings['isolation']}), Python {settings['python']}, "
        f"{settings['timeout']:g} s, {settings['memory']} MB"
        + (", restricted" if settings["restricted"] else "")
    )


def _unfinished(report: Report) -> str:
    if not report.unjudged:
        return "Unfinished, though this part of the pool is fully judged."
    text = f"Unfinished: {report.unjudged:,} attempts have no verdict."
    if report.draws_finished is not None:
        text += (
            f" The figures use the draws below {report.draws_finished}, finished on every task."
            if report.tasks
            else " No draw is finished on every task yet."
        )
    return text


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    table.add_column(headings[0], overflow="fold")
    for heading in headings[1:]:
        table.add_column(heading, justify="right", overflow="fold")
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    return table


def _count(value: float | None) -> str:
    if value is None:
        return _MISSING
    return f"{value:,}" if isinstance(value, int) else f"{value:,.1f}"


def _share(value: float | None, unstable: bool | None = False) -> str:
    return _MISSING if value is None else f"{'~' if unstable else ''}{value:.1%}"


def _selector_table(report: Report) -> Table:
    with_direct = report.selectors.get("direct") is not None

    def row(key: str, result: SelectorResult) -> list[str]:
        against_direct = [_count(result.recoveries), _count(result.losses)] if with_direct else []
        headroom = _share(result.recovered_headroom, result.recovered_headroom_unstable)
        return [
            key if result.deployable else f"{key}*",
            *(_count(result.correct), _share(result.accuracy)),
            *(_count(result.commits), _count(result.commit_correct)),
            *against_direct,
            headroom,
        ]

    headings = ["selector", "correct", "accuracy", "commits", "right"]
    headings += ["gains", "losses", "headroom"] if with_direct else ["headroom"]
    return _table(headings, (row(key, each) for key, each in report.selectors.items() if each))


def _selector_legend(report: Report) -> Iterable[str]:
    yield "* Not deployable: a ceiling, which looks at the hidden verdicts."
    yield "commits: a program was picked. right: it passed."
    if report.selectors.get("direct"):
        yield "gains, losses: tasks recovered and lost against the direct answer."
    yield "headroom: how much of the gap from a random program to the best one is closed."
    if any(result and result.recovered_headroom_unstable for result in report.selectors.values()):
        yield f"~ Unstable: that gap is under {STABLE_TASKS} tasks."
    missing: dict[str, list[str]] = {}
    for key in (key for key, result in report.selectors.items() if result is None):
        missing.setdefault(report.reasons[f"selectors.{key}"], []).append(key)
    for reason, keys in missing.items():
        yield f"Not computed, as {reason}: {', '.join(keys)}."


def _curve_table(curve: dict[int, float], first_attempts: dict[int, float] | None) -> Table:
    curves = [curve, first_attempts] if first_attempts else [curve]
    headings = ["k", "pass@k", "first attempts"][: len(curves) + 1]
    return _table(headings, ([f"{k:,}", *(f"{each[k]:.2%}" for each in curves)] for k in curve))


def _arm_table(report: Report) -> Table:
    return _table(
        ["arm", "role", "candidates", "passed", "tasks", "solved", "rescues", "pass@1"],
        (
            [
                *(name, arm.role),
                *map(_count, (arm.candidates, arm.passed, arm.tasks, arm.solved, arm.rescues)),
                _share(arm.pass_at_k[1] if arm.pass_at_k else None),
            ]
            for name, arm in report.arms.items()
        ),
    )


def _warnings(report: Report) -> Iterable[str]:
    for task, reason in [*report.failures.items()][:_LISTED]:
        yield f"Task {task} is {reason}."
    if len(report.failures) > _LISTED:
        yield f"`report --json` names {len(report.failures) - _LISTED:,} more such tasks."
    if imports := report.failed_imports:
        commonest = ", ".join(f"{name} {count:,}" for name, count in [*imports.items()][:_LISTED])
        yield (
            f"Attempts that imported a module which the sandbox lacks: {sum(imports.values()):,} "
            f"({commonest}{', ...' if len(imports) > _LISTED else ''}). --package adds one."
        )
    yield from report.notes
