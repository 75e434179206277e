"""A report for a terminal: its tables, and the words around them."""

from collections.abc import Iterable, Sequence
from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

from ksweep.analysis.figures import STABLE_TASKS
from ksweep.analysis.results import Missing, Report
from ksweep.report import tables
from ksweep.report.tables import printable

_LISTED = 5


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
        section(f"Selectors, on {report.tasks:,} tasks", tables.selector_table(report))
        for line in _selector_legend(report):
            say(line, "dim")
    if report.pass_at_k:
        tasks = report.tasks - report.tasks_without_programs
        title = f"pass@k, on {tasks:,} tasks: a ceiling on selection, not what a deployment gets"
        section(title, tables.curve_table(report.pass_at_k, report.pass_at_k_first_attempts))
    if report.tasks:
        section("Arms", tables.arm_table(report))
    if any(arm.completion_tokens for arm in report.arms.values()):
        section("Spending", tables.spending_table(report))
    if any(report.portfolios.values()):
        section("Portfolios: ceilings, as pass@k is", tables.portfolio_table(report))
    if report.passes:
        section("Passes (the tables above are of the first)", tables.pass_table(report.passes))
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
        f"{_time_limit(settings)}, {settings['memory']} MB"
        + (", restricted" if settings["restricted"] else "")
    )


def _time_limit(settings: dict[str, Any]) -> str:
    if not (auto := settings.get("auto_timeout")):
        return f"{settings['timeout']:g} s"
    least, most = min(auto["seconds"].values()), max(auto["seconds"].values())
    rule = f"{auto['factor']} x the reference's time, at least {auto['floor']:g} s"
    return f"{least:g} to {most:g} s (auto: {rule})"


def _unfinished(report: Report) -> str:
    lacks = {
        "have no verdict": report.unjudged,
        "are missing": sum(each.count for each in report.missing if not each.final),
    }
    counts = [f"{count:,} attempts {what}" for what, count in lacks.items() if count]
    if not counts:
        return "Unfinished, though this part of the pool is fully judged."
    text = f"Unfinished: {', and '.join(counts)}."
    if report.draws_finished is not None:
        text += (
            f" The figures use the draws below {report.draws_finished}, finished on every task."
            if report.tasks
            else " No draw is finished on every task yet."
        )
    return text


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


def _missing_lines(missing: Sequence[Missing]) -> Iterable[str]:
    by_reason: dict[tuple[str, bool], list[Missing]] = {}
    for each in missing:
        by_reason.setdefault((each.reason, each.final), []).append(each)
    for (reason, _), group in [*by_reason.items()][:_LISTED]:
        first = group[0]
        draws = ", ".join(f"{a}" if a == b else f"{a}-{b}" for a, b in first.draws[:_LISTED])
        what = f"repair {first.attempt} of draw" if first.attempt else "draw"
        more = ", and more" if group[1:] or first.draws[_LISTED:] else ""
        ends_a_draw = first.final and first.attempt
        label = "Draws end without their repair" if ends_a_draw else "Missing, and not scored"
        yield (
            f"{label}: {sum(each.count for each in group):,} attempts (task "
            f"{first.task_id}, arm {first.arm}, {what} {draws}{more}): {reason}."
        )
    if len(missing) > min(len(by_reason), _LISTED):
        yield "`report --json` lists every missing attempt."


def _warnings(report: Report) -> Iterable[str]:
    yield from _missing_lines(report.missing)
    for name in (name for name, each in report.portfolios.items() if each is None):
        yield f"Portfolio {name} is not computed: {report.reasons[f'portfolios.{name}']}."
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
