"""The public functions. They check their arguments, and load heavy parts only when called."""

import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO

from ksweep._errors import InputError, KsweepError
from ksweep.analysis.results import Report
from ksweep.cluster.doctor import Diagnosis, diagnose
from ksweep.cluster.progress import Progress
from ksweep.executor.choice import MENDS, Needs
from ksweep.executor.jobs import Rules
from ksweep.report.exports import writer_for
from ksweep.report.rows import Attempt, all_attempts
from ksweep.store.folder import DATABASE, MANIFEST
from ksweep.store.reader import open_run
from ksweep.tasks.native import LEAST_MEMORY, LEAST_TIMEOUT

Location = str | os.PathLike[str]

_LONGEST_TIMEOUT = 1e6
_LARGEST = 2**31 - 1


def run(
    *,
    tasks: Location,
    samples: Location | Sequence[Location],
    out: Location,
    sandbox: str = "auto",
    timeout: float = Rules.timeout,
    memory: int = Rules.memory,
    workers: int | None = None,
    restricted: bool = False,
    only: str | Sequence[str] = (),
    limit: int | None = None,
    stride: int = 1,
    seed: int = Rules.seed,
    packages: str | Sequence[str] = (),
    preload: str | Sequence[str] = (),
    image: str | None = None,
    on_progress: Callable[[Progress], None] | None = None,
) -> Report:
    """Judges the samples into the run folder `out`, resuming whatever it holds.

    The arguments are the flags of `ksweep run`. Raises `InputError` before any work if one is
    bad. Check `Report.complete`: a task whose own code fails is left unjudged.
    """
    from ksweep.cluster.sweep import Sweep, run_sweep

    if not isinstance(timeout, int | float) or not LEAST_TIMEOUT <= timeout <= _LONGEST_TIMEOUT:
        raise InputError(f"--timeout is {timeout}. Give seconds of CPU time, such as 3 or 0.5.")
    _check_whole("memory", memory, LEAST_MEMORY)
    _check_whole("seed", seed, 0)
    _check_whole("stride", stride, 1)
    _check_counts(workers=workers, limit=limit)
    if not isinstance(restricted, bool):
        raise InputError(f"restricted is {restricted!r}. Give True or False.")
    paths = [samples] if isinstance(samples, str | os.PathLike) else samples
    if not paths:
        raise InputError("there are no samples. Name at least one file with --samples.")
    needs = Needs(memory, image, _listed(packages), _listed(preload))
    sweep = Sweep(
        tasks=Path(tasks),
        samples=[Path(path) for path in paths],
        out=Path(out),
        rules=Rules(float(timeout), memory, restricted, seed),
        needs=needs,
        sandboxes=_sandboxes(sandbox, needs, preferred="docker"),
        workers=workers,
        only=_listed(only),
        stride=stride,
        limit=limit,
    )
    run_sweep(sweep, on_progress)
    return report(out)


def report(
    folder: Location,
    *,
    selectors: str | Sequence[str] = (),
    arms: str | Sequence[str] | None = None,
    draws: int | None = None,
    attempts: int | None = None,
) -> Report:
    """The figures of a run, finished or not, with `selectors` added to the usual ones.

    `arms`, `draws` (numbers below it) and `attempts` (1 leaves repairs out) narrow the pool.
    """
    from ksweep.report.assembly import Part, assemble
    from ksweep.selectors.catalogue import usual_selectors

    _check_counts(draws=draws, attempts=attempts)
    chosen = usual_selectors(_listed(selectors))
    with open_run(Path(folder)) as reader:
        return assemble(reader, chosen, Part(_listed(arms), draws, attempts))


def attempts(folder: Location) -> Iterator[Attempt]:
    """Every attempt of a run: task by task, in pool order."""
    with open_run(Path(folder)) as reader:
        yield from all_attempts(reader)


def export(folder: Location, output: Location | BinaryIO, *, format: str = "jsonl") -> None:  # noqa: A002 (the flag's name)
    """Writes a run's attempts as jsonl, csv, parquet or human-eval, to a path or binary file."""
    write = writer_for(format)
    with open_run(Path(folder)) as reader, ExitStack() as stack:
        if isinstance(output, str | os.PathLike):
            output = stack.enter_context(_replacing(Path(output), Path(folder)))
        write(reader, output)


def demo(
    out: Location | None = None,
    *,
    sandbox: str = "auto",
    on_progress: Callable[[Progress], None] | None = None,
) -> Report:
    """A whole small sweep of made-up tasks and candidates. Without `out`, nothing is kept."""
    from ksweep._demo import write_inputs
    from ksweep.cluster.sweep import Sweep, run_sweep

    with tempfile.TemporaryDirectory(prefix="ksweep-demo-") as scratch:
        tasks, samples = write_inputs(Path(scratch))
        folder = Path(scratch, "run") if out is None else Path(out)
        sandboxes = _sandboxes(sandbox, Needs(), preferred="native")  # It needs no image.
        run_sweep(
            Sweep(tasks, [samples], folder, Rules(timeout=0.5), Needs(), sandboxes), on_progress
        )
        return report(folder)


def doctor() -> Diagnosis:
    """Starts each sandbox and Ray for real, and says what works and how to mend what does not."""
    return diagnose()


def _listed(value: str | Sequence[str] | None) -> list[str]:
    return [value] if isinstance(value, str) else [str(item) for item in value or ()]


def _check_whole(name: str, value: object, least: int) -> None:
    if type(value) is not int or not least <= value <= _LARGEST:
        raise InputError(f"--{name} is {value!r}. Give a whole number, {least} or more.")


def _check_counts(**optional: int | None) -> None:
    for name, value in optional.items():
        if value is not None:
            _check_whole(name, value, 1)


def _sandboxes(name: str, needs: Needs, preferred: str) -> list[str]:
    if name != "auto" and name not in MENDS:
        raise InputError(f"--sandbox: there is no {name}. Choose from auto, {', '.join(MENDS)}.")
    if needs.image is not None:
        if name == "native" or needs.packages:
            raise InputError(
                "--image is a Docker image with its own packages. "
                "Drop it, or drop --sandbox native and --package."
            )
        return ["docker"]
    return list(dict.fromkeys([preferred, *MENDS])) if name == "auto" else [name]


@contextmanager
def _replacing(path: Path, folder: Path) -> Iterator[BinaryIO]:
    """An earlier file at `path` stays until the new one is whole."""
    target = Path(os.path.realpath(path))
    if target in (folder.resolve() / DATABASE, folder.resolve() / MANIFEST):
        raise InputError(f"{path} is part of the run folder. Choose another -o.")
    in_place = path.exists() and not path.is_file()
    draft = path if in_place else target.with_name(f".{target.name}.{os.getpid()}.part")
    try:
        file = draft.open("wb")
    except OSError as error:
        raise InputError(
            f"{path} cannot be written: {error.strerror}. Choose another -o."
        ) from None
    try:
        with file:
            yield file
        if not in_place:
            draft.replace(target)
    except OSError as error:
        raise KsweepError(f"{path} could not be written: {error.strerror}.") from error
    finally:
        if not in_place:
            draft.unlink(missing_ok=True)
