"""The checks on a sweep that need no sandbox, server or writing."""

import logging
import os
import sqlite3
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path

from ksweep._errors import InputError
from ksweep._version import __version__
from ksweep._words import some
from ksweep.cluster.extracting import without_cases
from ksweep.executor.jobs import digest
from ksweep.extraction.languages.guessing import with_guessed_languages
from ksweep.extraction.reasoning import Tags
from ksweep.generation.arms import LiveArm, applies
from ksweep.generation.auxiliary import request_for
from ksweep.generation.judging import check_prompts
from ksweep.generation.messages import Request
from ksweep.generation.prompts.building import first_prompt, repair_prompt
from ksweep.store import folder
from ksweep.store.auxiliary import lacking
from ksweep.store.earlier_defaults import resumed, stored_key_of, with_earlier_prompts
from ksweep.store.plan import load_plan
from ksweep.store.reading.stops import StopRule
from ksweep.store.recipes import Recipes, check_unchanged
from ksweep.store.writing.staging import Hashes, Intake, staged
from ksweep.sweep.definition import Chosen, Sweep, check_language, chosen_tasks
from ksweep.sweep.sampling.quotas import Quotas
from ksweep.sweep.sampling.rules import rules_for
from ksweep.tasks.files.records import sha256
from ksweep.tasks.languages import split_form
from ksweep.tasks.samples.reading import Sample, arm_named_after, path_of, read_samples
from ksweep.tasks.task import Task
from ksweep.tasks.written_tests import read_tests

_LATER_SAMPLES_CHECKED = 50_000

_log = logging.getLogger("ksweep")


@dataclass(frozen=True)
class Inputs:
    """A sweep's files, read and checked against each other and against its run folder."""

    sweep: Sweep  # With the defaults that its run folder began under.
    chosen: Chosen
    intake: Intake
    recipes: Recipes
    quotas: Quotas
    tasks_hash: str | None
    tests: dict[str, list[str]]  # From a file, by task.
    test_requests: dict[str, dict[bytes, Request]]  # By arm, and by `key_of`.
    lacking_tests: dict[str, list[bytes]]  # Those of them that have no stored reply.
    arms_to_ask: list[LiveArm]
    languages: set[str]  # Of every program that may have to run.
    stop_rules: dict[str, StopRule]  # By arm.

    @property
    def tasks(self) -> list[Task]:
        return self.chosen.tasks

    @property
    def roles(self) -> dict[str, str]:
        """By arm, in pool order."""
        return _roles(self.sweep, self.intake)


@contextmanager
def checked(sweep: Sweep, may_read_late: bool = False) -> Iterator[Inputs]:
    """With `may_read_late`, very large sample files may be checked only in part."""
    chosen = chosen_tasks(sweep)
    all_tasks, tasks = chosen.in_file, chosen.tasks
    with folder.stored_or_empty(sweep.out) as stored:
        sweep = replace(
            sweep,
            sources=[resumed(stored, s) if isinstance(s, LiveArm) else s for s in sweep.sources],
            test_arms=[
                resumed(stored, a, _test_requests(sweep, a, tasks)) for a in sweep.test_arms
            ],
            judge=sweep.judge and resumed(stored, sweep.judge),
        )
        requests = {
            arm.name: {stored_key_of(stored, arm, r): r for r in _test_requests(sweep, arm, tasks)}
            for arm in sweep.test_arms
        }
        recipes = with_earlier_prompts(stored, _recipes(sweep, tasks), tasks)
        tests = read_tests(sweep.tests, all_tasks) if sweep.tests else {}
        if sweep.judge:
            check_prompts(sweep.judge, tasks[0])
        tasks_hash, light = sha256(sweep.tasks), [*map(without_cases, all_tasks)]
        names, stops = {task.task_id for task in tasks}, sweep.stopping.applies_to
        samples = partial(read_samples, sweep.recorded, light, names, stops=stops)
        has_scripts = any(task.harness.prints for task in tasks)
        if has_scripts and not sweep.language:
            samples = partial(_with_languages, samples, light, sweep.reasoning_tags)
        paths = [*map(path_of, sweep.recorded)]
        identify = partial(_digest_of_files, sweep, tasks, tasks_hash)
        may_read_late &= _holds_no_draws(sweep, stored) and _can_begin_on_a_part(sweep)
        with staged(samples, paths, identify, stored, may_read_late) as intake:
            _check_samples(sweep, light, intake)
            asked = {None, *(arm.language for arm in sweep.live_arms)}
            languages = {task.asked_in(each).language for task in tasks for each in asked}
            if has_scripts:
                languages |= languages_of(intake.forms) | _stored_languages(stored)
            roles = _roles(sweep, intake)
            _check_portfolios(sweep, roles)
            check_unchanged(stored, recipes)
            rules = rules_for(sweep, tasks, roles, intake, stored)
            quotas = Quotas(stored, tasks, recipes.arms, sweep.passes, rules)
            unwritten = {arm: lacking(stored, each) for arm, each in requests.items()}
            busy = quotas.arms_with_work() | {arm for arm, keys in unwritten.items() if keys}
            # What it will be asked is not known yet. On a first run, a wrong address is found now.
            if sweep.judge and not folder.has_table(stored, "duels"):
                busy.add(sweep.judge.name)
            arms = [arm for arm in sweep.asked_arms if arm.name in busy]
            yield Inputs(
                sweep,
                chosen,
                intake,
                recipes,
                quotas,
                tasks_hash,
                tests,
                requests,
                unwritten,
                arms,
                languages,
                rules,
            )


