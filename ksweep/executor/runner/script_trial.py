"""Running a `stdio` program: a new process a case, with files in memory as its 0 and 1.

Files, unlike pipes, need no feeding, and programs can ask their size or map them.
"""

import os
from functools import partial
from typing import Any

from . import kernel
from .outcomes import result, unless_it_raises
from .peer import PROCESS
from .program_trial import EXHAUSTED, TRIES, ProgramTrial, how_it_ended, may_be_the_hosts_doing
from .protocol import ERROR, MAX_OUTPUT_BYTES, OUTPUT_LIMIT, PASS, CaseResult


class ScriptTrial(ProgramTrial):
    def _ends_the_group(self, verdict: str, is_hidden: bool) -> bool:
        return verdict in (ERROR, *EXHAUSTED)  # Never `wrong`, which follows from a hidden value.

    def _run_case(self, case: Any, tries: int = TRIES) -> CaseResult:
        given, printed = kernel.memory_file("input"), kernel.memory_file("output")
        try:
            _fill(given, case["stdin"])
            run = self._watched(lambda: unless_it_raises(partial(self._execute, given, printed)))
            has_ended = self._watch.process_ended
            status = self._end_process()
            size = os.fstat(printed).st_size
            if size >= MAX_OUTPUT_BYTES:
                run.update(result(OUTPUT_LIMIT, f"printed {MAX_OUTPUT_BYTES >> 20} MB or more"))
            elif has_ended and tries > 1 and may_be_the_hosts_doing(status):
                return self._run_case(case, tries - 1)
            elif has_ended and status != 0:
                run.update(result(ERROR, how_it_ended(status).removesuffix(" before answering")))
            elif has_ended or run["verdict"] == PASS:
                graded = self._watched(partial(self._grade, case, os.pread(printed, size, 0)))
                graded["cpu"] = run["cpu"]
                return graded
            return run
        finally:
            os.close(given)
            os.close(printed)

    def _execute(self, given: int, printed: int) -> CaseResult:
        session = self._open_session()
        session.streams = [given, printed]
        session.request("run script", PROCESS, *self._loading)
        return result(PASS)


def _fill(descriptor: int, data: bytes) -> None:
    done = 0
    while done < len(data):
        done += os.pwrite(descriptor, memoryview(data)[done:], done)
