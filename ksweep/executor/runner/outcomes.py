"""A case's result, from a verdict or from the candidate's exception."""

from collections.abc import Callable

from . import wording
from .protocol import ERROR, MEMORY, CaseResult


def result(verdict: str, detail: str = "") -> CaseResult:
    return {"verdict": verdict, "detail": wording.tidy(detail) if detail else "", "cpu": 0.0}


def is_candidates(error: BaseException) -> bool:
    return vars(error).get("_from_candidate") is True


def failure_of(error: BaseException) -> CaseResult:
    if isinstance(error, MemoryError):
        return result(MEMORY, "asked for more memory than there is")
    failure = result(ERROR, wording.exception_text(error))
    if isinstance(error, ModuleNotFoundError) and isinstance(error.name, str):
        failure["missing_module"] = wording.tidy(error.name.partition(".")[0])
    return failure


def unless_it_raises(ask: Callable[[], CaseResult]) -> CaseResult:
    """The candidate's exception is its failure. Any other is ours."""
    try:
        return ask()
    except BaseException as error:
        if not is_candidates(error):
            raise
        return failure_of(error)
