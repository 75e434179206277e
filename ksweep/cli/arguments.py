"""The commands and their flags."""

import argparse
from contextlib import suppress

from ksweep._version import __version__
from ksweep.cli import commands, reading
from ksweep.cli.common import Command, json_flag
from ksweep.executor.choice import MENDS
from ksweep.executor.jobs import Rules
from ksweep.tasks.fetch import ADDRESSES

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
    parsers = top.add_subparsers(dest="command", metavar="COMMAND")
    for name, summary, add_flags, perform in (
        Command(
            "demo",
            "a whole small sweep; needs no file, model, Docker or network",
            _demo,
            commands.demo,
        ),
        Command(
            "run",
            "draw and judge candidates into a run folder; the same command resumes",
            _run,
            commands.run,
        ),
        *reading.COMMANDS,
        Command("tasks", "check a task file, or fetch a public one", _tasks, commands.tasks),
        Command(
            "doctor",
            "what works on this machine, and how to mend what does not",
            json_flag,
            commands.doctor,
        ),
    ):
        # Without abbreviations, a flag that is added later breaks no script.
        command = parsers.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        command.set_defaults(perform=perform)
        add_flags(command)
    return top


def _sandbox(command: argparse.ArgumentParser, default: str | None) -> None:
    command.add_argument(
        "--sandbox",
        default=default,
        metavar="|".join(["auto", *MENDS]),
        help="auto: the first that works",
    )


def _demo(command: argparse.ArgumentParser) -> None:
    command.add_argument("--out", metavar="DIR", help="keep the run folder here")
    _sandbox(command, "auto")
    json_flag(command)


def _run(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("sweep", nargs="?", metavar="SWEEP.toml", help="models and arms; flags override it")
    add("--tasks", metavar="PATH", help="a task file or folder: native, or a public set")
    add(
        "--samples",
        action="extend",
        nargs="+",
        metavar="PATH",
        help="recorded samples, ours or another tool's; may be repeated",
    )
    add("--out", metavar="DIR", help="the run folder")

    add = command.add_argument_group("drawing from models").add_argument
    add("--dry-run", action="store_true", help="show the calls, prompts and tokens; ask nothing")
    add("--drawing", action=argparse.BooleanOptionalAction, help="no: only grade what is stored")
    add("--passes", type=int, metavar="N", help="the whole sweep N times, each with its own seeds")
    add("--token-cap", type=int, metavar="N", help="stop before the run's tokens pass N")
    add("--money-cap", type=float, metavar="X", help="the same, at the sweep file's prices")

    add = _how_tasks_run(command).add_argument
    add(
        "--restricted",
        action=argparse.BooleanOptionalAction,
        help="few builtins, and only four imports",
    )


def _number_or_word(text: str) -> object:
    """Whether it is a fitting one is checked with the sweep file's settings."""
    for kind in (int, float):
        with suppress(ValueError):
            return kind(text)
    return text


def _how_tasks_run(command: argparse.ArgumentParser) -> argparse._ArgumentGroup:
    """Returns the group of rules."""
    _sandbox(command, None)
    add = command.add_argument
    add("--workers", type=int, metavar="N", help="sandboxes (default: the cores we may use)")
    json_flag(command)

    rules = command.add_argument_group("rules")
    add = rules.add_argument
    add(
        "--timeout",
        type=_number_or_word,
        metavar="SECONDS|auto",
        help=f"CPU time a case (default: {Rules.timeout:g}); auto: from each reference's time",
    )
    add("--task-limits", action=argparse.BooleanOptionalAction, help="no: ignore the tasks' own")
    add(
        "--visible",
        type=_number_or_word,
        metavar="docstring|N",
        help="for tasks without visible cases: the prompt's examples, or the first N hidden cases",
    )
    add(
        "--memory",
        type=int,
        metavar="MB",
        help=f"memory a candidate (default: {Rules.memory})",
    )
    add("--seed", type=int, metavar="N", help="seeds the draws, and `random` in every case")

    add = command.add_argument_group("a subset of the tasks, applied in this order").add_argument
    add("--only", action="append", metavar="PATTERN", help="ids like 'HumanEval/1*'")
    add("--stride", type=int, metavar="N", help="every Nth task")
    add("--limit", type=int, metavar="N", help="the first N tasks")

    add = command.add_argument_group("beyond the standard library").add_argument
    add(
        "--package",
        action="append",
        dest="packages",
        metavar="NAME",
        help="an installed package that candidates may import",
    )
    add("--preload", action="append", metavar="MODULE", help="import it only once")
    add("--image", metavar="NAME", help="a Docker image with its own Python and packages")
    return rules


def _tasks(command: argparse.ArgumentParser) -> None:
    actions = command.add_subparsers(dest="action", metavar="ACTION", required=True)
    summary = "run the references, and name the tasks on which a verdict would mislead"
    check = actions.add_parser("check", help=summary, description=summary, allow_abbrev=False)
    source = check.add_mutually_exclusive_group(required=True)
    source.add_argument("path", nargs="?", metavar="PATH", help="a task file, or a folder of them")
    source.add_argument("--tasks", metavar="PATH", help="the same")
    _how_tasks_run(check)

    summary = "download a public set from its makers into a cache, and print its path"
    add = actions.add_parser(
        "fetch", help=summary, description=summary, allow_abbrev=False
    ).add_argument
    add("name", metavar="NAME", help=", ".join(ADDRESSES))
    add("--cache", metavar="DIR", help="default: ksweep in $XDG_CACHE_HOME or ~/.cache")
    add("--mirror", metavar="URL", help="ask this host for the same paths; also $KSWEEP_MIRROR")
