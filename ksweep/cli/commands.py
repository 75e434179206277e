"""What each command does with its flags. Each returns its exit status."""

import dataclasses
import json
import logging
import sys
from collections.abc import Callable
from typing import Any

from rich.console import Console
from rich.text import Text

from ksweep import _api
from ksweep._errors import InputError
from ksweep.analysis.results import Report
from ksweep.cli import dry_run, task_check
from ksweep.cli.progress import display
from ksweep.report import terminal
from ksweep.report.tables import printable

_WIDTH_WITHOUT_TERMINAL = 200

_log = logging.getLogger("ksweep")


def _results() -> Console:
    return Console(width=None if sys.stdout.isatty() else _WIDTH_WITHOUT_TERMINAL)


def _print_report(figures: Report, as_json: bool) -> None:
    if as_json:
        print(figures.to_json())
    else:
        terminal.show(figures, _results())


def _sweep(start: Callable[..., Report], flags: dict[str, Any], errors: Console) -> int:
    as_json = flags.pop("json")
    with display(errors) as on_progress:
        figures = start(**flags, on_progress=on_progress)
    _print_report(figures, as_json)
    if not figures.complete:
        _log.warning("The sweep is unfinished; the report says why. Mend that, and run it again.")
    return 0 if figures.complete else 1


def run(flags: dict[str, Any], errors: Console) -> int:
    if not flags.pop("dry_run"):
        return _sweep(_api.run, flags, errors)
    as_json = flags.pop("json")
    estimates = _api.dry_run(**flags)
    if as_json:
        print(estimates.to_json())
    else:
        dry_run.show(estimates, _results())
    return 0


def demo(flags: dict[str, Any], errors: Console) -> int:
    if not flags["json"]:
        print(
            "ksweep demo. The tasks and candidates are made up: no model drew them.\n", flush=True
        )
    status = _sweep(_api.demo, flags, errors)
    _log.info("\nOn your own files: ksweep run --tasks PATH --samples PATH --out DIR")
    return status


def report(flags: dict[str, Any], _: Console) -> int:
    as_json = flags.pop("json")
    _print_report(_api.report(**flags), as_json)
    return 0


def export(flags: dict[str, Any], _: Console) -> int:
    output = flags["output"] or sys.stdout.buffer
    if flags["format"] == "parquet" and not flags["output"] and sys.stdout.isatty():
        raise InputError("Parquet is not text. Name a file with -o.")
    _api.export(flags["folder"], output, format=flags["format"], pass_number=flags["pass_number"])
    return 0


def tasks(flags: dict[str, Any], _: Console) -> int:
    if flags.pop("action") == "fetch":
        print(_api.fetch_tasks(**flags))
        return 0
    as_json, paths = flags.pop("json"), [flags.pop("path"), flags.pop("tasks")]
    check = _api.check_tasks(paths[0] or paths[1] or "", **flags)
    if as_json:
        print(check.to_json())
    else:
        task_check.show(check, _results())
    return 1 if check.findings else 0


def doctor(flags: dict[str, Any], _: Console) -> int:
    diagnosis = _api.doctor()
    if flags["json"]:
        print(json.dumps(dataclasses.asdict(diagnosis), indent=2))
    else:
        results = _results()
        for check in diagnosis.checks:
            state = ("ok    ", "green") if check.ok else ("FAILS ", "red")
            detail = printable(check.detail + (f". {check.mend}" if check.mend else ""))
            results.print(Text.assemble(state, f"{check.name:8} {detail}"), soft_wrap=True)
        print("Sweeps can run here." if diagnosis.ok else "Sweeps cannot run here yet.")
    return 0 if diagnosis.ok else 1
