"""The commands and their flags."""

import argparse

from ksweep._version import __version__
from ksweep.executor.choice import MENDS
from ksweep.executor.jobs import Rules
from ksweep.report.exports import WRITERS

_EXIT_STATUS = (
    "Exit status: 0 finished; 2 bad input or settings, found before any work; "
    "1 anything else, an unfinished sweep included."
)


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(
        prog="ksweep",
        description="Run model-written programs safely, and learn which selector picks a right "
        "one. Start with `ksweep demo`.",
        epilog=_EXIT_STATUS,
    )
    top.add_argument("--version", action="version", version=f"ksweep {__version__}")
    commands = top.add_subparsers(dest="command", metavar="COMMAND")
    for name, summary, add_flags in (
        ("demo", "a whole small sweep; needs no file, model, Docker or network", _demo),
        ("run", "judge samples into a run folder; the same command resumes", _run),
        ("report", "pass@k and the selectors, also of a running or stopped sweep", _report),
        ("export", "one row an attempt", _export),
        ("doctor", "what works on this machine, and how to mend what does not", _json),
    ):
        # Without abbreviations, a flag that is added later breaks no script.
        add_flags(commands.add_parser(name, help=summary, description=summary, allow_abbrev=False))
    return top


def _json(command: argparse.ArgumentParser) -> None:
    command.add_argument("--json", action="store_true", help="print JSON instead of tables")


def _sandbox(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "--sandbox",
        default="auto",
        metavar="|".join(["auto", *MENDS]),
        help="auto: the first that works",
    )


def _demo(command: argparse.ArgumentParser) -> None:
    command.add_argument("--out", metavar="DIR", help="keep the run folder here")
    _sandbox(command)
    _json(command)


def _run(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("--tasks", required=True, metavar="PATH", help="native, HumanEval or Foofah tasks")
    add(
        "--samples",
        required=True,
        action="extend",
        nargs="+",
        metavar="PATH",
        help="JSON Lines, one attempt a line; may be repeated",
    )
    add("--out", required=True, metavar="DIR", help="the run folder")
    _sandbox(command)
    add("--workers", type=int, metavar="N", help="sandboxes (default: the cores we may use)")
    _json(command)

    add = command.add_argument_group("rules").add_argument
    add(
        "--timeout",
        type=float,
        default=Rules.timeout,
        metavar="SECONDS",
        help="CPU time a case (default: %(default)g)",
    )
    add(
        "--memory",
        type=int,
        default=Rules.memory,
        metavar="MB",
        help="memory a candidate (default: %(default)s)",
    )
    add("--restricted", action="store_true", help="few builtins, and only four imports")
    add("--seed", type=int, default=Rules.seed, metavar="N", help="seeds `random` in every case")

    add = command.add_argument_group("a subset of the tasks, applied in this order").add_argument
    add("--only", action="append", default=[], metavar="PATTERN", help="ids like 'HumanEval/1*'")
    add("--stride", type=int, default=1, metavar="N", help="every Nth task")
    add("--limit", type=int, metavar="N", help="the first N tasks")

    add = command.add_argument_group("beyond the standard library").add_argument
    add(
        "--package",
        action="append",
        default=[],
        dest="packages",
        metavar="NAME",
        help="an installed package that candidates may import",
    )
    add("--preload", action="append", default=[], metavar="MODULE", help="import it only once")
    add("--image", metavar="NAME", help="a Docker image with its own Python and packages")


def _report(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("folder", metavar="DIR")
    _json(command)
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


def _export(command: argparse.ArgumentParser) -> None:
    command.add_argument("folder", metavar="DIR")
    command.add_argument("--format", default="jsonl", choices=list(WRITERS))
    command.add_argument("-o", "--output", metavar="PATH", help="default: standard output")
