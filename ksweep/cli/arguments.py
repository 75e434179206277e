"""The commands and their flags."""

import argparse

from ksweep._version import __version__
from ksweep.cli import cluster, commands, reading, selecting
from ksweep.cli.common import Command, json_flag
from ksweep.cli.sweep_flags import address_flag, sandbox_flag, sweep_flags, task_flags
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
        selecting.COMMAND,
        *cluster.COMMANDS,
        Command("tasks", "check a task file, or fetch a public one", _tasks, commands.tasks),
        Command(
            "doctor",
            "what works on this machine or cluster, and how to mend what does not",
            _doctor,
            commands.doctor,
        ),
    ):
        # Without abbreviations, a flag that is added later breaks no script.
        command = parsers.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        command.set_defaults(perform=perform)
        add_flags(command)
    return top


def _demo(command: argparse.ArgumentParser) -> None:
    command.add_argument("--out", metavar="DIR", help="keep the run folder here")
    sandbox_flag(command, "auto")
    json_flag(command)


def _run(command: argparse.ArgumentParser) -> None:
    sweep_flags(command)
    address_flag(command)
    add = command.add_argument
    add("--dry-run", action="store_true", help="show the calls, prompts and tokens; ask nothing")


def _doctor(command: argparse.ArgumentParser) -> None:
    command.add_argument("--address", metavar="HOST:PORT", help="also try each node of a cluster")
    json_flag(command)


def _tasks(command: argparse.ArgumentParser) -> None:
    actions = command.add_subparsers(dest="action", metavar="ACTION", required=True)
    summary = "run the references, and name the tasks on which a verdict would mislead"
    check = actions.add_parser("check", help=summary, description=summary, allow_abbrev=False)
    source = check.add_mutually_exclusive_group(required=True)
    source.add_argument("path", nargs="?", metavar="PATH", help="a task file, or a folder of them")
    source.add_argument("--tasks", metavar="PATH", help="the same")
    task_flags(check)

    summary = "download a public set from its makers into a cache, and print its path"
    add = actions.add_parser(
        "fetch", help=summary, description=summary, allow_abbrev=False
    ).add_argument
    add("name", metavar="NAME", help=", ".join(ADDRESSES))
    add("--cache", metavar="DIR", help="default: ksweep in $XDG_CACHE_HOME or ~/.cache")
    add("--mirror", metavar="URL", help="ask this host for the same paths; also $KSWEEP_MIRROR")
