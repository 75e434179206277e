"""What several test files need."""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from functools import cache
from pathlib import Path

import psutil
import pytest

from ksweep.executor.backends.base import NotInstalled
from ksweep.executor.backends.detection import prepare
from ksweep.executor.jobs import Rules, failed_throughout, grading_of, job_for
from ksweep.executor.references import ReferenceRun, reference_work
from ksweep.executor.runtime.needs import Needs
from ksweep.extraction.samples import extract
from ksweep.tasks.task import Task

SUPPORT = Path(__file__).parent
ROOT = SUPPORT.parents[1]
DATA = ROOT / "tests" / "data"
SHARED = ROOT.parent / "shared" / "data"
# The longest checks on public data take every fourth row, except in `make test-data`.
DATA_STRIDE = int(os.environ.get("KSWEEP_TESTS_DATA_STRIDE", "4"))
KSWEEP = [sys.executable, "-m", "ksweep"]
RULES = Rules(timeout=2, memory=256)

slow = pytest.mark.slow
slow_unless_native = pytest.mark.slow_unless_native
needs_shared_data = pytest.mark.skipif(not SHARED.is_dir(), reason="../shared/data is absent")


def lacking(what):
    """Skips the test, unless this machine is meant to have everything."""
    (pytest.fail if os.environ.get("KSWEEP_TESTS_NEED_ALL") else pytest.skip)(what)


def prepare_or_skip(name, needs=None):
    """Skips where there is no Docker engine or no Apptainer."""
    try:
        return prepare(name, needs or Needs(memory=RULES.memory, algebra=True))
    except NotInstalled as error:
        return lacking(str(error))


@cache
def prepared(name):
    """Proven once for all the tests that only use a sandbox."""
    return prepare_or_skip(name, Needs(memory=RULES.memory))


def judge_in(sandbox, task, text, form="solution", rules=RULES):
    grading = grading_of(task, rules, None)
    if task.lacks_expected_values:
        run = ReferenceRun.of(sandbox.judge(*reference_work(task, rules, False, None)))
        if run.failure:
            return run.failure
        grading = grading.with_expected(run.expected)
    program = extract(task, form, text)
    if program is None:
        return failed_throughout(grading, form, "no_code", "")
    return sandbox.judge(job_for(grading, *program), grading)


def asserts(*hidden, entry_point="f", **fields):
    return Task("t", "tests", list(hidden), entry_point=entry_point, **fields)


def case(expected, *args):
    return {"args": list(args), "expected": expected}


def calls(*hidden, **fields):
    return Task("t", "call", list(hidden), entry_point="f", **fields)


def prints(expected, stdin="", **fields):
    return Task("t", "stdio", [{"stdin": stdin, "expected": expected}], **fields)


def asks(expected, **fields):
    return Task("t", "answer", [{"expected": expected}], **fields)


def write_lines(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def read_lines(path):
    return [json.loads(line) for line in path.read_text().split("\n") if line]


def restored(name, tmp_path):
    """A stored run folder, whose database is kept as SQL."""
    folder = shutil.copytree(DATA / name, tmp_path / "run")
    with closing(sqlite3.connect(folder / "run.sqlite")) as database:
        database.executescript((folder / "run.sql").read_text())
    return folder


def ksweep_command(*arguments, **options):
    command = [*KSWEEP, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False, **options)


def observe(loopback, command, **options):
    """Runs the command in an empty network, with loopback "up" or "down". Says what it tried."""
    unshare = ["unshare", "--user", "--map-root-user", "--net"]
    try:
        subprocess.run([*unshare, "true"], check=True, capture_output=True)
    except (OSError, subprocess.CalledProcessError):
        lacking("this machine does not let us make a network namespace")
    observer = [sys.executable, SUPPORT / "in_empty_network.py", loopback]
    return json.loads(subprocess.check_output([*unshare, *observer, *command], **options))


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while True:
        began = time.thread_time()
        if result := condition():
            return result
        assert time.monotonic() < deadline, "it never happened"
        # A costly condition would take a core from what it waits for.
        time.sleep(min(max(0.05, 5 * (time.thread_time() - began)), 0.25))


def name_of(process):
    """None once it has gone, as a candidate's may have since it was listed."""
    try:
        return process.name()
    except psutil.NoSuchProcess:
        return None


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
