"""What each route does with its request's JSON."""

import asyncio
import dataclasses
import re
from collections.abc import Awaitable, Callable
from typing import Any

from ksweep._errors import InputError
from ksweep.executor.commands import Execution, command_job
from ksweep.service.grader import Grader, Sample, awaited
from ksweep.service.labels import labelled_task
from ksweep.service.results import Result, judgement_in
from ksweep.service.rewards import reward_of, sample_of
from ksweep.service.sandboxes import Sandboxes, mapped
from ksweep.service.server import run_code
from ksweep.service.server.admission import Capacity
from ksweep.service.server.metrics import Metrics
from ksweep.tasks.files.fields import Record

# A little less than each client waits.
_OPENRLHF_SECONDS, _SLIME_SECONDS = 170, 110
_SPACE = re.compile(r"\s+")

Route = Callable[[Any], Awaitable[Any]]


class Routes:
    """Each takes room in the queue for its programs until it has answered."""

    def __init__(
        self, grader: Grader, queue: Capacity, metrics: Metrics, partial_credit: bool
    ) -> None:
        self._grader, self._queue, self._metrics = grader, queue, metrics
        self._partial_credit = partial_credit
        # pytest is loaded beforehand, which would slow every plain script's fork.
        self._pythons = {name: grader.new_sandboxes() for name in run_code.PYTHONS}
        self._other_languages = grader.new_sandboxes()
        self._started: dict[str, Sandboxes] = {}
        for language in ("python", *grader.setup.needs.toolchains):
            self._start(language)

    def by_name(self) -> dict[str, Route]:
        return {
            each.__name__: each for each in (self.grade, self.run_code, self.openrlhf, self.slime)
        }

    def close(self) -> None:
        for each in (*self._pythons.values(), self._other_languages):
            each.close()

    def _start(self, language: str) -> Sandboxes:
        sandboxes = self._pythons.get(language, self._other_languages)
        sandboxes.grow_to(run_code.needs_of(language, self._grader.setup.needs))
        self._started[language] = sandboxes
        return sandboxes

    async def grade(self, body: Any) -> Any:
        request = Record.of("the request", body)
        rows, all_cases = request.values.get("samples"), request.values.get("all_cases")
        if not isinstance(rows, list) or not isinstance(all_cases, bool | None):
            raise request.error('send {"samples": [...]}, and if you like "all_cases": true.')
        results = await self._graded(len(rows), lambda: self._grader.checked(rows), all_cases)
        return {"results": [*map(dataclasses.asdict, results)]}

    async def run_code(self, body: Any) -> Any:
        memory, needs = self._grader.setup.rules.memory, self._grader.setup.needs
        request = run_code.request_in(body, memory, needs)
        language = request.toolchain or request.language
        try:
            work = command_job(run_code.command_of(request, memory, needs))
        except InputError as error:
            return run_code.refusal(str(error))
        with self._queue.taken(1):
            async with asyncio.timeout(request.deadline):
                sandboxes = self._started.get(language) or await asyncio.to_thread(
                    self._start, language
                )
                [outcome] = sandboxes.submit([work])
                done = mapped(outcome, lambda o: Execution.steps_of(judgement_in(o, "run_code")))
                return run_code.response_of(*await asyncio.wrap_future(done))

    async def openrlhf(self, body: Any) -> Any:
        request = Record.of("the request", body)
        columns = [request.values.get(name) for name in ("query", "prompts", "labels")]
        if not all(isinstance(c, list) and len(c) == len(columns[0] or ()) for c in columns):
            raise request.error('send "query", "prompts" and "labels", as lists of one length.')
        rows = [*zip(*columns, strict=True)]

        def read() -> list[Sample]:
            return [
                self._sample(_reply_in(query, prompt), prompt, label, f"labels[{number}]")
                for number, (query, prompt, label) in enumerate(rows)
            ]

        async with asyncio.timeout(_OPENRLHF_SECONDS):
            results = await self._graded(len(rows), read, self._partial_credit)
        rewards = [reward_of(each, self._partial_credit) for each in results]
        return {"rewards": rewards, "scores": rewards, "extra_logs": {}}

    async def slime(self, body: Any) -> Any:
        fields = [*map(Record.of("the request", body).values.get, ("response", "prompt", "label"))]
        if not isinstance(fields[0], str):
            raise InputError('"response" is not a text. Send "prompt", "response" and "label".')
        async with asyncio.timeout(_SLIME_SECONDS):
            [result] = await self._graded(
                1,
                lambda: [self._sample(fields[0], fields[1], fields[2], "label")],
                self._partial_credit,
            )
        return reward_of(result, self._partial_credit)

    def _sample(self, reply: Any, prompt: Any, label: Any, place: str) -> Sample:
        return sample_of(labelled_task(self._grader.tasks, label, place), reply, place, prompt)

    async def _graded(
        self, count: int, read: Callable[[], list[Sample]], all_cases: bool | None
    ) -> list[Result]:
        with self._queue.taken(count):
            results = await awaited(
                lambda: self._grader.submit_checked(self._within_memory(read()), all_cases)
            )
        for result in results:
            self._metrics.verdicts.labels(result.verdict).inc()
        return results

    def _within_memory(self, samples: list[Sample]) -> list[Sample]:
        """A caller's task may not take what the operator has not allowed."""
        most = max(self._grader.tasks.needs.memory, run_code.MAX_MEMORY)
        if any((sample.task.task.memory or 0) > most for sample in samples):
            raise InputError(
                f"a task's memory is over {most}. Lower it, or serve with more --memory."
            )
        return samples


def _reply_in(query: Any, prompt: Any) -> str:
    """A query has been through a tokenizer, which adds tokens in front and moves spaces."""
    if not (isinstance(query, str) and isinstance(prompt, str)):
        raise InputError("a query or a prompt is not a text. Send lists of texts.")
    if (start := query.find(prompt)) >= 0:
        return query[start + len(prompt) :]
    bare = _SPACE.sub("", prompt)
    if (start := _SPACE.sub("", query).find(bare)) < 0:
        raise InputError(
            "a query does not hold its prompt, so the reply cannot be told from it. Send each "
            "prompt as the model got it."
        )
    places = [place for place, character in enumerate(query) if not character.isspace()]
    return query[places[start + len(bare) - 1] + 1 :] if bare else query
