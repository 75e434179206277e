"""The public functions that read a run folder."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO

from ksweep.analysis.results import Report
from ksweep.report.destination import replacing
from ksweep.report.exports import writer_for
from ksweep.report.rows import Attempt, all_attempts
from ksweep.settings.options import check_whole, listed
from ksweep.store.reader import open_run

Location = str | os.PathLike[str]


def report(
    folder: Location,
    *,
    selectors: str | Sequence[str] = (),
    arms: str | Sequence[str] | None = None,
    draws: int | None = None,
    attempts: int | None = None,
    pass_number: int | None = None,
) -> Report:
    """The figures of a run, finished or not, with `selectors` added to the usual ones.

    `arms`, `draws` (numbers below it) and `attempts` (1 leaves repairs out) narrow the pool.
    """
    from ksweep.report.assembly import assemble
    from ksweep.report.census import Part
    from ksweep.selectors.catalogue import usual_selectors

    for flag, value in (("--draws", draws), ("--attempts", attempts), ("--pass", pass_number)):
        check_whole(flag, value)
    chosen = usual_selectors(listed(selectors))
    with open_run(Path(folder)) as reader:
        return assemble(reader, chosen, Part(listed(arms), draws, attempts), pass_number)


def attempts(folder: Location) -> Iterator[Attempt]:
    """Every attempt of a run: pass by pass, task by task, in pool order."""
    with open_run(Path(folder)) as reader:
        yield from all_attempts(reader, None)


def export(
    folder: Location,
    output: Location | BinaryIO,
    *,
    format: str | None = None,  # noqa: A002 (the flag's name)
    pass_number: int | None = None,
) -> None:
    """Writes a run's attempts as jsonl, csv, parquet or human-eval, to a path or binary file."""
    ending = Path(output).suffix[1:].lower() if isinstance(output, str | os.PathLike) else ""
    write = writer_for(format or (ending if ending in ("csv", "parquet") else "jsonl"))
    check_whole("--pass", pass_number)
    with open_run(Path(folder)) as reader, ExitStack() as stack:
        if isinstance(output, str | os.PathLike):
            output = stack.enter_context(replacing(Path(output), Path(folder)))
        write(reader, pass_number, output)