def _with_languages(
    read: Callable[[Counter[str]], Iterable[Sample]],
    tasks: Sequence[Task],
    tags: Tags,
    unknown: Counter[str],
) -> Iterator[Sample]:
    return with_guessed_languages(read(unknown), tasks, tags)


def _stored_languages(stored: sqlite3.Connection) -> set[str]:
    if not folder.has_table(stored, "texts"):
        return set()
    return languages_of(form for (form,) in stored.execute("SELECT DISTINCT form FROM texts"))


def languages_of(forms: Iterable[str]) -> set[str]:
    return {split_form(form)[1] for form in forms} - {""}


def _holds_no_draws(sweep: Sweep, stored: sqlite3.Connection) -> bool:
    """Those of files that were read only in part do not count: they are read again."""
    plan = load_plan(stored)
    if plan and plan.is_being_read and not sweep.sources:
        raise InputError(
            f"{sweep.out} holds only a part of its samples, since its last command stopped while "
            "it was reading them. Give --samples again."
        )
    return plan is None or plan.is_being_read


def _can_begin_on_a_part(sweep: Sweep) -> bool:
    """Not if a model would be paid, or if a setting has to be checked against all the samples."""
    files = {os.path.realpath(path_of(each)) for each in sweep.recorded}
    needs_all = sweep.live_arms or sweep.test_arms or sweep.portfolios or sweep.stopping
    return not needs_all and len(files) == len(sweep.recorded)


def _check_samples(sweep: Sweep, tasks: Sequence[Task], intake: Intake) -> None:
    if sweep.sources and not intake.count and not sweep.live_arms:
        raise InputError(
            "none of the chosen tasks has a sample. Check --only, --stride and --limit."
        )
    for name in {arm.name for arm in sweep.live_arms} & intake.arms.keys():
        raise InputError(f"arm {name} is both recorded and drawn from a model. Rename one of them.")
    if not intake.rest:
        warn_of_unknown_tasks(intake)
        return
    later, names = sweep.recorded[intake.last_source + 1 :], {task.task_id for task in tasks}
    for source in later:  # Most faults show in a file's first lines.
        samples = read_samples([source], tasks, names, Counter())
        for _ in islice(samples, 1 + _LATER_SAMPLES_CHECKED // len(later)):
            pass
    _log.info("The samples are many, so the rest are read and checked while the sweep runs.")


def warn_of_unknown_tasks(intake: Intake) -> None:
    if unknown := intake.unknown_tasks:
        _log.warning(
            "%d samples are skipped, since the task file lacks their %d tasks: %s.",
            *(unknown.total(), len(unknown), some([*unknown])),
        )


def _digest_of_files(
    sweep: Sweep, tasks: Sequence[Task], tasks_hash: str | None, hashes: Hashes
) -> bytes | None:
    """Of all that decides which samples are read. None if one is a pipe, or cannot be read."""
    if None in (tasks_hash, *hashes.values()):
        return None
    sources = [
        [hashes[each], arm_named_after(each)]
        if isinstance(each, Path)
        else [hashes[each.path], each.name, each.role, each.draws]
        for each in sweep.recorded
    ]
    guessing = [sweep.language, sweep.reasoning_tags]  # They bear on a sample's language.
    stopping = [bool(sweep.stopping.usual), [*sweep.stopping.by_arm]]
    names = [task.task_id for task in tasks]
    return digest(__version__, tasks_hash, names, sources, guessing, stopping)


def _recipes(sweep: Sweep, tasks: Sequence[Task]) -> Recipes:
    prompts = {}
    for arm in sweep.live_arms:
        asked = [task for task in tasks if applies(arm.role, task.kind)]
        if not asked:
            raise InputError(
                f"arm {arm.name} answers directly, and `tests` tasks have no hidden input to "
                "answer. Remove the arm."
            )
        check_language(f"arm {arm.name}", arm.language, asked)
        for task in asked:
            first = prompts[arm.name, task.task_id] = first_prompt(arm, task)
            for program in ("program", "") if arm.repairs and task.visible else ():
                repair_prompt(arm, task, first, program, "feedback")
        if arm.repairs and not any(task.visible for task in asked):
            _log.warning("Arm %s will make no repair: no task has a visible case.", arm.name)
    return Recipes(sweep.live_arms, sweep.rules.seed, prompts)


def _test_requests(sweep: Sweep, arm: LiveArm, tasks: Sequence[Task]) -> Iterator[Request]:
    asked = [task for task in tasks if task.entry_point]
    if not asked:
        raise InputError(
            f"arm {arm.name} writes tests, and no task has a function to call. Remove it."
        )
    return (request_for(arm, task, sweep.rules.seed, n) for n in range(arm.draws) for task in asked)


def _roles(sweep: Sweep, intake: Intake) -> dict[str, str]:
    known = {arm.name: arm.role for arm in sweep.live_arms} | intake.arms
    named = [source.name for source in sweep.sources if not isinstance(source, Path)]
    return {name: known[name] for name in (*named, *known) if name in known}


def _check_portfolios(sweep: Sweep, roles: Mapping[str, str]) -> None:
    programs = [arm for arm, role in roles.items() if role == "program"]
    for name, members in sweep.portfolios.items():
        for arm in (arm for arm in members if arm not in programs):
            raise InputError(
                f"{sweep.file}, portfolio {name}: there is no program arm {arm}. "
                f"Choose from {', '.join(programs)}."
            )
        for live in sweep.live_arms:
            if members.get(live.name, 0) > live.draws:
                _log.warning("Portfolio %s needs more draws than arm %s takes.", name, live.name)
