"""The tables of a report."""

from collections.abc import Iterable, Sequence
from itertools import starmap

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from ksweep.analysis.results import ArmResult, Report, SelectorResult

_MISSING = "-"
_BY_PASS = ("direct", "first_passing", "consensus_2", "oracle")


def printable(text: str) -> str:
    """Ids and messages come from outside, and may hold terminal escapes."""
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)


def print_line(console: Console, text: str, style: str = "") -> None:
    console.print(Text(printable(text), style), soft_wrap=True)


def table_of(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> Table:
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


def money(amount: float | None) -> str:
    if amount is None:
        return "unknown"
    return f"{amount:,.2f}" if amount >= 1 or not amount else f"{amount:.2g}"


def selector_table(report: Report) -> Table:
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
    return table_of(headings, (row(key, each) for key, each in report.selectors.items() if each))


def curve_table(curve: dict[int, float], first_attempts: dict[int, float] | None) -> Table:
    curves = [curve, first_attempts] if first_attempts else [curve]
    headings = ["k", "pass@k", "first attempts"][: len(curves) + 1]
    return table_of(headings, ([f"{k:,}", *(f"{each[k]:.2%}" for each in curves)] for k in curve))


def arm_table(report: Report) -> Table:
    return table_of(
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


def spending_table(report: Report) -> Table:
    def row(name: str, arm: ArmResult) -> list[str]:
        counts = (arm.attempts, arm.truncated, arm.prompt_tokens, arm.completion_tokens)
        return [name, *map(_count, counts), money(arm.cost)]

    headings = ["arm", "attempts", "truncated", "prompt tokens", "completion tokens", "cost"]
    return table_of(headings, starmap(row, report.arms.items()))


def portfolio_table(report: Report) -> Table:
    return table_of(
        ["portfolio", "draws", "tasks", "coverage", "over one arm at as many draws"],
        (
            [
                name,
                " + ".join(f"{count} {arm}" for arm, count in each.draws.items()),
                *(_count(each.tasks), _share(each.coverage)),
                ", ".join(f"{arm} {100 * gain:+.1f}" for arm, gain in each.premium.items()),
            ]
            for name, each in report.portfolios.items()
            if each
        ),
    )


def pass_table(passes: Sequence[Report]) -> Table:
    keys = [key for key in _BY_PASS if passes[0].selectors.get(key)]

    def row(report: Report) -> list[str]:
        results = (report.selectors[key] for key in keys)
        return [
            f"{report.pass_number}{'' if report.complete else ' (unfinished)'}",
            *(_count(report.tasks), _share(report.pass_at_k[1] if report.pass_at_k else None)),
            *(_count(result.correct if result else None) for result in results),
        ]

    return table_of(["pass", "tasks", "pass@1", *keys], map(row, passes))
