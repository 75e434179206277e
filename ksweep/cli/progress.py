"""Progress on standard error: a live display on a terminal, and plain lines elsewhere."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import timedelta

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.text import Text

from ksweep._words import several
from ksweep.store.status import Status
from ksweep.sweep.progress import Progress

_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 2.0, 60.0


def per_second(rate: float) -> str:
    return f"{rate:,.0f}/s" if rate >= 10 else f"{rate:.1f}/s"


def pace_and_verdicts(progress: Progress | Status) -> list[str]:
    pace = [f"{progress.done:,}/{progress.total:,} done"]
    if progress.rate is not None:
        pace.append(per_second(progress.rate))
    elif isinstance(progress, Progress) and progress.done < progress.total:
        pace.append("starting")
    if progress.seconds_left is not None:
        pace.append(f"{timedelta(seconds=round(progress.seconds_left))} left")
    if isinstance(progress, Progress) and progress.rows_left:
        pace.append(f"{progress.rows_left:,} programs to run on the written tests")
    if isinstance(progress, Progress) and progress.is_reading:
        pace.append("still reading samples")
    if progress.tokens:
        pace.append(f"{progress.tokens:,} tokens")
    verdicts = ", ".join(f"{count:,} {name}" for name, count in progress.verdicts.items() if count)
    return [part for part in (", ".join(pace), verdicts) if part]


def describe(progress: Progress) -> list[str]:
    scores = ", ".join(f"{key} {round(count, 1):g}" for key, count in progress.selectors.items())
    scored = several(progress.tasks, "task")
    selectors = f"correct out of {scored} scored so far: {scores}" if scores else ""
    return [*pace_and_verdicts(progress), *filter(None, [selectors])]


@contextmanager
def display(console: Console) -> Iterator[Callable[[Progress], None]]:
    if not console.is_interactive:
        yield _PlainLines(console)
        return
    with Live(console=console, auto_refresh=False, transient=True) as live:

        def redraw(progress: Progress) -> None:
            bar = ProgressBar(progress.total, progress.done, width=min(console.width, 60))
            live.update(Group(bar, Text(), *map(Text, describe(progress))), refresh=True)

        yield redraw


class _PlainLines:
    """Often at first, then once a minute, so that a day's sweep leaves a readable log."""

    def __init__(self, console: Console) -> None:
        self._console = console
        self._pause = _FIRST_PAUSE_SECONDS
        self._due = 0.0
        self._final: Progress | None = None

    def __call__(self, progress: Progress) -> None:
        if progress.done == progress.total and not (progress.rows_left or progress.is_reading):
            # The selectors' totals can come after the last verdict.
            final = replace(progress, rate=None, seconds_left=None)
            is_due, self._final = final != self._final, final
        else:
            is_starting = progress.rate is None and self._due > 0
            is_due = time.monotonic() >= self._due and not is_starting
        if is_due:
            self._console.print(Text(" | ".join(describe(progress))), soft_wrap=True)
            self._due = time.monotonic() + self._pause
            self._pause = min(self._pause * 1.3, _LONGEST_PAUSE_SECONDS)
