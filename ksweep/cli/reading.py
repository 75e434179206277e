"""The commands that read a run folder."""

import argparse
import sys
from typing import Any

from rich.console import Console

from ksweep import _results
from ksweep._errors import InputError
from ksweep.analysis.results import Report
from ksweep.cli.common import Command, json_flag, results_console
from ksweep.report import terminal
from ksweep.report.exports import WRITERS


def _report(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("folder", metavar="DIR")
    json_flag(command)
    add(
        "--selector",
        action="extend",
        nargs="+",
        default=[],
        dest="selectors",
        metavar="KEY",
        help="more selectors, such as consensus_10, consensus_arms_4 or consensus_share_80",
    )
    add("--arms", type=lambda text: text.split(","), metavar="A,B", help="only these arms")
    add("--draws", type=int, metavar="N", help="only the draws numbered below N")
    add("--attempts", type=int, metavar="N", help="only N attempts a draw: 1 leaves repairs out")
    _pass(command)


def _pass(command: argparse.ArgumentParser) -> None:
    command.add_argument("--pass", type=int, dest="pass_number", metavar="N", help="only pass N")


def _export(command: argparse.ArgumentParser) -> None:
    command.add_argument("folder", metavar="DIR")
    command.add_argument(
        "--format", choices=list(WRITERS), help="default: by -o's ending, or jsonl"
    )
    command.add_argument("-o", "--output", metavar="PATH", help="default: standard output")
    _pass(command)


def print_report(figures: Report, as_json: bool) -> None:
    if as_json:
        print(figures.to_json())
    else:
        terminal.show(figures, results_console())


def report(flags: dict[str, Any], _: Console) -> int:
    as_json = flags.pop("json")
    print_report(_results.report(**flags), as_json)
    return 0


def export(flags: dict[str, Any], _: Console) -> int:
    output = flags["output"] or sys.stdout.buffer
    if flags["format"] == "parquet" and not flags["output"] and sys.stdout.isatty():
        raise InputError("Parquet is not text. Name a file with -o.")
    _results.export(
        flags["folder"], output, format=flags["format"], pass_number=flags["pass_number"]
    )
    return 0


COMMANDS = (
    Command(
        "report", "pass@k and the selectors, also of a running or stopped sweep", _report, report
    ),
    Command("export", "one row an attempt", _export, export),
)
