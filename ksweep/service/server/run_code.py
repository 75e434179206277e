"""SandboxFusion's `/run_code`: its request as a command, and the execution as its response."""

import base64
import binascii
import signal
from dataclasses import replace
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from ksweep._errors import InputError
from ksweep.executor.commands import Command, Compiling, Execution
from ksweep.executor.languages.records import BUILT_IN, language_named
from ksweep.executor.runner.protocol import TIMEOUT
from ksweep.executor.runtime.needs import Needs
from ksweep.tasks.languages import PYTHON, canonical

MAX_TIMEOUT, MAX_MEMORY = 600, 4096
PYTHONS = (PYTHON, "pytest")  # The languages that need no toolchain.
# verl gives up 10 s after the two timeouts together.
_SPARE_SECONDS = 8
# What verl's wrapper imports for every case, beyond what a fork server always holds.
_WRAPPERS_MODULES = ("datetime", "statistics", "traceback")
_LIBRARIES = ("numpy", "pytest")  # Programs that were written for SandboxFusion expect them.
_NAMES = (*PYTHONS, "cpp", "java", "nodejs", "rust", "go", "go_test", "bash")
# Where SandboxFusion's command differs from that of a `stdio` task.
_FLAGS = {"go_test": "-test -vet"}

Seconds = Annotated[float, Meta(ge=0, le=MAX_TIMEOUT)]


class RunCode(msgspec.Struct):
    """A request. Fields that we do not know are ignored."""

    code: str
    language: str
    compile_timeout: Seconds = 10
    run_timeout: Seconds = 10
    memory_limit_MB: int = -1
    stdin: str | None = None
    files: dict[str, str | None] = {}
    fetch_files: list[str] = []

    @property
    def deadline(self) -> float:
        return self.compile_timeout + self.run_timeout + _SPARE_SECONDS

    @property
    def toolchain(self) -> str | None:
        name = canonical(self.language)
        return None if name in PYTHONS else name


def request_in(body: object, usual_memory: int, needs: Needs) -> RunCode:
    names = [*_NAMES, *(name for name in needs.languages if name not in BUILT_IN)]
    fix = f'Send "code", and as "language" one of {", ".join(names)}.'
    try:
        request = msgspec.convert(body, RunCode, strict=False)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise InputError(f"{error}. {fix}") from None
    if request.language not in names:
        raise InputError(f"there is no language {request.language[:40]!r}. {fix}")
    if request.memory_limit_MB > (most := max(usual_memory, MAX_MEMORY)):
        raise InputError(f"memory_limit_MB is over {most}. Lower it, or serve with more --memory.")
    return request


def needs_of(language: str, asked: Needs) -> Needs:
    """`language` is python, pytest, or the name of a toolchain."""
    memory = max(asked.memory, MAX_MEMORY)
    if language not in PYTHONS:
        return replace(asked, memory=memory).with_languages([language])
    imports = ["pytest", "_pytest.assertion.rewrite"] if language == "pytest" else _WRAPPERS_MODULES
    asked = replace(asked, toolchains=())
    return replace(asked, memory=memory, libraries=_LIBRARIES, task_imports=imports, commands=True)


def command_of(request: RunCode, usual_memory: int, needs: Needs) -> Command:
    try:
        given = request.files.items()
        files = {name: base64.b64decode(content) for name, content in given if content is not None}
    except (binascii.Error, ValueError) as error:
        raise InputError(f"a file is not base64 ({error}). Encode its bytes.") from None
    name, compiling = "main.py", None
    if toolchain := request.toolchain:
        name = language_named(toolchain, needs.languages)["file"]
        compiling = Compiling(toolchain, _FLAGS.get(request.language), request.compile_timeout)
        files = {path.removeprefix("./"): content for path, content in files.items()}
        if name in files:
            raise InputError(f"{name} is the name that the code gets. Rename that file.")
    while name in files or f"./{name}" in files:
        name = f"_{name}"
    pytest = ["-m", "pytest", "-p", "no:cacheprovider"] if request.language == "pytest" else []
    has_limit = request.memory_limit_MB > 0
    return Command(
        argv=["python", *pytest, name],
        files=files | {name: request.code.encode(errors="replace")},
        stdin=(request.stdin or "").encode(errors="replace"),
        timeout=request.run_timeout,
        memory=request.memory_limit_MB if has_limit else usual_memory,
        fails_allocations=has_limit,
        fetch=request.fetch_files,
        compiling=compiling,
    )


def response_of(compiled: Execution | None, ran: Execution | None) -> dict[str, Any]:
    result, files = ran and _result_of(ran), ran.files if ran else {}
    return refusal("") | {
        "status": "Success" if result and result["return_code"] == 0 else "Failed",
        "compile_result": compiled and _result_of(compiled),
        "run_result": result,
        "files": {name: base64.b64encode(data).decode() for name, data in files.items()},
    }


def _result_of(execution: Execution) -> dict[str, Any]:
    status, stderr = execution.exit_status, execution.stderr.decode(errors="replace")
    if execution.limit == TIMEOUT:
        status = None
    elif execution.limit:  # Its clients take no finished run without a return code.
        status, stderr = -signal.SIGKILL, f"{stderr}\nStopped by ksweep: {execution.detail}.\n"
    return {
        "status": "TimeLimitExceeded" if status is None else "Finished",
        "execution_time": execution.seconds,
        "return_code": status,
        "stdout": execution.stdout.decode(errors="replace"),
        "stderr": stderr,
    }


def refusal(message: str) -> dict[str, Any]:
    """For a request whose files are bad. A failure of ours is a 504, which clients try again."""
    nothing = dict.fromkeys(("compile_result", "run_result", "executor_pod_name"))
    return {"status": "SandboxError", "message": message, **nothing, "files": {}}
