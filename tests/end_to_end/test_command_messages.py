"""What the commands say on standard error."""

import io
import time
from dataclasses import replace

from helpers import ksweep_command, restored
from rich.console import Console

import ksweep
from ksweep.cli.progress import describe, display
from ksweep.sweep.meter import StaleTasks


def test_progress_says_that_its_totals_cover_only_the_tasks_scored_so_far():
    progress = ksweep.Progress(
        done=600, total=600, rate=9, seconds_left=0, verdicts={}, tasks=7, selectors={"oracle": 6}
    )
    assert describe(progress)[-1] == "correct out of 7 tasks scored so far: oracle 6"


def test_a_log_ends_with_the_totals_that_come_after_the_last_verdict():
    early = ksweep.Progress(
        done=180, total=180, rate=76, seconds_left=0, verdicts={}, tasks=1, selectors={"oracle": 0}
    )
    scored, log = replace(early, tasks=3, selectors={"oracle": 3}), io.StringIO()
    with display(Console(file=log)) as show:
        for progress in (early, replace(early, rate=70), scored, replace(scored, rate=60)):
            show(progress)
    assert [line.rpartition(": ")[2] for line in log.getvalue().splitlines()] == [
        "oracle 0",
        "oracle 3",
    ]


def test_time_spent_off_the_processor_leaves_no_task_unscored():
    taken = []
    for position in StaleTasks(range(3)).take_for(0.1):
        taken.append(position)
        time.sleep(0.11)
    assert taken == [0, 1, 2]


def test_a_folder_for_both_figures_and_tables_is_named_once(tmp_path):
    run, paper = restored("run-format-1", tmp_path), tmp_path / "paper"
    finished = ksweep_command("report", run, "--figures", paper, "--tables", paper)
    assert finished.stderr.splitlines()[-1] == f"Wrote {paper}."
