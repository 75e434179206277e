"""Finding the installed packages that a user lets candidates import, with their dependencies."""

from collections.abc import Sequence
from functools import cache
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement

from ksweep._errors import InputError

ALGEBRA = ("sympy", "latex2sympy2_extended")  # What `answer` tasks need in a sandbox.


@cache
def algebra_versions() -> list[str]:
    return [*map(metadata.version, ALGEBRA)]


def locate_packages(names: Sequence[str]) -> tuple[dict[str, str], dict[str, str]]:
    """Each top-level module's path, and each package's version."""
    modules: dict[str, str] = {}
    versions: dict[str, str] = {}
    waiting = list(names)
    while waiting:
        name = waiting.pop()
        try:
            package = metadata.distribution(name)
        except (metadata.PackageNotFoundError, ValueError):
            raise InputError(
                f"--package: {name} is not installed. Run: pip install {name}"
            ) from None
        if package.name in versions:
            continue
        versions[package.name] = package.version
        for top in sorted({file.parts[0] for file in package.files or []}):
            path = Path(str(package.locate_file(top))).resolve()
            if path.is_dir() and not top.endswith(("-info", "__pycache__", "..")):
                modules[top] = str(path)
            elif top.endswith((".py", ".so")):
                modules[top.partition(".")[0]] = str(path)
        requirements = map(Requirement, package.requires or [])
        waiting += [
            need.name
            for need in requirements
            if not need.marker or need.marker.evaluate({"extra": ""})
        ]
    return modules, dict(sorted(versions.items()))
